"""Turns a comparison's cases into jobs for both sides, and their results into outcomes."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product

from promptreg_action.checks.cases import Case
from promptreg_action.comparison import stale_answers
from promptreg_action.comparison.check_jobs import CheckJobs
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.grading import Grading
from promptreg_action.comparison.preferences import Preferences
from promptreg_action.comparison.slots import Basis, Outcomes, Result, Slot
from promptreg_action.engine.jobs import Job
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.engine.traces.format import INPUTS, replayable
from promptreg_action.engine.traces.volatility import unsteady_text, volatile_text
from promptreg_action.engine.variants import Variant
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer, OutOfCredit, Step

DAY = 86400
CASES_COMPARED_WITH_LAST_RUN = 10
SPOT_CHECK_SAMPLE = 999  # a number that neither resampling nor blame uses
_Jobs = dict[Slot, Job | NoAnswer]  # NoAnswer where the prompt cannot be rendered


class CacheRefuted(Exception):
    """Fresh samples contradict the cached first ones. Start again: those will now be requested afresh."""


class Sampler:
    """The state of one comparison's run."""

    def __init__(self, comparison: Comparison, scheduler: Scheduler, budget: Budget | None = None) -> None:
        self.comparison, self.scheduler = comparison, scheduler
        self.budget = budget or Budget(comparison.suite.settings.max_calls)
        self.check_jobs = CheckJobs(scheduler, self.budget, comparison.suite.name, self._oldest_for)
        self.grading = Grading(comparison, scheduler.cache, self.check_jobs.run)
        self.preferences = Preferences(self.grading.judging, comparison.policy.no_worse or "")
        self.frozen: dict[int, tuple[Step, ...]] = {}  # the baseline's inputs, by case
        self.baseline_error = comparison.baseline_error
        self.distrusts_cache = False
        self.unsteady_request: str | None = None  # text that an application sends differently in each run
        self._earlier = comparison.baseline and comparison.baseline.variant
        self.refreshed = 0  # answers from an earlier version of the model
        self.versions_differ = False
        self._oldest = time.time() - comparison.suite.settings.max_age_days * DAY
        self._candidate_error: UserError | None = None
        self._answers: dict[Slot, tuple[Result, Result]] = {}
        self._first: Outcomes = {}

    def first_slots(self, indexes: Iterable[int] = ()) -> list[Slot]:
        return list(product(indexes or range(len(self.comparison.cases)), range(self.comparison.repeat)))

    def first_outcomes(self, indexes: Sequence[int] = ()) -> Outcomes:
        """Raises UserError if the candidate's provider, or the judge, will answer nothing."""
        self._answers.clear()
        self.freeze(indexes)
        last_time = self._earlier_runs(self.first_slots(indexes)[:CASES_COMPARED_WITH_LAST_RUN])
        self._first = self.outcomes(self.first_slots(indexes))
        changes = (unsteady_text(old, self._answers[slot][side]) for (slot, side), old in last_time.items())
        runs = (new for _, new in self._answers.values() if isinstance(new, Answer) and new.steps)
        suspects = (volatile_text(each) for each in runs if each.steps[0].proxy)
        self.unsteady_request = next(filter(None, chain(suspects, changes)), None)
        # A request that is rejected is an error for its case. If all are, the settings are wrong.
        before, after = (_rejection([pair[side] for pair in self._answers.values()]) for side in (0, 1))
        if error := self._candidate_error or (None if indexes else after):
            raise error
        self.baseline_error = self.baseline_error or (None if indexes else before)
        if self.comparison.compares_answers:
            self.preferences.outcomes(self._first)
        if error := self.check_jobs.judge_refusal:
            raise self.comparison.judges_error(error)
        return self._first

    def _earlier_runs(self, slots: Sequence[Slot]) -> dict[tuple[Slot, int], Answer]:
        """Of an application, with the very same files, on each side."""
        sides = self.jobs(slots) if self.comparison.candidate.variant.provider.calls_models else ()
        jobs = (((slot, side), job) for side, own in enumerate(sides) for slot, job in own.items())
        found = ((at, self.scheduler.cache.find(job)) for at, job in jobs if isinstance(job, Job))
        return {at: entry.answer for at, entry in found if entry}

    @property
    def calls_for_an_answer(self) -> int:
        """For an application, an estimate: the most that a case has taken."""
        if not self.comparison.candidate.variant.provider.calls_models:
            return 1
        answers = [each for pair in self._answers.values() for each in pair if isinstance(each, Answer)]
        answers = answers or list(self._earlier_runs(self.first_slots()).values())
        return max([1, *(sum(step.kind == "model" for step in each.steps) for each in answers)])

    def answers(self, slots: Sequence[Slot]) -> dict[Slot, tuple[Result, Result]]:
        if new := [slot for slot in slots if slot not in self._answers]:
            before, after = self._both(*self.jobs(new), "resampling" if self._answers else "answers")
            self._refresh_old_versions(before, after)
            self._answers |= {slot: (before[slot], after[slot]) for slot in new}
        return {slot: self._answers[slot] for slot in slots}

    def outcomes(self, slots: Sequence[Slot], basis: Basis = "checks") -> Outcomes:
        graded = self.grading.outcomes(self.answers(slots), shared_checks=basis == "shared_checks")
        return self.preferences.outcomes(graded) if basis == "no_worse" else graded

    def passes(self, answers: Mapping[Slot, Result], basis: Basis) -> dict[Slot, bool]:
        """For a version between the two sides."""
        if basis != "no_worse":
            return self.grading.passes(answers, shared_checks=basis == "shared_checks")
        graded = self.grading.grade(answers, "candidate")
        pairs = self.preferences.outcomes(
            {slot: (self._first[slot[0], 0][0], graded[slot]) for slot in graded}
        )
        return {slot: after.status == "pass" for slot, (_, after) in pairs.items()}

    def resample(self, slots: Sequence[Slot], basis: Basis) -> Outcomes:
        """If a provider stops answering now, say for lack of credit, the first samples are still reported."""
        outcomes = self.outcomes(slots, basis)
        can_refute = basis != "no_worse" and not self.distrusts_cache
        if can_refute and stale_answers.contradict(self._first, outcomes, self.scheduler.began):
            self.distrusts_cache = True
            raise CacheRefuted
        return outcomes

    def job(self, variant: Variant, case: Case, slot: Slot, *, is_frozen: bool = True) -> Job:
        index, sample = slot
        oldest = 0 if variant.provider.is_deterministic else self._oldest_usable
        hashes = partial(self._check_hashes, index)
        redactor = self.comparison.redactor
        job = Job(
            variant.responder, partial(variant.request, case), redactor, sample, oldest, check_hashes=hashes
        )
        if (
            variant.provider.runs_repository_code
            and self.comparison.files_in_scope
            and variant is not self._earlier
        ):
            job = replace(job, needs_every_file=True)
        if is_frozen and index in self.frozen:
            return replace(
                job, frozen=self.frozen[index], unrecorded=self.comparison.suite.settings.unrecorded
            )
        return job

    def jobs(self, slots: Iterable[Slot]) -> tuple[_Jobs, _Jobs]:
        """The baseline's and the candidate's."""
        candidate, baseline = self.comparison.candidate, self.comparison.baseline
        before: _Jobs = {}
        after: _Jobs = {}
        for slot in slots:
            new, old = candidate.tasks[slot[0]], baseline and baseline.tasks[slot[0]]
            # The baseline's first sample is what the others replay.
            is_first_and_tied = bool(old and old.is_tied) and slot[1] == 0
            job = self.job(candidate.variant, new.case, slot, is_frozen=not is_first_and_tied)
            after[slot] = NoAnswer(str(new.error)) if new.error else job
            if not (baseline and old) or old.error:
                before[slot] = NoAnswer(str(old.error if old else self.baseline_error))
            elif old.is_tied:
                before[slot] = replace(job, responder=baseline.variant.responder, needs_every_file=False)
            else:
                before[slot] = self.job(baseline.variant, old.case, slot, is_frozen=slot[1] > 0)
        return before, after

    def sendable_jobs(self, slots: Iterable[Slot]) -> list[Job]:
        before, after = self.jobs(slots)
        return _only_jobs([*after.values(), *(() if self.baseline_error else before.values())])

    def cached_answers(self, slots: Sequence[Slot]) -> dict[Slot, tuple[Result, Result]]:
        before, after = (self._cached(jobs, Budget()) for jobs in self.jobs(slots))
        return {slot: (before[slot], after[slot]) for slot in slots}

    def freeze(self, indexes: Sequence[int] = (), *, from_cache: bool = False) -> None:
        """Only where both sides run the same code on the same files, so that no change to those is hidden."""
        comparison, cache, self.frozen = self.comparison, self.scheduler.cache, {}
        provider = comparison.candidate.variant.provider
        runs_code = provider.runs_repository_code and not provider.calls_models  # its tools run for real
        if not (comparison.suite.settings.freeze and runs_code and comparison.sides_are_alike(cache)):
            return
        jobs, _ = self.jobs((index, 0) for index in indexes or range(len(comparison.cases)))
        answers = self._cached(jobs, Budget()) if from_cache else self._both(jobs, {}, "baseline")[0]
        if comparison.sides_are_alike(cache):  # running may have shown further files
            steps = (
                (slot[0], answer.steps) for slot, answer in answers.items() if isinstance(answer, Answer)
            )
            self.frozen = {index: replayable(each, INPUTS) for index, each in steps}

    @property
    def baseline_is_retired(self) -> bool:
        """Whether it is the baseline itself that does not run, and not the account or the service."""
        if self.baseline_error is None or isinstance(self.baseline_error, OutOfCredit):
            return False
        return bool(self.comparison.baseline_error) or not self._has_one_model()

    def _has_one_model(self) -> bool:
        first, *others = (variant.provider.model_address() for variant in self.comparison.variants)
        return others == [first] if first else self.comparison.sides_are_alike(self.scheduler.cache)

    @property
    def _oldest_usable(self) -> float:
        return self.scheduler.began if self.distrusts_cache else self._oldest

    def _check_hashes(self, index: int) -> set[str]:
        return {grader.checks_hash() for grader in self.grading.graders(index)}

    def _oldest_for(self, sample: int) -> float:
        return self.scheduler.began if sample == SPOT_CHECK_SAMPLE else self._oldest_usable

    def _both(
        self, before: _Jobs, after: _Jobs, purpose: str
    ) -> tuple[dict[Slot, Result], dict[Slot, Result]]:
        """A side that has refused to answer is left with its cached answers."""
        # The candidate's go first: if its provider refuses them, the baseline's are not sent.
        jobs = _only_jobs([*after.values(), *(() if self.baseline_error else before.values())])
        title, provider = (
            f"{self.comparison.suite.name}: {purpose}",
            self.comparison.candidate.variant.provider,
        )
        found = [] if self._candidate_error else self.scheduler.run(jobs, self.budget, title, provider)
        results = dict(zip((job.identity for job in jobs), found, strict=False))
        sides = []
        for own, error in (
            (after, self._candidate_error),
            (before, self.baseline_error or self._candidate_error),
        ):
            sent = {} if error else {s: results[j.identity] for s, j in own.items() if isinstance(j, Job)}
            refusal = next((r.refusal for r in sent.values() if isinstance(r, NoAnswer) and r.refusal), None)
            rest = {
                s: job
                for s, job in own.items()
                if s not in sent or (refusal and isinstance(sent[s], NoAnswer))
            }
            sides.append((sent | self._cached(rest, self.budget, error or refusal), refusal))
        (new, candidate_refusal), (old, baseline_refusal) = sides
        self._candidate_error = self._candidate_error or candidate_refusal
        self.baseline_error = self.baseline_error or baseline_refusal
        return old, new

    def _cached(self, jobs: _Jobs, budget: Budget, error: UserError | None = None) -> dict[Slot, Result]:
        """After an error, whatever their age: no newer ones can be had."""

        def look_up(job: Job) -> Result:
            return self.scheduler.cached(replace(job, oldest=0) if error else job, budget) or NoAnswer(
                str(error)
            )

        return {slot: look_up(job) if isinstance(job, Job) else job for slot, job in jobs.items()}

    def _afresh(self, jobs: _Jobs) -> _Jobs:
        return {
            s: replace(j, oldest=self.scheduler.began) if isinstance(j, Job) else j for s, j in jobs.items()
        }

    def spot_check_refutes_cache(self, *, again: bool = False) -> bool:
        """If it does, start again: what was cached will now be requested afresh.

        When the candidate's answers are cached too, an earlier run has made this check, so it is not made
        `again` unless that run gave no verdict.
        """
        comparison, baseline = self.comparison, self.comparison.baseline
        if not baseline or self.baseline_error or self.distrusts_cache or self.scheduler.offline:
            return False
        doubted = stale_answers.doubted(self._first, comparison.cases, self.scheduler.began, again=again)
        slots = [(index, SPOT_CHECK_SAMPLE) for index in doubted if not comparison.is_deterministic]
        jobs = self._afresh(
            {s: self.job(baseline.variant, baseline.tasks[s[0]].case, s, is_frozen=False) for s in slots}
        )
        grades = sum(len(comparison.cases[index].judged_checks) for index, _ in jobs)
        if not (jobs and self.budget.allows(len(jobs) * self.calls_for_an_answer + grades)):
            return False
        fresh = self.grading.grade(self._both(jobs, {}, "checking the cached baseline")[0], "baseline")
        self.distrusts_cache = stale_answers.refute(self._first, list(fresh.values()))
        return self.distrusts_cache

    def _refresh_old_versions(self, before: dict[Slot, Result], after: dict[Slot, Result]) -> None:
        """A name such as `latest` may have moved on since one side's answers were cached."""
        if self.baseline_error or not (stale_answers.mix_versions(before, after) and self._has_one_model()):
            return
        began = self.scheduler.began
        for _ in range(2):  # the fresh answers may show that the other side's are out of date too
            stale = (
                stale_answers.superseded(before, after, began),
                stale_answers.superseded(after, before, began),
            )
            old, new = (self._afresh(self.jobs(slots)[side]) for side, slots in enumerate(stale))
            for own, fresh in zip(
                (before, after), self._both(old, new, "on the current version"), strict=True
            ):
                own.update(fresh)
                self.refreshed += sum(stale_answers.created(answer) >= began for answer in fresh.values())
        self.versions_differ |= any(
            stale_answers.superseded(*pair) for pair in ((before, after), (after, before))
        )


def _rejection(results: Sequence[Result]) -> UserError | None:
    rejections = [result.rejection if isinstance(result, NoAnswer) else None for result in results]
    return rejections[0] if all(rejections) else None


def _only_jobs(entries: Iterable[Job | NoAnswer]) -> list[Job]:
    return [entry for entry in entries if isinstance(entry, Job)]
