"""Counts the model calls that some samples would take, and makes none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.bases import Basis, costliest_basis
from promptreg_action.comparison.grading import Grading
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.preferences import Preferences
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.slots import Result, Slot
from promptreg_action.engine.jobs import Job
from promptreg_action.engine.scheduler import Budget, Call
from promptreg_action.errors import UserError
from promptreg_action.phrase import count
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.report.model import Forecast
from promptreg_action.subjects.base import Needs
from promptreg_action.verdict.disagreements import ROUNDS
from promptreg_action.verdict.increase import TIMED_PAIRS


@dataclass
class CallCount:
    """This counts the calls that some samples need, and those that the cache spares."""

    runs: Needs
    cached: set[Call]
    grades: set[Call] = field(default_factory=set)  # of answers that are cached
    later_grades: int = 0  # at most, of answers that are still to come

    @property
    def judge_calls(self) -> int:
        return len(self.grades) + self.later_grades


def count_calls(samples: Samples, slots: Sequence[Slot], basis: Basis | None) -> CallCount:
    """With no basis, the answers will not be graded."""
    runs = samples.needs(slots)
    counted = CallCount(runs, set(runs.cached))
    if basis and samples.comparison.is_judged:
        _add_grades(counted, samples, slots, basis)
    return counted


def can_afford(samples: Samples, slots: Sequence[Slot], basis: Basis | None) -> bool:
    """Say whether the recording, or the cache and `max_calls`, cover these samples on both sides."""
    budget, is_offline = samples.plan.budget, samples.plan.scheduler.offline
    if budget.most is None and not is_offline:
        return True
    counted = count_calls(samples, slots, basis)
    if is_offline:
        return counted.runs.is_estimate or not (counted.runs.missing or counted.grades)
    return budget.allows(len(counted.runs.missing) * counted.runs.calls_each + counted.judge_calls)


def first_calls(samples: Samples) -> CallCount:
    basis = costliest_basis(samples.comparison)
    return count_calls(samples.with_frozen_inputs(from_cache=True), samples.plan.first_slots(), basis)


def over_the_cap(samples: Samples) -> UserError | None:
    """Refuse a first pass that does not fit `max_calls`. Part of it would cost money and give no verdict."""
    budget = samples.plan.budget
    if (cap := budget.most) is None or samples.plan.scheduler.offline:
        return None
    (forecast,) = forecasts([samples.plan])
    needed = budget.live + forecast.live
    problem = (
        f"it needs {'up to ' * bool(forecast.judge_calls)}{count(needed, 'call')}, and max_calls is {cap}"
    )
    remedy = "Raise max_calls; `promptreg check --dry-run` counts the calls."
    return UserError(problem, remedy) if needed > cap and not forecast.is_estimate else None


def forecasts(plans: Sequence[Plan]) -> list[Forecast]:
    """Count the calls for the first samples, and make none. A shared call counts for the first suite."""
    counted: set[object] = set()
    found = []
    for plan in plans:
        comparison, calls = plan.comparison, first_calls(Samples(plan))
        has_baseline = comparison.baseline and not comparison.baseline_error
        resamples = has_baseline and comparison.policy.confirm and not comparison.is_deterministic
        is_timed = "latency" in comparison.policy.max_increase and has_baseline
        timed = 2 * TIMED_PAIRS if is_timed and not comparison.sends_the_same(plan.scheduler.files) else 0
        judge_calls = len(calls.grades - counted) + calls.later_grades
        runs = len(calls.runs.missing - counted) + timed
        found.append(
            Forecast(
                comparison.suite.name,
                runs * calls.runs.calls_each + judge_calls,
                len(calls.cached),
                2 * ROUNDS[-1] if resamples else 0,
                plan.budget.most,
                judge_calls,
                runs
                * (calls.runs.is_estimate and comparison.candidate.variant.subject.builds_its_own_requests),
                calls.runs.is_estimate,
            )
        )
        counted |= calls.runs.missing | calls.grades
    return found


def _add_grades(counted: CallCount, samples: Samples, slots: Sequence[Slot], basis: Basis) -> None:
    """Grade what is cached, with a stand-in for the scheduler that only takes notes."""
    comparison, scheduler = samples.comparison, samples.plan.scheduler

    def look_up(jobs: list[Job]) -> list[Result]:
        jobs = samples.plan.check_jobs.dated(jobs)
        missing, cached = scheduler.count(job for job in jobs if job.answerer.is_a_model)
        counted.grades |= missing
        counted.cached |= cached
        return [scheduler.cached(job, Budget()) or NoAnswer("not run yet") for job in jobs]

    grading = Grading(comparison, scheduler, look_up)
    answers = {slot: (_plain(old), _plain(new)) for slot, (old, new) in samples.cached_answers(slots).items()}
    graded = basis.outcomes(grading, Preferences(grading.judging, comparison.policy), answers)
    baseline, are_alike = comparison.baseline, comparison.sides_are_alike(scheduler.files)
    for (index, _), (old, new) in graded.items():
        has_own_answer = baseline and not (are_alike and baseline.tasks[index].is_tied)
        unknown = [each for each in ((old, new) if has_own_answer else (new,)) if _is_ungraded(each)]
        counted.later_grades += len(comparison.cases[index].judged_checks) * sum(
            not o.judged for o in unknown
        )
        counted.later_grades += basis.calls_for_each_pair * bool(has_own_answer and unknown)


def _is_ungraded(outcome: Outcome) -> bool:
    """A missing comparison of two graded answers has been counted already."""
    return outcome.status == "error" and not any(each.question.is_a_preference for each in outcome.judged)


def cached_grading(plan: Plan) -> Grading:
    """Give a grading that makes no call, and uses cached results of any age."""
    scheduler = plan.scheduler
    return Grading(
        plan.comparison,
        scheduler,
        lambda jobs: [scheduler.cached(j, Budget()) or NoAnswer("not run") for j in jobs],
    )


def _plain(result: Result) -> Result:
    """Drop the raw text of a redacted answer, or these stand-in grades would be stored with it."""
    return replace(result, raw=None, outcomes={}) if isinstance(result, Answer) and result.raw else result
