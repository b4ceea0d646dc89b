"""Gets a plan's answers from both sides, and grades them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.plans import Plan, Task
from promptreg_action.comparison.questions import Slot, freeze, questions
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.collect import Collector
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer, OutOfCredit

Answers = dict[Slot, Answer | NoAnswer]


class Sampler:
    def __init__(self, plan: Plan, collector: Collector) -> None:
        self.plan = plan
        self.collector = collector
        self.baseline = plan.baseline.side if plan.baseline else None
        self.error = plan.baseline.error if plan.baseline else None
        self.refreshed = 0
        self.versions_differ = False
        self._is_resampling = False
        self.candidate_fault: UserError | None = None

    def outcomes(self, slots: Sequence[Slot], purpose: str = "") -> list[tuple[Outcome, Outcome]]:
        """The baseline's and the candidate's for each slot."""
        # The candidate goes first: if its provider refuses, the baseline has cost nothing.
        after = self._candidate_answers(slots, purpose)
        before = self._baseline_answers(slots, purpose)
        if (
            self.error is None
            and self.baseline
            and self.baseline.has_model_of(self.plan.candidate, self.collector.cache)
        ):
            self._refresh_old_versions(before, after)
        grade = self.plan.grade
        return [
            (grade(slot[0], before[slot], by_baseline=True), grade(slot[0], after[slot])) for slot in slots
        ]

    def resample(self, slots: Sequence[Slot]) -> list[tuple[Outcome, Outcome]]:
        """If a provider stops answering now, say for lack of credit, the first samples are still reported."""
        self._is_resampling = True
        return self.outcomes(slots, ", confirming")

    @property
    def baseline_is_retired(self) -> bool:
        """Whether it is the baseline itself that does not run, and not the account or the service."""
        if self.error is None or isinstance(self.error, OutOfCredit):
            return False
        plan = self.plan
        is_unloadable = plan.baseline and plan.baseline.error
        return bool(
            is_unloadable
            or not (self.baseline and self.baseline.has_model_of(plan.candidate, self.collector.cache))
        )

    def can_afford(self, slots: Sequence[Slot]) -> bool:
        """Whether the recording, or the cache and `max_calls`, cover these samples on both sides."""
        plan, cache, offline = self.plan, self.collector.cache, self.collector.offline
        if not offline and plan.calls.most is None:
            return True
        assert self.baseline
        missing = 0
        for side, tasks in ((plan.candidate, plan.candidate_tasks), (self.baseline, plan.baseline_tasks)):
            keys = set(map(side.responder.key, questions(plan, tasks, slots).values()))
            since = 0 if offline else plan.oldest_usable(side)
            missing += sum(not cache.find(side.responder, key, since) for key in keys)
        room = 0 if offline or plan.calls.capped else (plan.calls.most or 0) - plan.calls.live
        return missing <= room

    def freeze(self, indexes: Sequence[int] = ()) -> None:
        self.plan.frozen.clear()
        freeze(self.plan, self.collector.cache, lambda slots: self._baseline_answers(slots, ""), indexes)

    def gather(self, indexes: Sequence[int]) -> int:
        """Gets these cases' first answers into the cache. Gives the number that could not be had."""
        self.freeze(indexes)
        slots = list(product(indexes, range(self.plan.repeat)))
        answers = list(self._candidate_answers(slots, "").values())
        answers += self._baseline_answers(slots, "").values() if self.baseline else ()
        return sum(isinstance(answer, NoAnswer) for answer in answers)

    def first_slots(self) -> list[Slot]:
        return list(product(range(len(self.plan.cases)), range(self.plan.repeat)))

    def _candidate_answers(self, slots: Sequence[Slot], purpose: str, since: float = 0) -> Answers:
        side, tasks = self.plan.candidate, self.plan.candidate_tasks
        if self.candidate_fault is None:
            try:
                return self._ask(side, tasks, slots, f"candidate{purpose}", since)
            except UserError as error:
                if not self._is_resampling:
                    raise
                self.candidate_fault = error
        return self._from_the_cache(side, tasks, slots, self.candidate_fault)

    def _baseline_answers(self, slots: Sequence[Slot], purpose: str, since: float = 0) -> Answers:
        if self.baseline and self.error is None:
            try:
                return self._ask(self.baseline, self.plan.baseline_tasks, slots, f"baseline{purpose}", since)
            except UserError as error:
                self.error = error
        return self._from_the_cache(self.baseline, self.plan.baseline_tasks, slots, self.error)

    def _from_the_cache(
        self, side: Side | None, tasks: Sequence[Task], slots: Sequence[Slot], error: UserError | None
    ) -> Answers:
        """Whatever their age: no newer ones can be had."""
        answers: Answers = dict.fromkeys(slots, NoAnswer(str(error)))
        if side:
            for slot, question in questions(self.plan, tasks, slots).items():
                answers[slot] = (
                    self.collector.cached(side.responder, question, self.plan.calls) or answers[slot]
                )
        return answers

    def _ask(
        self, side: Side, tasks: Sequence[Task], slots: Sequence[Slot], role: str, since: float
    ) -> Answers:
        asked = questions(self.plan, tasks, slots)
        title = f"{self.plan.suite.name}: {role}"
        answers = self.collector.collect(
            side.responder,
            list(asked.values()),
            self.plan.calls,
            title,
            max(since, self.plan.oldest_usable(side)),
        )
        unrendered = {slot: NoAnswer(str(tasks[slot[0]].question)) for slot in slots if slot not in asked}
        return {**unrendered, **dict(zip(asked, answers, strict=True))}

    def _refresh_old_versions(self, before: Answers, after: Answers) -> None:
        """A name such as `latest` may have moved on since one side's answers were cached."""
        if len({*map(_version, before.values()), *map(_version, after.values())}) == 1:
            return
        began = self.collector.began
        sides = (before, after, self._baseline_answers), (after, before, self._candidate_answers)
        # Twice: the fresh answers may show that the other side's are out of date too.
        for own, other, ask in sides * 2:
            stale = [slot for slot in _superseded(own, other) if _created(own[slot]) < began]
            if stale and self.error is None:
                own.update(ask(stale, ", on the current version", began))
                self.refreshed += sum(_created(own[slot]) >= began for slot in stale)
        self.versions_differ |= bool(_superseded(before, after) or _superseded(after, before))


def _created(answer: Answer | NoAnswer) -> float:
    return answer.created if isinstance(answer, Answer) else 0


def _version(answer: Answer | NoAnswer) -> str | None:
    return answer.model_version if isinstance(answer, Answer) else None


def _superseded(own: Answers, other: Answers) -> list[Slot]:
    """Where the other side's answer is later, and this one's version is no longer served."""
    later = [
        s for s in own if _created(other[s]) > _created(own[s]) and _version(own[s]) and _version(other[s])
    ]
    served = {_version(other[slot]) for slot in later}
    return [slot for slot in later if _version(own[slot]) not in served]
