"""Judges a change, suite by suite."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial, reduce

from promptreg_action.answers.collect import Collector
from promptreg_action.errors import UserError
from promptreg_action.gate import footprints
from promptreg_action.gate.baselines import earlier_suites, find_baseline
from promptreg_action.gate.confinement import run_confined, trusted_side
from promptreg_action.gate.evaluation import evaluate
from promptreg_action.gate.footprints import Footprint
from promptreg_action.gate.plans import Plan, plan_candidate
from promptreg_action.gate.relevance import footprint_of, is_touched
from promptreg_action.gate.sides import Side
from promptreg_action.inputs.config import Suite, choose_suites, load_suites
from promptreg_action.report.model import SuiteReport
from promptreg_action.scoring.verdicts import Verdict
from promptreg_action.snapshots.change import Change
from promptreg_action.snapshots.snapshot import Snapshot


def check(
    change: Change,
    config_path: str,
    collector: Collector,
    *,
    only: list[str],
    everything: bool = False,
    trusted: Snapshot | None = None,
    keys_optional: bool = False,
) -> list[SuiteReport]:
    """With `trusted`, only that revision's model settings and code are ever run."""
    snapshot, cache = change.candidate, collector.cache
    config_removed = not snapshot.exists(config_path) and change.baseline.exists(config_path)
    suites = {} if config_removed else load_suites(snapshot, config_path)
    plans = [_plan(suite, snapshot, trusted) for suite in choose_suites(suites, only)]
    touched = [
        plan
        for plan in plans
        if everything
        or is_touched(plan.candidate, change, cache, may_run_code=not trusted or bool(plan.candidate.host))
    ]
    for plan in touched:
        baseline = find_baseline(change, plan.candidate, suites)
        if baseline and baseline.side and plan.candidate.host:
            baseline.side.answer_through(plan.candidate.host)
        plan.set_baseline(baseline, cache)
    run = partial(evaluate, collector=collector, keys_optional=keys_optional)
    judged = {
        report.name: report for report in (run_confined(touched, run, cache) if trusted else run(touched))
    }
    reports = [judged.get(plan.suite.name) or SuiteReport(plan.suite.name, Verdict.SKIPPED) for plan in plans]
    if only:
        return reports
    if plans and not trusted:
        footprint = reduce(Footprint.joined, (footprint_of(plan.candidate, cache) for plan in plans))
        footprints.remember(cache.store, config_path, footprint, snapshot, list(suites))
    return reports + _removed_suites(change, config_path, suites, touched)


def _plan(suite: Suite, snapshot: Snapshot, trusted: Snapshot | None) -> Plan:
    side = Side(snapshot, suite.origin, suite.settings)
    if trusted and (host := trusted_side(trusted, suite.origin)):
        side.answer_through(host)
    return plan_candidate(suite, side)


def _removed_suites(
    change: Change, config_path: str, names: Collection[str], plans: list[Plan]
) -> list[SuiteReport]:
    renamed = {plan.baseline.side.origin.name for plan in plans if plan.baseline and plan.baseline.side}
    try:
        earlier = earlier_suites(change, config_path)
    except UserError:
        return []
    return [
        SuiteReport(name, Verdict.WARNING) for name in earlier if name not in names and name not in renamed
    ]
