"""Finds the instructions whose removal makes a case fail, in few trials. docs/coverage.md describes it.

Instructions and cases are numbers here. Nothing in this file knows about prompts or models.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from promptreg_action.engine.dispatch import Stopped

REPEATS = 4  # of a failure, and of its control; twice as many if they do not all agree
CASES_AT_ONCE = 8
_NOTHING: frozenset[int] = frozenset()


class Trial(NamedTuple):
    """A trial runs one case with some instructions removed."""

    removed: frozenset[int]
    case: int
    control: int = 0  # the number of a harmless edit that is made too; 0 for none


class Result(NamedTuple):
    """A result says whether an instruction is tested, and by which case."""

    status: Literal["tested", "untested", "unknown"]
    case: int | None = None  # that fails without it, or without it and its partner
    partner: int | None = None  # says the same, so that neither is missed alone


class Search:
    """The search removes instructions in groups, and narrows down the groups that make a case fail."""

    def __init__(
        self, run: Callable[[Sequence[Trial]], Sequence[bool | None]], cases_of: Mapping[int, Sequence[int]]
    ) -> None:
        """`run` says whether each trial passes, or None if it has no answer. It may raise Stopped.

        `cases_of` gives for each instruction the passing cases that could depend on it, the likeliest first.
        """
        self._run, self.cases_of = run, cases_of
        self._ranks = {each: {case: n for n, case in enumerate(own)} for each, own in cases_of.items()}
        self._known: dict[Trial, bool | None] = {}
        self._in_doubt: set[int] = set()
        self._unstable: set[int] = set()
        self.results = {each: Result("unknown" if own else "untested") for each, own in cases_of.items()}
        self.stopped_by: str | None = None

    def complete(self) -> "Search":
        try:
            tried = [each for each, cases in self.cases_of.items() if cases]
            left = [each for each in tried if not self._is_tested_by(each, self.cases_of[each][0])]
            # Neighbours go into different groups: a rule and its exception can hide each other.
            groups = [left[::2], left[1::2]]
            while groups:
                if deferred := self._clear(groups.pop(0)):
                    groups += deferred[::2], deferred[1::2]
            self._find_redundant([each for each in left if self.results[each].status == "untested"])
        except Stopped as stop:
            self.stopped_by = str(stop)
        return self

    def _outcomes(self, trials: Sequence[Trial]) -> list[bool | None]:
        if new := [trial for trial in trials if trial not in self._known]:
            self._known.update(zip(new, self._run(new), strict=True))
        return [self._known[trial] for trial in trials]

    def _passes(self, removed: frozenset[int], case: int, first: int, last: int) -> int:
        return self._outcomes([Trial(removed, case, n) for n in range(first, last + 1)]).count(True)

    def _fails(self, removed: Sequence[int], case: int) -> bool:
        """Say whether the case fails twice without these, so that a flaky case seldom misleads."""
        return bool(removed) and not any(self._passes(frozenset(removed), case, n, n) for n in (0, 1))

    def _is_confirmed(self, removed: frozenset[int], case: int) -> bool:
        """Say whether the case keeps failing without these, and passing under the same harmless edits."""
        if not self._fails(list(removed), case):
            return False
        if self._known[Trial(removed, case)] is None:
            self._in_doubt |= removed
            return False
        for repeats in (REPEATS, 2 * REPEATS):
            if (passes := self._passes(removed, case, 1, repeats)) > 1:
                return False
            failures = self._outcomes([Trial(removed, case, n) for n in range(1, repeats + 1)]).count(False)
            controls = self._passes(_NOTHING, case, 1, repeats)
            if controls <= repeats // 4:
                self._unstable.add(case)
                return False
            if min(failures, controls) == REPEATS == repeats or failures + controls >= 3.5 * REPEATS:
                return True
        if controls - passes > REPEATS // 2:
            self._in_doubt |= removed
        return False

    def _is_tested_by(self, instruction: int, case: int) -> bool:
        if is_tested := self._is_confirmed(frozenset([instruction]), case):
            self.results[instruction] = Result("tested", case)
        return is_tested

    def _sent_to(self, group: Sequence[int], case: int) -> list[int]:
        """List the group's instructions that the case is sent, those that it likeliest needs first."""
        return sorted(
            (each for each in group if case in self._ranks[each]), key=lambda e: self._ranks[e][case]
        )

    def _clear(self, group: list[int]) -> list[int]:
        """Run every case without the whole group, and put back each instruction that one turns out to need.

        Returns those that were put back although they were not needed alone.
        """
        turns = chain(*zip_longest(*(self.cases_of[each] for each in group)))
        cases, deferred = [case for case in dict.fromkeys(turns) if case is not None], []
        for start in range(0, len(cases), CASES_AT_ONCE):
            some = (case for case in cases[start : start + CASES_AT_ONCE] if case not in self._unstable)
            trials = [Trial(frozenset(own), case) for case in some if (own := self._sent_to(group, case))]
            failing = [t.case for t, passed in zip(trials, self._outcomes(trials), strict=True) if not passed]
            for case in failing:
                while self._fails(own := self._sent_to(group, case), case):
                    found = own[self._tipping_point(own, case)]
                    if not self._is_tested_by(found, case):
                        if len(own) == 1 or not self._is_stable(case):
                            break
                        deferred.append(found)
                    group.remove(found)
        self.results |= {each: Result("unknown" if each in self._in_doubt else "untested") for each in group}
        return deferred

    def _is_stable(self, case: int) -> bool:
        return self._passes(_NOTHING, case, 1, REPEATS) == REPEATS

    def _tipping_point(self, group: Sequence[int], case: int, also: Sequence[int] = ()) -> int:
        """Say where the case starts to fail, as more and more of the group is removed."""
        passing, failing = 0, len(group)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            is_failing = self._fails([*group[:middle], *also], case)
            passing, failing = (passing, middle) if is_failing else (middle, failing)
        return failing - 1

    def _find_redundant(self, group: list[int]) -> None:
        """Look for two instructions of which a case needs one, but neither in particular."""
        for case in dict.fromkeys(self.cases_of[each][0] for each in group):
            own = self._sent_to(group, case)
            if len(own) < 2 or case in self._unstable or not self._fails(own, case):
                continue
            if last := self._tipping_point(own, case):
                first, second = own[self._tipping_point(own[:last], case, [own[last]])], own[last]
                if self._is_confirmed(frozenset((first, second)), case):
                    self.results[first] = Result("untested", case, second)
                    self.results[second] = Result("untested", case, first)
                    group = [each for each in group if each not in (first, second)]
