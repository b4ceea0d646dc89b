"""Evaluates a comparison on as many of its cases as the verdict needs. Each rule says what it must see."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.bases import CHECKS, PREFERENCE, SHARED_CHECKS, Basis
from promptreg_action.comparison.call_counts import over_the_cap
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.evaluation import Evaluation, Strategy, evaluate, redacting_errors
from promptreg_action.comparison.measurements import Measurements, Rule
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.rules import RULES, max_increase
from promptreg_action.comparison.samples import Samples
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.subjects.base import Run
from promptreg_action.verdict.falls import PIN_SAMPLES
from promptreg_action.verdict.pins import largest_fall
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.stopping import Conclusion, Limit, Rounds, groups_of, score_limits, stop_early
from promptreg_action.verdict.verdicts import OVERALL


class Progress(NamedTuple):
    """This holds the first samples of the cases that are chosen so far."""

    whole: Comparison
    groups: dict[str, list[int]]
    chosen: list[int]
    measured: Measurements

    def results(self, basis: Basis = CHECKS) -> dict[int, CaseResult]:
        return dict(zip(self.chosen, self.measured.results(basis), strict=True))


def _scores(progress: Progress) -> Iterator[Limit]:
    for basis in (CHECKS, *[SHARED_CHECKS] * progress.measured.samples.plan.grading.checks_changed()):
        yield from score_limits(progress.groups, progress.results(basis), progress.whole.policy)


def _must_pass(progress: Progress) -> Iterator[Limit]:
    for index, result in progress.results().items():
        if result.case.must_pass and result.broke:
            yield Limit(f"must_pass {index}", [index], {index: (1, 1)}, 0, "block")


def _no_worse(progress: Progress) -> Iterator[Limit]:
    if (policy := progress.whole.policy).no_worse:
        yield from score_limits(progress.groups, progress.results(PREFERENCE), replace(policy, min_scores={}))


def _pin(progress: Progress) -> Iterator[Limit]:
    whole = progress.whole
    pinned = whole.pin.passes_of(whole.cases) if whole.pin else {}
    falls = {
        n: (
            pinned[n] / PIN_SAMPLES - float(r.rate_after.most),
            pinned[n] / PIN_SAMPLES - float(r.rate_after.least),
        )
        for n, r in progress.results().items()
        if n in pinned
    }
    for name, members in progress.groups.items():
        if name != OVERALL and (own := [n for n in members if n in pinned]):
            yield Limit(name, own, falls, float(largest_fall(whole.policy, name, len(own))))


def _max_increase(progress: Progress) -> Iterator[Limit]:
    samples = progress.measured.samples
    answers = samples.answers((position, 0) for position in range(len(progress.chosen))).values()
    for measure, share in progress.whole.policy.max_increase.items():
        if measure != "latency":  # which has calls of its own
            pairs = (max_increase.amounts_of(pair, measure, progress.whole) or (0, 0) for pair in answers)
            excesses = [after - (1 + float(share)) * before for before, after in pairs]
            losses = {index: (each, each) for index, each in zip(progress.chosen, excesses, strict=True)}
            yield Limit(measure, range(len(progress.whole.cases)), losses, 0, unseen=max(map(abs, excesses)))


LIMITS: tuple[Callable[[Progress], Iterator[Limit]], ...] = (
    _scores,
    _must_pass,
    _no_worse,
    _pin,
    _max_increase,
)


def rounds_of(comparison: Comparison) -> Rounds | None:
    """Plan the comparison's rounds. Returns None if every case must run."""
    policy, baseline = comparison.policy, comparison.baseline
    needs_every_case = policy.block_untested or comparison.acceptances or comparison.baseline_error
    if not (policy.early_stopping and baseline) or needs_every_case:
        return None
    always = [
        index
        for index, (case, task) in enumerate(zip(comparison.cases, baseline.tasks, strict=True))
        if case.must_pass or not task.earlier or _content(task.earlier) != _content(case)
    ]
    return Rounds(comparison.suite.name, comparison.cases, always)


def _content(case: Case) -> tuple[object, ...]:
    return case.category, case.query, case.vars, case.history, case.checks, case.settings, case.further_inputs


def first_round(comparison: Comparison) -> Comparison:
    return comparison.only(rounds.chosen) if (rounds := rounds_of(comparison)) else comparison


def evaluate_early(
    comparison: Comparison, scheduler: Scheduler, budget: Budget | None = None, rules: Sequence[Rule] = RULES
) -> Evaluation:
    if (rounds := rounds_of(comparison)) is None:
        return evaluate(comparison, scheduler, budget, rules)
    whole, groups = Plan.of(comparison, scheduler, budget), groups_of(comparison.cases, comparison.policy)
    budget = whole.budget

    def limits_on(chosen: list[int]) -> list[Limit]:
        samples = Samples(Plan.of(comparison.only(chosen), scheduler, budget))
        if over_the_cap(samples):
            return []  # the rules then say so
        before, after = whole.runs((index, 0) for index in rounds.likely_next)
        runs = (side[slot] for slot in after for side in (after, before))
        scheduler.look_ahead((run.job for run in runs if isinstance(run, Run)), budget)
        with redacting_errors(comparison):
            progress = Progress(comparison, groups, chosen, Measurements(samples.with_first()))
            return [limit for rule in LIMITS for limit in rule(progress)]

    def conclude(chosen: list[int]) -> Conclusion[Evaluation]:
        scheduler.stop_looking_ahead(budget)
        evaluation = evaluate(comparison.only(chosen), scheduler, budget, rules)
        report = evaluation.report
        blocking = [score for decision in report.decisions for score in decision.scores if score.blocks]
        marks = (mark for finding in report.findings for mark in finding.marks.values())
        is_certain = any(mark.status == "must_pass" for mark in marks)
        return Conclusion(evaluation, report.verdict.exit_code, [s.name for s in blocking], is_certain)

    with closing(comparison), ExitStack() as cleanup:
        cleanup.callback(scheduler.stop_looking_ahead, budget)
        return stop_early(rounds, limits_on, conclude)


AS_CONFIGURED = Strategy(first_round, evaluate_early)
