"""Counts the calls that a plan's first samples need, without making any."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

from promptreg_action.comparison.plans import Plan, Task
from promptreg_action.comparison.questions import freeze_from_cache, questions
from promptreg_action.comparison.sides import Side
from promptreg_action.digest import digest
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.collect import Collector
from promptreg_action.report.model import Forecast
from promptreg_action.verdict.disagreements import ROUNDS


def forecasts(plans: Sequence[Plan], collector: Collector) -> list[Forecast]:
    counted: set[object] = set()
    return [forecast(plan, collector, counted) for plan in plans]


def forecast(plan: Plan, collector: Collector, counted: set[object] | None = None) -> Forecast:
    """`counted` carries over the calls that an earlier plan of the same run will have made."""
    counted, cache = set() if counted is None else counted, collector.cache
    sides = _living_sides(plan, cache)
    live, cached = 0, set()
    for side, tasks in sides:
        code = digest(side.responder.fingerprints(sorted(side.code_files(cache))))
        keys, since = set(_keys(plan, side, tasks)), plan.oldest_usable(side)
        with cache.store.reading():
            missing = {key for key in keys if not cache.find(side.responder, key, since)}
        cached |= {(code, key) for key in keys - missing}
        calls = {(code, key) for key in missing} - counted
        counted |= calls
        live += len(calls)
    confirms = len(sides) > 1 and plan.policy.confirm and not plan.is_deterministic
    return Forecast(plan.suite.name, live, len(cached), 2 * ROUNDS[-1] * confirms, plan.calls.most)


def asks_candidate(plan: Plan, cache: Cache) -> bool:
    side, tasks = _living_sides(plan, cache)[0]
    since = plan.oldest_usable(side)
    with cache.store.reading():
        return not all(cache.find(side.responder, key, since) for key in _keys(plan, side, tasks))


def _living_sides(plan: Plan, cache: Cache) -> list[tuple[Side, Sequence[Task]]]:
    """The candidate first, with such of the baseline's inputs as the cache holds."""
    sides = [(plan.candidate, plan.candidate_tasks)]
    if plan.baseline and plan.baseline.side and not plan.baseline.error:
        sides.append((plan.baseline.side, plan.baseline_tasks))
        freeze_from_cache(plan, cache, plan.oldest_usable(plan.baseline.side))
    return sides


def _keys(plan: Plan, side: Side, tasks: Sequence[Task]) -> Iterator[str]:
    slots = list(product(range(len(plan.cases)), range(plan.repeat)))
    return map(side.responder.key, questions(plan, tasks, slots).values())
