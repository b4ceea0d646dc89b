"""Runs a comparison: takes samples until the rules have decided, and returns the report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from promptreg_action.comparison import stale_answers
from promptreg_action.comparison.call_counts import can_afford, first_calls, over_the_cap
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.increases import with_increases
from promptreg_action.comparison.own_inputs import observed, with_own_inputs
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.results import Decisions, case_results, suite_report
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.slots import Basis
from promptreg_action.comparison.spot_checks import distrusting_the_cache, spot_check_refutes_cache
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.errors import UserError
from promptreg_action.records import MissingKey
from promptreg_action.report.model import SuiteReport
from promptreg_action.subjects.base import Review, needs_of
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.preferences import decide_preferences


class Evaluation(NamedTuple):
    report: SuiteReport
    samples: Samples


def evaluate(comparison: Comparison, scheduler: Scheduler, budget: Budget | None = None) -> Evaluation:
    samples = Samples(Plan.of(comparison, scheduler, budget))
    with _redacting_errors(comparison), ExitStack() as cleanup:
        cleanup.callback(comparison.close)
        if reason := over_the_cap(samples):
            return Evaluation(comparison.not_evaluated(reason), samples)
        # This goes round a second time if fresh samples contradict the cached ones.
        while True:
            samples, verification = with_own_inputs(samples.with_first())
            cleanup.callback(samples.comparison.close)
            samples, report = _judged(samples, verification)
            if report and (
                report.verdict.exit_code == 1
                or not spot_check_refutes_cache(samples, again=report.verdict.exit_code > 0)
            ):
                return Evaluation(replace(report, calls=samples.plan.budget.calls), samples)
            samples = distrusting_the_cache(samples)


@contextmanager
def _redacting_errors(comparison: Comparison) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise error.mapped(comparison.redactor.text) from None


def _judged(samples: Samples, verification: Review) -> tuple[Samples, SuiteReport | None]:
    """There is no report if further samples contradict the cached first ones."""
    decisions: dict[Basis, Decision] = {}
    for basis in _bases(samples, decisions):
        is_blocked = any(each.verdict.exit_code == 1 for each in decisions.values())
        samples, decision = _decided(samples, basis, optional_samples=not is_blocked)
        if decision is None:
            return samples, None
        decisions[basis] = decision
    on_checks = decisions["checks"]
    samples, increases = with_increases(samples) if on_checks.overall.baseline is not None else (samples, [])
    subject, models = samples.comparison.candidate.variant.subject, samples.plan.models()
    review = subject.review(observed(samples, on_checks.results), models)
    review = Review([*verification.alerts, *review.alerts], [*verification.notes, *review.notes])
    found = Decisions(on_checks, decisions.get("shared_checks"), decisions.get("no_worse"), increases)
    return samples, suite_report(samples, found, review)


def _bases(samples: Samples, so_far: dict[Basis, Decision]) -> Iterator[Basis]:
    """List what the answers are to be judged by. Each basis depends on the decisions before it."""
    yield "checks"
    if so_far["checks"].overall.baseline is None:
        return
    # A new check that the baseline fails must not hide a drop on the checks that it passed.
    if so_far["checks"].verdict.exit_code != 1 and samples.plan.grading.checks_changed():
        yield "shared_checks"
    if samples.comparison.compares_answers:
        yield "no_worse"


def _decided(samples: Samples, basis: Basis, *, optional_samples: bool) -> tuple[Samples, Decision | None]:
    """If a provider stops answering midway, say for lack of credit, the first samples are still reported."""
    plan, comparison = samples.plan, samples.comparison
    results = case_results(
        samples, samples.first if basis == "checks" else samples.outcomes(plan.first_slots(), basis)
    )
    policy = replace(comparison.policy, confirm=False) if comparison.is_deterministic else comparison.policy
    can_refute = basis != "no_worse" and not plan.distrusts_cache
    while True:
        rule = (
            decide_preferences
            if basis == "no_worse"
            else partial(decide, baseline_is_retired=samples.baseline_is_retired)
        )
        step = rule(results, policy, comparison.acceptances, optional_samples=optional_samples)
        if not isinstance(step, MoreSamples):
            return samples, step
        wanted = {
            n: range(len(r.candidate), step.counts[r]) for n, r in enumerate(results) if r in step.counts
        }
        slots = [(index, number) for index, numbers in wanted.items() for number in numbers]
        if step.optional and not can_afford(samples, slots, basis):
            optional_samples = False
            continue
        samples = samples.with_more(slots)
        outcomes = samples.outcomes(slots, basis)
        if can_refute and stale_answers.contradict(samples.first, outcomes, plan.scheduler.began):
            return samples, None
        for index, numbers in wanted.items():
            results[index] = results[index].with_samples(
                *zip(*(outcomes[index, n] for n in numbers), strict=True)
            )


def evaluate_all(
    comparisons: Sequence[Comparison], scheduler: Scheduler, *, keys_optional: bool = False
) -> list[Evaluation]:
    """With `keys_optional`, a suite that lacks its key is not evaluated, and the others still are."""
    excused, evaluations = (MissingKey,) if keys_optional else (), []
    with ExitStack() as cleanup:
        # A missing key or broken code in the last suite must show before the first suite is paid for.
        for number, comparison in enumerate(comparisons):
            cleanup.callback(comparison.close)
            with suppress(*excused), _redacting_errors(comparison):
                _prepare(Samples(Plan.of(comparison, scheduler)), is_first=number == 0)
        for comparison in comparisons:
            try:
                evaluations.append(evaluate(comparison, scheduler))
            except excused as reason:
                evaluations.append(
                    Evaluation(comparison.not_evaluated(reason), Samples(Plan.of(comparison, scheduler)))
                )
    return evaluations


def _prepare(samples: Samples, *, is_first: bool) -> None:
    comparison, is_offline = samples.comparison, samples.plan.scheduler.offline
    reference, answerer = comparison.reference, comparison.candidate.variant.answerer
    for name in sorted(reference.function_names):
        try:
            reference.function(name).answerer.prepare()
        except UserError as error:
            raise UserError(error.problem, error.remedy, reference.origin.place()) from error
    if not is_offline and (answerer.runs_repository_code or not is_first):
        plan = samples.with_frozen_inputs(from_cache=True).plan
        runs = [
            run for run in samples.runnable(*plan.runs(plan.first_slots())) if run.job.answerer is answerer
        ]
        if needs_of(runs, plan.models()).missing:
            answerer.prepare()
    if comparison.judge and comparison.is_judged and not is_offline and first_calls(samples).judge_calls:
        try:
            comparison.judge.provider.prepare()
        except UserError as error:
            raise comparison.judges_error(error) from error
