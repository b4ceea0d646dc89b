"""Runs a comparison: alternates between `decide` and the sampler until there is a verdict."""

from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from promptreg_action.comparison.call_counts import CallCount, can_afford, count_calls
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.increases import TIMED_PAIRS, increases
from promptreg_action.comparison.results import case_results, suite_report
from promptreg_action.comparison.sampling import CacheRefuted, Sampler
from promptreg_action.comparison.slots import Basis, Outcomes
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.errors import UserError
from promptreg_action.phrase import count
from promptreg_action.records import MissingKey
from promptreg_action.report.model import Forecast, SuiteReport
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.disagreements import ROUNDS
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.preferences import decide_preferences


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
    decision = _decide(sampler, sampler.first_outcomes(), "checks")
    is_compared, slots = decision.overall.baseline is not None, sampler.first_slots()
    on_shared_checks = by_preference = None
    # A new check that the baseline fails must not hide a drop on the checks that it passed.
    if is_compared and decision.verdict.exit_code != 1 and sampler.grading.checks_changed():
        on_shared_checks = _decide(sampler, sampler.outcomes(slots, "shared_checks"), "shared_checks")
    if is_compared and sampler.comparison.compares_answers:
        is_blocked = any(each and each.verdict.exit_code == 1 for each in (decision, on_shared_checks))
        by_preference = _decide(sampler, sampler.outcomes(slots, "no_worse"), "no_worse", not is_blocked)
    measured = list(increases(sampler)) if is_compared else []
    report = suite_report(sampler, decision, on_shared_checks, by_preference, measured)
    if report.verdict.exit_code != 1 and sampler.spot_check_refutes_cache(again=report.verdict.exit_code > 0):
        raise CacheRefuted
    return replace(report, calls=sampler.budget.calls)


def _decide(sampler: Sampler, first: Outcomes, basis: Basis, optional_samples: bool = True) -> Decision:
    comparison, results = sampler.comparison, case_results(sampler, first)
    policy = replace(comparison.policy, confirm=False) if comparison.is_deterministic else comparison.policy
    while True:
        rule = (
            decide_preferences
            if basis == "no_worse"
            else partial(decide, baseline_is_retired=sampler.baseline_is_retired)
        )
        step = rule(results, policy, comparison.acceptances, optional_samples=optional_samples)
        if not isinstance(step, MoreSamples):
            return step
        wanted = {
            n: range(len(r.candidate), step.counts[r]) for n, r in enumerate(results) if r in step.counts
        }
        slots = [(index, number) for index, numbers in wanted.items() for number in numbers]
        if step.optional and not can_afford(sampler, slots, basis):
            optional_samples = False
            continue
        outcomes = sampler.resample(slots, basis)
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
    comparison = sampler.comparison
    if (
        comparison.judge
        and comparison.is_judged
        and not sampler.scheduler.offline
        and _first_calls(sampler).judge_calls
    ):
        try:
            comparison.judge.provider.prepare()
        except UserError as error:
            raise comparison.judges_error(error) from error


def _first_calls(sampler: Sampler) -> CallCount:
    sampler.freeze(from_cache=True)
    return count_calls(
        sampler, sampler.first_slots(), "no_worse" if sampler.comparison.compares_answers else "checks"
    )


def over_the_cap(sampler: Sampler) -> UserError | None:
    """Part of a pass would cost money and give no verdict, so none is made."""
    cap = sampler.budget.most
    # An application's calls, and how many of them are cached, are known only once it has run.
    if cap is None or sampler.scheduler.offline or sampler.comparison.candidate.variant.provider.calls_models:
        return None
    (forecast,) = forecasts([sampler])
    needed = sampler.budget.live + forecast.live
    problem = (
        f"it needs {'up to ' * bool(forecast.judge_calls)}{count(needed, 'call')}, and max_calls is {cap}"
    )
    remedy = "Raise max_calls; `promptreg check --dry-run` counts the calls."
    return UserError(problem, remedy) if needed > cap else None


def forecasts(samplers: Sequence[Sampler]) -> list[Forecast]:
    """Counts the calls for the first samples, and makes none. A shared call counts for the first suite."""
    counted: set[object] = set()
    found = []
    for sampler in samplers:
        comparison = sampler.comparison
        calls = _first_calls(sampler)
        has_baseline = comparison.baseline and not comparison.baseline_error
        resamples = has_baseline and comparison.policy.confirm and not comparison.is_deterministic
        most_resampled = 2 * ROUNDS[-1] if resamples else 0
        is_timed = "latency" in comparison.policy.max_increase and has_baseline
        timed = 2 * TIMED_PAIRS if is_timed and not comparison.sends_the_same(sampler.scheduler.cache) else 0
        judge_calls = len(calls.grades - counted) + calls.later_grades
        runs, name = len(calls.answers - counted) + timed, comparison.suite.name
        live, app_runs = (
            runs * sampler.calls_for_an_answer + judge_calls,
            runs * comparison.reference.provider.calls_models,
        )
        found.append(
            Forecast(
                name, live, len(calls.cached), most_resampled, sampler.budget.most, judge_calls, app_runs
            )
        )
        counted |= calls.answers | calls.grades
    return found
