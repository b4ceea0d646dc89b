"""Runs a comparison: takes samples until every rule has its findings, and returns the report."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.comparison import stale_answers
from promptreg_action.comparison.call_counts import can_afford, first_calls, over_the_cap
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.measurements import Measurements, Request, Rule
from promptreg_action.comparison.own_inputs import with_own_inputs
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.results import suite_report
from promptreg_action.comparison.rules import RULES
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.spot_checks import distrusting_the_cache, spot_check_refutes_cache
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.errors import UserError
from promptreg_action.records import MissingKey
from promptreg_action.report.model import SuiteReport
from promptreg_action.subjects.base import needs_of
from promptreg_action.verdict.findings import combine, standing


class Evaluation(NamedTuple):
    """An evaluation is a suite's report, and the samples that it rests on."""

    report: SuiteReport
    samples: Samples


def evaluate(
    comparison: Comparison, scheduler: Scheduler, budget: Budget | None = None, rules: Sequence[Rule] = RULES
) -> Evaluation:
    samples = Samples(Plan.of(comparison, scheduler, budget))
    with redacting_errors(comparison), ExitStack() as cleanup:
        cleanup.callback(comparison.close)
        if reason := over_the_cap(samples):
            return Evaluation(comparison.not_evaluated(reason), samples)
        # This goes round a second time if fresh samples contradict the cached ones.
        while True:
            samples = with_own_inputs(samples.with_first())
            cleanup.callback(samples.comparison.close)
            measured, is_consistent = _with_findings(samples, rules)
            if is_consistent and (renewed := _with_renewed_support(measured)):
                measured, is_consistent = _with_findings(renewed, rules)
            samples, exit_code = measured.samples, combine(measured.findings).exit_code
            if is_consistent and (
                exit_code == 1 or not spot_check_refutes_cache(samples, again=exit_code > 0)
            ):
                return Evaluation(suite_report(measured), samples)
            samples = distrusting_the_cache(samples)


@contextmanager
def redacting_errors(comparison: Comparison) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise error.mapped(comparison.redactor.text) from None


def _with_findings(samples: Samples, rules: Sequence[Rule]) -> tuple[Measurements, bool]:
    """Ask each rule in turn. Also returns False if further samples contradicted the cached first ones."""
    measured, plan = Measurements(samples), samples.plan
    for rule in rules:
        while isinstance(step := rule(measured), Request):
            if step.optional and not can_afford(measured.samples, step.slots, step.basis):
                measured = replace(measured, optional_samples=False)
                continue
            samples = measured.samples.with_more(step.slots)
            if step.basis is None:
                measured = replace(measured, samples=samples)
                continue
            outcomes = samples.outcomes(step.slots, step.basis)
            measured = measured.with_graded(samples, step.basis, outcomes)
            can_refute = step.basis.is_absolute and not plan.distrusts_cache
            if can_refute and stale_answers.contradict(samples.first, outcomes, plan.scheduler.began):
                return measured, False
        measured = replace(measured, findings=(*measured.findings, *step), optional_samples=True)
    return measured, True


def _with_renewed_support(measured: Measurements) -> Samples | None:
    """Ask the baseline again where a block rests on answers that are older than the candidate's."""
    blocks = (each for each in standing(measured.findings) if each.verdict.exit_code == 1)
    supports = [{result.case.address for result in each.rests_on} for each in blocks]
    if not (supports and all(supports)):  # one block that rests on fresh samples is enough
        return None
    addresses, samples = set[str]().union(*supports), measured.samples
    indexes = [n for n, case in enumerate(measured.comparison.cases) if case.address in addresses]
    slots = samples.plan.first_slots(indexes)
    if (renewed := samples.from_one_time(slots)) is samples:
        return None
    return replace(renewed, first={**samples.first, **renewed.outcomes(slots)})


class Strategy(NamedTuple):
    """A strategy decides which of a comparison's cases run."""

    first_part: Callable[[Comparison], Comparison]  # what is sure to run
    evaluate: Callable[[Comparison, Scheduler, Budget | None, Sequence[Rule]], Evaluation]


EVERY_CASE = Strategy(lambda comparison: comparison, evaluate)


def evaluate_all(
    comparisons: Sequence[Comparison],
    scheduler: Scheduler,
    *,
    keys_optional: bool = False,
    rules: Sequence[Rule] = RULES,
    strategy: Strategy = EVERY_CASE,
) -> list[Evaluation]:
    """With `keys_optional`, a suite that lacks its key is not evaluated, and the others still are."""
    excused, evaluations = (MissingKey,) if keys_optional else (), []
    with ExitStack() as cleanup:
        # A missing key or broken code in the last suite must show before the first suite is paid for.
        for number, comparison in enumerate(comparisons):
            cleanup.callback(comparison.close)
            with suppress(*excused), redacting_errors(comparison):
                _prepare(Samples(Plan.of(strategy.first_part(comparison), scheduler)), is_first=number == 0)
        for comparison in comparisons:
            try:
                evaluations.append(strategy.evaluate(comparison, scheduler, None, rules))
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
