"""Runs a comparison: alternates between `decide` and the sampler until there is a verdict."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.results import case_results, suite_report
from promptreg_action.comparison.sampling import CacheRefuted, Sampler
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.errors import UserError
from promptreg_action.phrase import count
from promptreg_action.records import MissingKey
from promptreg_action.report.model import Forecast, SuiteReport
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.disagreements import ROUNDS
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.results import CaseResult


class Evaluation(NamedTuple):
    report: SuiteReport
    sampler: Sampler


def evaluate(comparison: Comparison, scheduler: Scheduler, budget: Budget | None = None) -> Evaluation:
    sampler = Sampler(comparison, scheduler, budget)
    with closing(comparison):
        if reason := over_the_cap(sampler):
            return Evaluation(comparison.not_evaluated(reason), sampler)
        try:
            return Evaluation(_judge(sampler), sampler)
        except CacheRefuted:
            return Evaluation(_judge(sampler), sampler)


def _judge(sampler: Sampler) -> SuiteReport:
    decision = _decide(sampler, case_results(sampler, sampler.first_outcomes()), shared_checks=False)
    on_shared_checks = None
    # A new check that the baseline fails must not hide a drop on the checks that it passed.
    if (
        decision.verdict.exit_code != 1
        and decision.overall.baseline is not None
        and sampler.grading.checks_changed()
    ):
        first = sampler.outcomes(sampler.first_slots(), shared_checks=True)
        on_shared_checks = _decide(sampler, case_results(sampler, first), shared_checks=True)
    report = suite_report(sampler, decision, on_shared_checks)
    if report.verdict.exit_code != 1 and sampler.spot_check_refutes_cache(again=report.verdict.exit_code > 0):
        raise CacheRefuted
    return replace(report, live_calls=sampler.budget.live)


def _decide(sampler: Sampler, results: list[CaseResult], *, shared_checks: bool) -> Decision:
    comparison, optional_samples = sampler.comparison, True
    policy = replace(comparison.policy, confirm=False) if comparison.is_deterministic else comparison.policy
    while True:
        options = {"optional_samples": optional_samples, "baseline_is_retired": sampler.baseline_is_retired}
        step = decide(results, policy, comparison.acceptances, **options)
        if not isinstance(step, MoreSamples):
            return step
        wanted = {
            n: range(len(r.candidate), step.counts[r]) for n, r in enumerate(results) if r in step.counts
        }
        slots = [(index, number) for index, numbers in wanted.items() for number in numbers]
        if step.optional and not sampler.can_afford(slots):
            optional_samples = False
            continue
        outcomes = sampler.resample(slots, shared_checks=shared_checks)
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
            with suppress(*excused):
                _prepare(Sampler(comparison, scheduler), is_first=number == 0)
        for comparison in comparisons:
            try:
                evaluations.append(evaluate(comparison, scheduler))
            except excused as reason:
                evaluations.append(
                    Evaluation(comparison.not_evaluated(reason), Sampler(comparison, scheduler))
                )
    return evaluations


def _prepare(sampler: Sampler, *, is_first: bool) -> None:
    reference, provider = sampler.comparison.reference, sampler.comparison.candidate.variant.provider
    for name in sorted(reference.function_names):
        try:
            reference.function(name).provider.prepare()
        except UserError as error:
            raise UserError(error.problem, error.remedy, reference.origin.place()) from error
    if not sampler.scheduler.offline and (provider.runs_repository_code or not is_first):
        sampler.freeze(from_cache=True)
        jobs = (job for job in sampler.sendable_jobs(sampler.first_slots()) if job.provider is provider)
        if sampler.scheduler.count(jobs)[0]:
            provider.prepare()


def over_the_cap(sampler: Sampler) -> UserError | None:
    """Part of a pass would cost money and give no verdict, so none is made."""
    cap = sampler.budget.most
    if cap is None or sampler.scheduler.offline:
        return None
    needed = sampler.budget.live + forecasts([sampler])[0].live
    problem = f"it needs {count(needed, 'call')}, and max_calls is {cap}"
    remedy = "Raise max_calls; `promptreg check --dry-run` counts the calls."
    return UserError(problem, remedy) if needed > cap else None


def forecasts(samplers: Sequence[Sampler]) -> list[Forecast]:
    """Counts the calls for the first samples, and makes none. A shared call counts for the first suite."""
    counted: set[object] = set()
    found = []
    for sampler in samplers:
        comparison = sampler.comparison
        sampler.freeze(from_cache=True)
        missing, cached = sampler.scheduler.count(sampler.sendable_jobs(sampler.first_slots()))
        has_baseline = comparison.baseline and not comparison.baseline_error
        resamples = has_baseline and comparison.policy.confirm and not comparison.is_deterministic
        most_resampled = 2 * ROUNDS[-1] if resamples else 0
        live, name = len(missing - counted), comparison.suite.name
        found.append(Forecast(name, live, len(cached), most_resampled, sampler.budget.most))
        counted |= missing
    return found
