"""Counts the model calls that some samples would take, and makes none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from promptreg_action.comparison.grading import Grading
from promptreg_action.comparison.preferences import Preferences
from promptreg_action.comparison.sampling import Sampler
from promptreg_action.comparison.slots import Basis, Result, Slot
from promptreg_action.engine.jobs import Job
from promptreg_action.engine.scheduler import Budget, Call
from promptreg_action.records import Answer, NoAnswer


@dataclass
class CallCount:
    answers: set[Call]
    cached: set[Call]
    grades: set[Call] = field(default_factory=set)  # of answers that are cached
    later_grades: int = 0  # at most, of answers that are still to come

    @property
    def judge_calls(self) -> int:
        return len(self.grades) + self.later_grades


def count_calls(sampler: Sampler, slots: Sequence[Slot], basis: Basis | None) -> CallCount:
    """With no basis, for answers that will not be graded."""
    counted = CallCount(*sampler.scheduler.count(sampler.sendable_jobs(slots)))
    if basis and sampler.comparison.is_judged:
        _add_grades(counted, sampler, slots, basis)
    return counted


def can_afford(sampler: Sampler, slots: Sequence[Slot], basis: Basis | None) -> bool:
    """Whether the recording, or the cache and `max_calls`, cover these samples on both sides."""
    if sampler.budget.most is None and not sampler.scheduler.offline:
        return True
    counted = count_calls(sampler, slots, basis)
    if sampler.scheduler.offline:  # only running an application shows which calls it needs
        return sampler.comparison.candidate.variant.provider.calls_models or not (
            counted.answers or counted.grades
        )
    return sampler.budget.allows(len(counted.answers) * sampler.calls_for_an_answer + counted.judge_calls)


def _add_grades(counted: CallCount, sampler: Sampler, slots: Sequence[Slot], basis: Basis) -> None:
    """Grades what is cached, with a stand-in for the scheduler that only takes notes."""
    comparison, scheduler = sampler.comparison, sampler.scheduler

    def look_up(jobs: list[Job]) -> list[Result]:
        jobs = sampler.check_jobs.dated(jobs)
        missing, cached = scheduler.count(job for job in jobs if job.provider.is_a_model)
        counted.grades |= missing
        counted.cached |= cached
        return [scheduler.cached(job, Budget()) or NoAnswer("not run yet") for job in jobs]

    grading = Grading(comparison, scheduler.cache, look_up)
    answers = {slot: (_plain(old), _plain(new)) for slot, (old, new) in sampler.cached_answers(slots).items()}
    graded = grading.outcomes(answers, shared_checks=basis == "shared_checks")
    if basis == "no_worse":
        Preferences(grading.judging, comparison.policy.no_worse or "").outcomes(graded)
    baseline, are_alike = comparison.baseline, comparison.sides_are_alike(scheduler.cache)
    for (index, _), (old, new) in graded.items():
        has_own_answer = baseline and not (are_alike and baseline.tasks[index].is_tied)
        unknown = [each for each in ((old, new) if has_own_answer else (new,)) if each.status == "error"]
        counted.later_grades += len(comparison.cases[index].judged_checks) * sum(
            not o.judged for o in unknown
        )
        counted.later_grades += 2 * bool(basis == "no_worse" and has_own_answer and unknown)


def _plain(result: Result) -> Result:
    """Without the raw text of a redacted answer, or these stand-in grades would be stored with it."""
    return replace(result, raw=None, outcomes={}) if isinstance(result, Answer) and result.raw else result
