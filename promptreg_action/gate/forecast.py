"""Counts the calls that a plan's first samples need, without making any."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from promptreg_action.answers.collect import Collector
from promptreg_action.digest import digest
from promptreg_action.gate.plans import Plan
from promptreg_action.gate.questions import freeze_from_cache, questions
from promptreg_action.report.model import Forecast
from promptreg_action.scoring.confirmation import LOOKS


def forecasts(plans: Sequence[Plan], collector: Collector) -> list[Forecast]:
    counted: set[object] = set()
    return [forecast(plan, collector, counted) for plan in plans]


def forecast(plan: Plan, collector: Collector, counted: set[object] | None = None) -> Forecast:
    """`counted` carries over the calls that an earlier plan of the same run will have made."""
    counted = set() if counted is None else counted
    sides = [(plan.candidate, plan.candidate_tasks)]
    if plan.baseline and plan.baseline.side and not plan.baseline.fault:
        sides.append((plan.baseline.side, plan.baseline_tasks))
    if len(sides) > 1:
        freeze_from_cache(plan, collector.cache, plan.oldest_usable(sides[1][0]))
    slots = list(product(range(len(plan.cases)), range(plan.repeat)))
    live, cached = [], set()
    for side, tasks in sides:
        code = digest(side.responder.fingerprints(sorted(side.code_files(collector.cache))))
        keys = set(map(side.responder.key, questions(plan, tasks, slots).values()))
        missing = {
            key for key in keys if not collector.cache.find(side.responder, key, plan.oldest_usable(side))
        }
        cached |= {(code, key) for key in keys - missing}
        calls = {(code, key) for key in missing} - counted
        counted |= calls
        live.append(len(calls))
    confirms = len(sides) > 1 and plan.terms.confirm and not plan.is_deterministic
    return Forecast(
        plan.suite.name, sum(live), len(cached), bool(live[0]), 2 * LOOKS[-1] * confirms, plan.calls.most
    )
