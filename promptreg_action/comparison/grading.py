"""Grades both sides' answers, by the cases as they are now or by the checks that both revisions share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.grader import Grader, storable
from promptreg_action.comparison.judging import judging_for
from promptreg_action.comparison.slots import Outcomes, Result, Slot
from promptreg_action.comparison.stricter_cases import without_new_checks
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.scheduler import Scheduler
from promptreg_action.records import Answer


class Graders(NamedTuple):
    """These are one case's graders. They differ only if the change edited the case or a check function."""

    candidate: Grader
    baseline: Grader  # the candidate's, with any rename undone
    old: Grader  # the checks and functions as they were
    edited: Grader  # the old checks as the change edited them, without those that it added


class Grading:
    """This grades a comparison's answers by their checks and by the judge."""

    def __init__(
        self, comparison: Comparison, scheduler: Scheduler, run: Callable[[list[Job]], list[Result]]
    ) -> None:
        """`run` gets the results of the user's functions, and the judge's replies."""
        self.judging = judging_for(comparison, run)
        self._comparison, self._scheduler, self._run = comparison, scheduler, run
        self._alike: dict[str, bool] = {}
        self._graders: dict[int, Graders] = {}

    @cached_property
    def _old_functions(self) -> dict[str, Responder]:
        baseline = self._comparison.baseline
        cases = (task.earlier for task in baseline.tasks if task.earlier) if baseline else ()
        return {
            name: baseline.variant.function(name) for case in cases for name in case.functions if baseline
        }

    def _function(self, name: str, *, as_it_was: bool = False) -> Responder:
        reference, old = self._comparison.reference, self._old_functions.get(name)
        if old and name not in reference.function_names:
            return old
        new = reference.function(name)
        if old and as_it_was and name not in self._alike:
            self._alike[name] = self._scheduler.files.are_alike(old, new)
        return old if old and as_it_was and not self._alike[name] else new

    def graders(self, index: int) -> Graders:
        if index not in self._graders:
            self._graders[index] = self._new_graders(index)
        return self._graders[index]

    def _new_graders(self, index: int) -> Graders:
        comparison, case = self._comparison, self._comparison.cases[index]
        functions = {name: self._function(name) for name in case.functions}
        tools = comparison.candidate.variant.tools
        new = Grader(case, functions, comparison.policy.strict_json, comparison.redactor, tools)
        if comparison.baseline is None:
            return Graders(new, new, new, new)
        task = comparison.baseline.tasks[index]
        own = new._replace(case=task.case, tools=comparison.baseline.variant.tools)
        own = new if own == new else own
        old, edited = own, new
        if task.earlier and (task.earlier.checks, task.earlier.settings) != (case.checks, case.settings):
            old = own._replace(
                case=replace(
                    task.case,
                    checks=task.earlier.checks,
                    settings=task.earlier.settings,
                    must_pass=task.earlier.must_pass,
                )
            )
            edited = new._replace(case=replace(case, checks=without_new_checks(case.checks, old.case.checks)))
        if old.case.functions:
            old = old._replace(
                functions={name: self._function(name, as_it_was=True) for name in old.case.functions}
            )
        if new.strict_json and not comparison.was_strict_json:
            old, edited = old._replace(strict_json=False), edited._replace(strict_json=False)
        return Graders(new, own, old, edited)

    def checks_changed(self) -> bool:
        each = map(self.graders, range(len(self._comparison.cases)))
        return any(graders.old != graders.baseline for graders in each)

    def may_be_weakened(self, index: int) -> bool:
        """Say whether the change edited code, a criterion, or the checks of a case that must pass."""
        _, _, old, edited = self.graders(index)
        if old.case.must_pass and (old.case.checks, old.case.settings) != (
            edited.case.checks,
            edited.case.settings,
        ):
            return True
        has_other_code = bool(old.functions) and old.functions != edited.functions
        return has_other_code or any(c.is_opaque and c not in edited.case.checks for c in old.case.checks)

    def outcomes(self, answers: Mapping[Slot, tuple[Result, Result]], *, shared_checks: bool) -> Outcomes:
        pairs = self._pairs(answers, shared_checks=shared_checks)
        return self.judging.with_second_opinions(pairs) if self._comparison.is_judged else pairs

    def _pairs(self, answers: Mapping[Slot, tuple[Result, Result]], *, shared_checks: bool) -> Outcomes:
        before, after = ({slot: pair[side] for slot, pair in answers.items()} for side in (0, 1))
        if shared_checks:
            by_old, by_edited = self.both_sides(answers, "old"), self.both_sides(answers, "edited")
            grades = [by_old[0], by_edited[0], by_old[1], by_edited[1]]
            return {
                s: _on_shared_checks(self.may_be_weakened(s[0]), *(g[s] for g in grades)) for s in answers
            }
        new, own = self.grade(after, "candidate"), self.grade(before, "baseline")
        if self._old_functions:  # running a function shows which further files it reads
            self._alike.clear()
            self._graders.clear()
        graders = {s[0]: self.graders(s[0]) for s in answers if own[s].status != "pass"}
        edited = [
            s for s in answers if own[s].status != "pass" and graders[s[0]].old != graders[s[0]].baseline
        ]
        old_before, old_after = self.both_sides({slot: answers[slot] for slot in edited}, "old")
        for slot in edited:
            # The sides cannot share a check that only one can pass, or a function that cannot read both.
            are_exclusive = new[slot].status == old_before[slot].status == "pass" != old_after[slot].status
            if are_exclusive or (own[slot].error and self.may_be_weakened(slot[0])):
                own[slot] = old_before[slot]
        return {slot: (own[slot], new[slot]) for slot in answers}

    def passes(self, answers: Mapping[Slot, Result], *, shared_checks: bool) -> dict[Slot, bool]:
        """Grade a version between the two sides, which may answer in the manner of either."""
        kinds = ("old", "edited") if shared_checks else ("baseline", "candidate")
        old, new = (self.grade(answers, kind) for kind in kinds)
        weakened = {slot for slot in answers if shared_checks and self.may_be_weakened(slot[0])}
        return {
            s: old[s].status == "pass" or (new[s].status == "pass" and s not in weakened) for s in answers
        }

    def both_sides(
        self, answers: Mapping[Slot, tuple[Result, Result]], kind: str
    ) -> tuple[dict[Slot, Outcome], dict[Slot, Outcome]]:
        before, after = ({slot: pair[side] for slot, pair in answers.items()} for side in (0, 1))
        return self.grade(before, kind, is_baseline=True), self.grade(after, kind)

    def grade(
        self, answers: Mapping[Slot, Result], kind: str, *, is_baseline: bool = False
    ) -> dict[Slot, Outcome]:
        """`kind` is a field of `Graders`. `is_baseline` says whose answers they are, if the kind does not."""
        graders = {index: self.graders(index) for index in {index for index, _ in answers}}
        redacted = [
            (grader, answer.raw, slot[1], answer.outcomes)
            for slot, answer in answers.items()
            if isinstance(answer, Answer) and answer.raw
            for grader in graders[slot[0]]
            if grader.checks_hash() not in answer.outcomes
        ]
        if redacted:
            for (grader, *_, stored), outcome in zip(
                redacted, self._all([r[:3] for r in redacted]), strict=True
            ):
                stored[grader.checks_hash()] = storable(outcome)
            self._scheduler.cache.store_outcomes()
        items = [
            (getattr(graders[index], kind), answer, sample) for (index, sample), answer in answers.items()
        ]
        outcomes = self._all(items)
        if self._comparison.is_judged:
            cases = (grader.case for grader, _, _ in items)
            outcomes = self.judging.graded(
                list(zip(answers, cases, outcomes, strict=True)),
                is_baseline=is_baseline or kind == "baseline",
            )
        return dict(zip(answers, map(Outcome.unless_in_doubt, outcomes), strict=True))

    def _all(self, items: Sequence[tuple[Grader, Result, int]]) -> list[Outcome]:
        """Run the jobs that the checks need, and grade again, until none needs any more."""
        results: dict[tuple[Responder, str], Result] = {}
        found = [grader.outcome(answer, sample, results) for grader, answer, sample in items]
        while jobs := {n: job for n, job in enumerate(found) if isinstance(job, Job)}:
            names = (job.identity for job in jobs.values())
            results |= zip(names, self._run(list(jobs.values())), strict=True)
            for n in jobs:
                found[n] = items[n][0].outcome(*items[n][1:], results)
        return [outcome for outcome in found if isinstance(outcome, Outcome)]


def _on_shared_checks(
    may_be_weakened: bool, before_old: Outcome, before_new: Outcome, after_old: Outcome, after_new: Outcome
) -> tuple[Outcome, Outcome]:
    """An edited check is honoured: an answer passes by the old version or by the new.

    The exception is a changed function or criterion that still accepts the baseline's answer. It can only
    have become more lenient here, so the old one decides.
    """
    if before_old.error and before_old.answer:  # the old function is broken, and the change may be its fix
        return before_new, after_new
    if may_be_weakened and before_new.status == "pass":
        return before_old, after_old

    def better(*outcomes: Outcome) -> Outcome:
        return min(outcomes, key=lambda outcome: ("pass", "fail", "error").index(outcome.status))

    return better(before_old, before_new), better(after_old, after_new)
