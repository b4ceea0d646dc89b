"""Judges a change, suite by suite."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from promptreg_action.comparison.confinement import objection, run_confined
from promptreg_action.comparison.evaluation import evaluate
from promptreg_action.comparison.planning import Planner
from promptreg_action.comparison.plans import Plan
from promptreg_action.comparison.relevance import footprint_of
from promptreg_action.engine import dependencies as saved
from promptreg_action.engine.collect import Collector
from promptreg_action.engine.dependencies import Dependencies
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite.config import load_config
from promptreg_action.verdict.verdicts import Verdict


def _plans_for(
    planner: Planner, drafts: Sequence[Plan], *, only: list[str], everything: bool
) -> list[Plan | SuiteReport]:
    """For each suite a plan, or its report if it needs no run."""
    planned = [
        planner.complete(draft)
        if everything or planner.touches(draft)
        else SuiteReport(draft.suite.name, Verdict.SKIPPED)
        for draft in drafts
    ]
    return planned if only else planned + planner.removed()


def check(
    planner: Planner,
    collector: Collector,
    *,
    only: list[str],
    everything: bool = False,
    keys_optional: bool = False,
    investigate: Callable[[Plan, SuiteReport], SuiteReport] | None = None,
) -> list[SuiteReport]:
    cache, drafts = collector.cache, planner.drafts(only)
    planned = _plans_for(planner, drafts, only=only, everything=everything)

    def run(plans: Sequence[Plan]) -> dict[str, SuiteReport]:
        judge = partial(evaluate, collector=collector, keys_optional=keys_optional)
        return {r.name: r for r in (run_confined(plans, judge, cache) if planner.trusted else judge(plans))}

    plans = [plan for plan in planned if isinstance(plan, Plan)]
    seemed_alike = {plan.suite.name: plan for plan in plans if plan.asks_the_same(cache)}
    judged = run(plans)
    # Running may show that the code reads a file that did change. Then it was no change of policy alone.
    misjudged = {name for name, plan in seemed_alike.items() if not plan.asks_the_same(cache)}
    redone = [planner.complete(draft) for draft in drafts if draft.suite.name in misjudged]
    judged |= run(redone)
    if investigate:
        for name, plan in {plan.suite.name: plan for plan in (*plans, *redone)}.items():
            judged[name] = investigate(plan, judged[name])

    if drafts and not planner.trusted and any(draft.calls.live for draft in drafts):
        limits = load_config(planner.change.candidate, planner.config_path).cache
        cache.store.prune(limits.max_age_days, limits.max_mb)
    if drafts and not only and not planner.trusted:
        dependencies = reduce(Dependencies.joined, (footprint_of(draft.candidate, cache) for draft in drafts))
        saved.remember(
            cache.store, planner.config_path, dependencies, planner.change.candidate, list(planner.suites)
        )
    return [judged[each.suite.name] if isinstance(each, Plan) else each for each in planned]


def plans_to_run(planner: Planner, *, only: list[str], everything: bool) -> list[Plan]:
    planned = _plans_for(planner, planner.drafts(only), only=only, everything=everything)
    plans = (plan for plan in planned if isinstance(plan, Plan))
    return [plan for plan in plans if not (planner.trusted and objection(plan, planner.cache))]
