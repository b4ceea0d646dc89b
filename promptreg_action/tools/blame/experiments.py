"""Runs in-between versions on broken cases, within a budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from contextlib import closing
from dataclasses import replace
from itertools import cycle, islice

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.plans import Plan
from promptreg_action.comparison.questions import ready
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.collect import Collector
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.errors import UserError
from promptreg_action.records import Answer
from promptreg_action.tools.blame.pieces import Piece
from promptreg_action.tools.blame.versions import Versions

PANEL_SIZE = 3


class Experiments:
    def __init__(self, plan: Plan, versions: Versions, collector: Collector, budget: int) -> None:
        self.plan, self.versions, self.collector = plan, versions, collector
        self.is_noisy = not plan.is_deterministic
        self.budget = budget

    def _case(self, index: int) -> Case:
        """With both sides' variables, in case the change renamed one."""
        old, new = self.plan.baseline_tasks[index].form, self.plan.candidate_tasks[index].form
        return replace(new, vars={**old.vars, **new.vars})

    def side(self, undone: Set[Piece], cases: Sequence[int]) -> Side | None:
        try:
            side = self.versions.side(undone)
            with closing(side.builders):
                for index in cases:
                    side.question(self._case(index))
        except UserError:
            return None
        return side

    def passes(
        self, side: Side, slots: Sequence[tuple[int, int]], *, budgeted: bool = True
    ) -> list[bool] | None:
        """For each case and sample number. None if the version does not run."""
        plan, calls = self.plan, self.plan.calls
        if budgeted and self.budget < len(slots):
            raise Stopped("its budget of calls")
        # Cached answers are charged too, so that running again goes the same way and costs nothing.
        before = calls.live + calls.cached
        questions = [ready(plan, side.question(self._case(slot[0])), slot) for slot in slots]
        try:
            title = f"{plan.suite.name}: finding the cause"
            answers = self.collector.collect(
                side.responder, questions, calls, title, plan.oldest_usable(side)
            )
        except UserError:
            return None
        finally:
            self.budget -= budgeted * (calls.live + calls.cached - before)
            side.builders.close()
            if side.host is None:
                side.provider.close()
        if calls.capped:
            raise Stopped("max_calls")
        if not all(isinstance(answer, Answer) for answer in answers):
            return None
        # By either side's expectations: undoing the rename of a label is no fault.
        return [
            any(plan.grade(index, answer, by_baseline=old).status == "pass" for old in (False, True))
            for (index, _), answer in zip(slots, answers, strict=True)
        ]


class Panel:
    """A few broken cases that vote on each version: the best of three answers."""

    def __init__(self, experiments: Experiments, cases: Sequence[int], attempt: int = 0) -> None:
        self.is_noisy = experiments.is_noisy
        self.cases = cases[:PANEL_SIZE]
        self._experiments = experiments
        # Far from the gate's own sample numbers, which were selected for failing.
        self._first_sample = 1000 * (attempt + 1)
        self._rounds: Counter[frozenset[Piece]] = Counter()

    def loads(self, undone: Set[Piece]) -> bool:
        return self._experiments.side(undone, self.cases) is not None

    def fixes(self, undone: Set[Piece], *, afresh: bool = False) -> bool | None:
        side = self._experiments.side(undone, self.cases)
        self._rounds[frozenset(undone)] += afresh
        first = self._first_sample + PANEL_SIZE * self._rounds[frozenset(undone)]
        slots = [(index, first + turn) for turn, index in enumerate(islice(cycle(self.cases), PANEL_SIZE))]
        votes = side and self._experiments.passes(side, slots[:2])
        if side and votes and votes[0] != votes[1]:
            votes = self._experiments.passes(side, slots[2:])
        return votes[0] if votes else None
