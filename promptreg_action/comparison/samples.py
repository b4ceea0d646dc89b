"""The episodes that both sides have given so far. Taking more returns a new `Samples`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from promptreg_action.comparison import stale_answers
from promptreg_action.comparison.bases import CHECKS, Basis, costliest_basis
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.plan import Plan, Runs
from promptreg_action.comparison.slots import Outcomes, Result, Slot
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import Budget
from promptreg_action.engine.traces.format import INPUTS, replayable
from promptreg_action.errors import UserError
from promptreg_action.records import NoAnswer, OutOfCredit
from promptreg_action.subjects.base import Episode, Needs, Played, Review, Run, answer_of, needs_of, run_all

_Side = dict[Slot, Played]


@dataclass(frozen=True)
class Samples:
    """This holds the episodes of both sides by case and sample number. It is never changed."""

    plan: Plan
    episodes: Mapping[Slot, tuple[Played, Played]] = field(default_factory=dict)  # the baseline's comes first
    first: Outcomes = field(default_factory=dict)  # of the first samples, by the checks
    # A side that has refused to answer is left with its cached answers.
    baseline_refusal: UserError | None = None
    candidate_refusal: UserError | None = None
    refreshed: int = 0  # answers from an earlier version of the model
    versions_differ: bool = False
    verification: Review = Review()  # noqa: RUF009 (a tuple)

    @property
    def comparison(self) -> Comparison:
        return self.plan.comparison

    @property
    def baseline_error(self) -> UserError | None:
        return self.comparison.baseline_error or self.baseline_refusal

    @property
    def baseline_is_retired(self) -> bool:
        """Say whether it is the baseline itself that does not run, and not the account or the service."""
        if self.baseline_error is None or isinstance(self.baseline_error, OutOfCredit):
            return False
        return bool(self.comparison.baseline_error) or not self._has_one_model()

    def _has_one_model(self) -> bool:
        first, *others = (variant.answerer.model_address() for variant in self.comparison.variants)
        return others == [first] if first else self.comparison.sides_are_alike(self.plan.scheduler.files)

    def with_first(self, indexes: Sequence[int] = ()) -> Samples:
        """Take the first samples anew. Raises UserError if the candidate or the judge answers nothing."""
        samples = replace(self, episodes={}).with_frozen_inputs(indexes)
        samples = samples.with_more(slots := samples.plan.first_slots(indexes))
        plan, first = samples.plan, samples.outcomes(slots)
        # A request that is rejected is an error for its case. If all are, the settings are wrong.
        before, after = (
            None if indexes else _rejection([pair[side] for pair in samples.episodes.values()])
            for side in (0, 1)
        )
        if error := samples.candidate_refusal or after:
            raise error
        if (basis := costliest_basis(self.comparison)) is not CHECKS:  # a judge's refusal must show now
            samples.outcomes(slots, basis)
        if error := plan.check_jobs.judge_refusal:
            raise self.comparison.judges_error(error)
        return replace(samples, first=first, baseline_refusal=samples.baseline_refusal or before)

    def with_frozen_inputs(self, indexes: Sequence[int] = (), *, from_cache: bool = False) -> Samples:
        """Inputs are frozen only if both sides run the same code on the same files. That hides no change."""
        comparison, record = self.comparison, self.plan.scheduler.files
        samples = replace(self, plan=replace(self.plan, frozen={})) if self.plan.frozen else self
        can_freeze = comparison.suite.settings.freeze and comparison.candidate.variant.subject.replays_steps
        if not (can_freeze and comparison.sides_are_alike(record)):
            return samples
        runs, _ = samples.plan.runs((index, 0) for index in indexes or range(len(comparison.cases)))
        if from_cache:
            played = samples._stored(runs, Budget())
        else:
            samples, played, _ = samples.after_running(runs, {}, "baseline")
        if not comparison.sides_are_alike(record):  # running has shown further files
            return samples
        frozen = {
            slot[0]: replayable(each.steps, INPUTS)
            for slot, each in played.items()
            if isinstance(each, Episode)
        }
        return replace(samples, plan=replace(samples.plan, frozen=frozen))

    def with_more(self, slots: Sequence[Slot]) -> Samples:
        if not (new := [slot for slot in slots if slot not in self.episodes]):
            return self
        samples, before, after = self.after_running(
            *self.plan.runs(new), "resampling" if self.episodes else "answers"
        )
        samples, before, after = samples._on_one_version(before, after)
        samples = replace(samples, episodes={**self.episodes, **{s: (before[s], after[s]) for s in new}})
        return samples.from_one_time([slot for slot in new if slot[1] >= self.comparison.repeat])

    def from_one_time(self, slots: Sequence[Slot]) -> Samples:
        """Take samples anew where the baseline's is from an earlier run than the candidate's.

        The vendor may have changed the model in between, whether or not its version shows that.
        """
        if not self._compares_times:
            return self
        start_of_run = self.plan.scheduler.start_of_run
        if not (stale := [s for s in slots if stale_answers.is_older(*self.episodes[s], start_of_run)]):
            return self
        # Both sides, so that they go on sharing any call that is the same for both.
        old, new = map(self.plan.afresh, self.plan.runs(stale))
        samples, before, after = self.after_running(old, new, "resampling")
        return replace(samples, episodes={**self.episodes, **{s: (before[s], after[s]) for s in stale}})

    @property
    def _compares_times(self) -> bool:
        comparison = self.comparison
        can_run = comparison.baseline and not (self.baseline_error or self.plan.scheduler.offline)
        return bool(can_run) and comparison.policy.confirm and not comparison.is_deterministic

    def answers(self, slots: Iterable[Slot]) -> dict[Slot, tuple[Result, Result]]:
        return {
            slot: (answer_of(self.episodes[slot][0]), answer_of(self.episodes[slot][1])) for slot in slots
        }

    def outcomes(self, slots: Sequence[Slot], basis: Basis = CHECKS) -> Outcomes:
        """Grade samples that have been taken."""
        return basis.outcomes(self.plan.grading, self.plan.preferences, self.answers(slots))

    def passes(self, answers: Mapping[Slot, Result], basis: Basis) -> dict[Slot, bool]:
        """Grade the answers of a version that lies between the two sides."""
        return basis.passes(self.plan.grading, self.plan.preferences, answers, self.first)

    def runnable(self, before: Runs, after: Runs) -> list[Run]:
        """The candidate's runs come first: if it refuses them, the baseline's are not made."""
        runs = (*after.values(), *(() if self.baseline_error else before.values()))
        return [run for run in runs if isinstance(run, Run)]

    def needs(self, slots: Iterable[Slot]) -> Needs:
        (before, after), models = self.plan.runs(slots), self.plan.models()
        later = {slot: run for slot, run in after.items() if slot[1] >= self.comparison.repeat}
        if later and self._compares_times and needs_of(self.runnable({}, later), models).missing:
            before |= self.plan.afresh({slot: before[slot] for slot in later})
        return needs_of(self.runnable(before, after), models)

    def cached_answers(self, slots: Sequence[Slot]) -> dict[Slot, tuple[Result, Result]]:
        before, after = (self._stored(runs, Budget()) for runs in self.plan.runs(slots))
        return {slot: (answer_of(before[slot]), answer_of(after[slot])) for slot in slots}

    def after_running(self, before: Runs, after: Runs, purpose: str) -> tuple[Samples, _Side, _Side]:
        """Make the runs. Returns these samples with any new refusal, and each side's episodes."""
        runs = [] if self.candidate_refusal else self.runnable(before, after)
        models = replace(self.plan.models(purpose), essential=self.comparison.candidate.variant.answerer)
        played = dict(zip((run.job.identity for run in runs), run_all(runs, models), strict=True))
        sides = []
        for own, error in (
            (after, self.candidate_refusal),
            (before, self.baseline_error or self.candidate_refusal),
        ):
            made = (
                {}
                if error
                else {s: played[run.job.identity] for s, run in own.items() if isinstance(run, Run)}
            )
            refusal = next((r.refusal for r in made.values() if isinstance(r, NoAnswer) and r.refusal), None)
            rest = {
                s: run
                for s, run in own.items()
                if s not in made or (refusal and isinstance(made[s], NoAnswer))
            }
            sides.append((made | self._stored(rest, self.plan.budget, error or refusal), refusal))
        (new, candidate_refusal), (old, baseline_refusal) = sides
        samples = replace(
            self,
            candidate_refusal=self.candidate_refusal or candidate_refusal,
            baseline_refusal=self.baseline_refusal or baseline_refusal,
        )
        return samples, old, new

    def _stored(self, runs: Runs, budget: Budget, error: UserError | None = None) -> _Side:
        """After an error, episodes of any age count, since no newer ones can be had."""
        models = Models(self.plan.scheduler, budget)

        def look_up(run: Run) -> Played:
            return run.subject.stored(replace(run.job, oldest=0) if error else run.job, models) or NoAnswer(
                str(error)
            )

        return {slot: look_up(run) if isinstance(run, Run) else run for slot, run in runs.items()}

    def _on_one_version(self, before: _Side, after: _Side) -> tuple[Samples, _Side, _Side]:
        """A name such as `latest` may have moved on since one side's answers were cached."""
        if self.baseline_error or not (stale_answers.mix_versions(before, after) and self._has_one_model()):
            return self, before, after
        samples, plan, began = self, self.plan, self.plan.scheduler.began
        for _ in range(2):  # the fresh answers may show that the other side's are out of date too
            stale = (
                stale_answers.superseded(before, after, began),
                stale_answers.superseded(after, before, began),
            )
            runs = (plan.afresh(plan.runs(slots)[side]) for side, slots in enumerate(stale))
            samples, old, new = samples.after_running(next(runs), next(runs), "on the current version")
            before, after = before | old, after | new
            fresh = sum(
                stale_answers.created(answer_of(each)) >= began for each in (*old.values(), *new.values())
            )
            samples = replace(samples, refreshed=samples.refreshed + fresh)
        differ = any(stale_answers.superseded(*pair) for pair in ((before, after), (after, before)))
        return replace(samples, versions_differ=samples.versions_differ or differ), before, after


def _rejection(played: Sequence[Played]) -> UserError | None:
    rejections = [each.rejection if isinstance(each, NoAnswer) else None for each in played]
    return rejections[0] if all(rejections) else None
