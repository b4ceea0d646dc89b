"""Judges a change, suite by suite."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.confinement import objection
from promptreg_action.comparison.early_stopping import AS_CONFIGURED
from promptreg_action.comparison.evaluation import EVERY_CASE, Evaluation, evaluate, evaluate_all
from promptreg_action.comparison.measurements import Rule
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.relevance import dependencies_of, files_in_doubt
from promptreg_action.comparison.rules import RULES
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.selection import ChangedSuites
from promptreg_action.engine.recordings import read_recording, recording_path
from promptreg_action.report.model import BlameEffort, SuiteReport
from promptreg_action.sandbox.dependencies import Dependencies, remember
from promptreg_action.suite.config import load_config
from promptreg_action.verdict.verdicts import Verdict


def changed_suites(
    work: Workspace, change: Change, config_path: str, trusted: Snapshot | None = None
) -> ChangedSuites:
    suites = ChangedSuites(change, config_path, work.scheduler.files, trusted)
    for name in {*suites.suites, *suites.earlier} if work.offline else ():
        work.scheduler.cache.take_in(read_recording(change.candidate, recording_path(config_path, name)))
    return suites


def judge_suites(
    work: Workspace,
    suites: ChangedSuites,
    only: list[str],
    *,
    everything: bool = False,
    keys_optional: bool = False,
    blame: BlameEffort | None = None,
    is_hook: bool = False,
    is_recording: bool = False,
    rules: Sequence[Rule] = RULES,
    full: bool = False,
) -> list[SuiteReport]:
    strategy = EVERY_CASE if full else AS_CONFIGURED
    record, candidates = suites.record, suites.candidates(only)
    selected = _selected(work, suites, candidates, everything=everything, with_removed=not only)
    comparisons = {each.suite.name: each for each in selected if isinstance(each, Comparison)}

    def run(chosen: Sequence[Comparison]) -> dict[str, Evaluation]:
        allowed = [comparison for comparison in chosen if not objection(comparison, record)]
        return {
            e.report.name: e
            for e in evaluate_all(
                allowed, work.scheduler, keys_optional=keys_optional, rules=rules, strategy=strategy
            )
        }

    seemed_the_same = {name for name, each in comparisons.items() if each.sends_the_same(record)}
    done = run(list(comparisons.values()))
    # Running may show that the code reads a file that did change. Then it was no change of policy alone.
    for candidate in candidates:
        if (name := candidate.suite.name) in seemed_the_same and not comparisons[name].sends_the_same(record):
            again = suites.compared(replace(candidate, precaution=comparisons[name].precaution))
            comparisons[name], earlier = again, done.pop(name, None)
            if earlier and not objection(comparisons[name], record):
                done[name] = strategy.evaluate(
                    comparisons[name], work.scheduler, earlier.samples.plan.budget, rules
                )

    def report(comparison: Comparison) -> SuiteReport:
        if reason := objection(
            comparison, record
        ):  # again, since running shows further files that code reads
            return comparison.not_evaluated(reason)
        evaluation = done[comparison.suite.name]
        return _with_blame(_with_coverage(evaluation, is_hook=is_hook, is_recording=is_recording), blame)

    reports = [
        report(comparisons[each.suite.name]) if isinstance(each, Comparison) else each for each in selected
    ]
    if candidates and not suites.trusted:
        if any(each.calls.live for each in reports):
            limits = load_config(suites.change.candidate, suites.config_path).cache
            work.store.prune(limits.max_age_days, limits.max_mb, keep_from=work.scheduler.began)
        if not only:
            read = reduce(
                Dependencies.joined, (dependencies_of(each.reference, record) for each in candidates)
            )
            remember(work.store, suites.config_path, read, suites.change.candidate, list(suites.suites))
    return reports


def comparisons_to_run(work: Workspace, suites: ChangedSuites, *, everything: bool) -> list[Comparison]:
    selected = _selected(
        work, suites, suites.candidates(work.only), everything=everything, with_removed=not work.only
    )
    return [each for each in selected if isinstance(each, Comparison) and not objection(each, suites.record)]


def _selected(
    work: Workspace,
    suites: ChangedSuites,
    candidates: list[Comparison],
    *,
    everything: bool,
    with_removed: bool,
) -> list[Comparison | SuiteReport]:
    """Give each suite's comparison, or its report if it needs no run."""
    selected = [
        (
            suites.compared(each)
            if everything or suites.touches(each)
            else _as_a_precaution(work, suites, each)
        )
        or SuiteReport(each.suite.name, Verdict.SKIPPED)
        for each in candidates
    ]
    return selected + suites.removed() if with_removed else selected


def _as_a_precaution(work: Workspace, suites: ChangedSuites, alone: Comparison) -> Comparison | None:
    """Compare the suite if a file is in doubt, unless a complete record rules all such files out."""
    if not (paths := files_in_doubt(alone.reference, suites.change)):
        return None
    comparison = suites.compared(replace(alone, precaution=paths[0]))
    if not comparison.sends_the_same(suites.record):
        return comparison
    if not alone.reference.answerer.runs_repository_code:
        return None
    plan = Plan.of(AS_CONFIGURED.first_part(comparison), work.scheduler)
    return comparison if Samples(plan).needs(plan.first_slots()).missing else None


def _with_coverage(evaluation: Evaluation, *, is_hook: bool, is_recording: bool) -> Evaluation:
    report, samples = evaluation
    is_compared = report.decision and report.decision.overall.baseline is not None
    if report.verdict.exit_code or not (is_compared and samples.comparison.baseline):
        return evaluation
    from promptreg_action.analysis.coverage.changes import with_changed_instructions

    # A recording must hold the trials that a run without this cache will make.
    report = with_changed_instructions(report, samples, has_time_limit=is_hook, uses_memory=not is_recording)
    return Evaluation(report, samples)


def _with_blame(evaluation: Evaluation, effort: BlameEffort | None) -> SuiteReport:
    report, samples = evaluation
    if effort is None or not (report.verdict.exit_code == 1 or effort.is_deep):
        return report
    from promptreg_action.analysis.blame.investigation import investigate

    judge = partial(evaluate, scheduler=samples.plan.scheduler, budget=samples.plan.budget)
    return investigate(report, samples, effort, lambda comparison: judge(comparison).report)
