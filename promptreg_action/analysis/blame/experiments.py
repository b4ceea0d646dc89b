"""Runs in-between versions on broken cases, within a budget."""

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import cycle, islice

from promptreg_action.analysis.blame.pieces import Piece
from promptreg_action.analysis.blame.versions import Versions
from promptreg_action.checks.cases import Case
from promptreg_action.comparison.bases import Basis
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.sides import Side
from promptreg_action.comparison.slots import Slot
from promptreg_action.comparison.trials import Attempt, try_variants
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.errors import UserError
from promptreg_action.records import Answer
from promptreg_action.subjects.variants import Variant

PANEL_SIZE = 3


class Experiments:
    """This runs versions that lie between the two sides, and counts their calls against blame's budget."""

    def __init__(self, samples: Samples, baseline: Side, calls: int, basis: Basis) -> None:
        self.samples, self.comparison, self.baseline = samples, samples.comparison, baseline
        self.versions = Versions(
            baseline.variant, self.comparison.candidate.variant, samples.plan.scheduler.files
        )
        self.is_noisy = not self.comparison.is_deterministic
        self._calls_left, self._basis = calls, basis

    def _case(self, index: int) -> Case:
        """Give the case with both sides' variables, in case the change renamed one."""
        old, new = self.baseline.tasks[index].case, self.comparison.cases[index]
        return replace(new, vars={**old.vars, **new.vars})

    def variant(self, undone: Set[Piece], cases: Sequence[int]) -> Variant | None:
        try:
            variant, tasks = Side.of(self.versions.variant(undone), list(map(self._case, cases)))
        except UserError:
            return None
        return None if any(task.error for task in tasks) else variant

    def passes(self, variant: Variant, slots: Sequence[Slot], *, budgeted: bool = True) -> list[bool] | None:
        """Say whether each case and sample passes. Returns None if the version does not run."""
        samples, budget = self.samples, self.samples.plan.budget
        if budgeted and self._calls_left < len(slots):
            raise Stopped("its budget of calls")
        # Cached answers are charged too, so that running again goes the same way and costs nothing.
        before, attempts = budget.answers, [Attempt(variant, self._case(slot[0]), slot) for slot in slots]
        try:
            answers = try_variants(samples.plan, attempts, "finding the cause")
        finally:
            self._calls_left -= budgeted * (budget.answers - before)
        is_answered = all(isinstance(answer, Answer) for answer in answers)
        passed = is_answered and samples.passes(dict(zip(slots, answers, strict=True)), self._basis)
        if budget.capped:
            raise Stopped("max_calls")
        if not passed:
            return None
        return [passed[slot] for slot in slots]


class Panel:
    """A panel is a few broken cases that vote on each version. The best of three answers decides."""

    def __init__(self, experiments: Experiments, cases: Sequence[int], attempt: int = 0) -> None:
        self.is_noisy = experiments.is_noisy
        self.cases = cases[:PANEL_SIZE]
        self._experiments = experiments
        # Far from the gate's own sample numbers, which were selected for failing.
        self._first_sample = 1000 * (attempt + 1)
        self._rounds: Counter[frozenset[Piece]] = Counter()

    def loads(self, undone: Set[Piece]) -> bool:
        return self._experiments.variant(undone, self.cases) is not None

    def fixes(self, undone: Set[Piece], *, afresh: bool = False) -> bool | None:
        variant = self._experiments.variant(undone, self.cases)
        self._rounds[frozenset(undone)] += afresh
        first = self._first_sample + PANEL_SIZE * self._rounds[frozenset(undone)]
        slots = [(index, first + turn) for turn, index in enumerate(islice(cycle(self.cases), PANEL_SIZE))]
        votes = variant and self._experiments.passes(variant, slots[:2])
        if variant and votes and votes[0] != votes[1]:
            votes = self._experiments.passes(variant, slots[2:])
        return votes[0] if votes else None
