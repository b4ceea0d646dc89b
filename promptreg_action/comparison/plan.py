"""A plan says how a comparison's cases become runs, and how their answers are graded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.check_jobs import CheckJobs
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.grading import Grading
from promptreg_action.comparison.preferences import Preferences
from promptreg_action.comparison.slots import Slot
from promptreg_action.engine.jobs import Job
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.records import NoAnswer, Step
from promptreg_action.subjects.base import Run
from promptreg_action.subjects.variants import Variant

DAY = 86400
SPOT_CHECK_SAMPLE = 999  # a number that neither resampling nor blame uses
Runs = dict[Slot, Run | NoAnswer]  # NoAnswer where the prompt cannot be rendered


@dataclass(frozen=True)
class Plan:
    """A plan joins a comparison to the scheduler and the budget that will run it."""

    comparison: Comparison
    scheduler: Scheduler
    budget: Budget
    distrusts_cache: bool = False  # then nothing from an earlier run is used
    frozen: Mapping[int, tuple[Step, ...]] = field(default_factory=dict)  # the baseline's inputs, by case

    @staticmethod
    def of(comparison: Comparison, scheduler: Scheduler, budget: Budget | None = None) -> Plan:
        return Plan(comparison, scheduler, budget or Budget(comparison.suite.settings.max_calls))

    @cached_property
    def check_jobs(self) -> CheckJobs:
        return CheckJobs(self.scheduler, self.budget, self.comparison.suite.name, self._oldest_for)

    @cached_property
    def grading(self) -> Grading:
        return Grading(self.comparison, self.scheduler, self.check_jobs.run)

    @cached_property
    def preferences(self) -> Preferences:
        return Preferences(self.grading.judging, self.comparison.policy)

    def models(self, purpose: str = "") -> Models:
        return Models(self.scheduler, self.budget, f"{self.comparison.suite.name}: {purpose}")

    def first_slots(self, indexes: Iterable[int] = ()) -> list[Slot]:
        return list(product(indexes or range(len(self.comparison.cases)), range(self.comparison.repeat)))

    def run_of(self, variant: Variant, case: Case, slot: Slot, *, is_frozen: bool = True) -> Run:
        (index, sample), comparison, answerer = slot, self.comparison, variant.answerer
        is_baseline = comparison.baseline and variant is comparison.baseline.variant
        job = Job(
            variant.responder,
            partial(variant.request, case),
            comparison.redactor,
            sample,
            0 if answerer.is_deterministic else self._oldest_usable,
            check_hashes=partial(self._check_hashes, index),
            needs_every_file=answerer.runs_repository_code
            and not is_baseline
            and bool(comparison.files_in_scope),
            scenario=variant.scenario(case, comparison.user),
        )
        if is_frozen and index in self.frozen:
            job = replace(job, frozen=self.frozen[index], unrecorded=comparison.suite.settings.unrecorded)
        return Run(variant.subject, job)

    def runs(self, slots: Iterable[Slot]) -> tuple[Runs, Runs]:
        """Give the baseline's runs and the candidate's."""
        candidate, baseline = self.comparison.candidate, self.comparison.baseline
        before: Runs = {}
        after: Runs = {}
        for slot in slots:
            new, old = candidate.tasks[slot[0]], baseline and baseline.tasks[slot[0]]
            # The baseline's first sample is what the others replay.
            is_first_and_tied = bool(old and old.is_tied) and slot[1] == 0
            run = self.run_of(candidate.variant, new.case, slot, is_frozen=not is_first_and_tied)
            after[slot] = NoAnswer(str(new.error)) if new.error else run
            if not (baseline and old) or old.error:
                before[slot] = NoAnswer(str(old.error if old else self.comparison.baseline_error))
            elif old.is_tied:
                job = replace(run.job, responder=baseline.variant.responder, needs_every_file=False)
                before[slot] = Run(baseline.variant.subject, job)
            else:
                before[slot] = self.run_of(baseline.variant, old.case, slot, is_frozen=slot[1] > 0)
        return before, after

    def afresh(self, runs: Runs) -> Runs:
        return {
            slot: run._replace(job=replace(run.job, oldest=self.scheduler.began))
            if isinstance(run, Run)
            else run
            for slot, run in runs.items()
        }

    @property
    def _oldest_usable(self) -> float:
        age = 0 if self.distrusts_cache else self.comparison.suite.settings.max_age_days * DAY
        return self.scheduler.began - age

    def _oldest_for(self, sample: int) -> float:
        return self.scheduler.began if sample == SPOT_CHECK_SAMPLE else self._oldest_usable

    def _check_hashes(self, index: int) -> set[str]:
        return {grader.checks_hash() for grader in self.grading.graders(index)}
