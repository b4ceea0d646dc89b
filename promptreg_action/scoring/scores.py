"""Scores a group of cases, which is a category or the whole suite, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from promptreg_action.scoring.trials import Terms, Trial

# Whether a rule is broken. "maybe": it depends on answers that are missing.
Breach = Literal["yes", "maybe", "no"]
_POSSIBLE_PASSES = {"pass": (1, 1), "fail": (0, 0), "error": (0, 1), None: (0, 0)}


@dataclass(frozen=True)
class Score:
    name: str
    critical: bool
    trials: Sequence[Trial]
    counted: Sequence[Trial]  # all but the known failures; only these can break a rule
    threshold: Fraction
    floor: Fraction | None
    regressed: Breach
    below_floor: Breach

    @property
    def total(self) -> int:
        return len(self.trials)

    @property
    def baseline(self) -> int | None:
        return sum(trial.before == "pass" for trial in self.trials) if self.trials[0].baseline else None

    @property
    def candidate(self) -> int:
        return sum(trial.after == "pass" for trial in self.trials)

    @property
    def fixed(self) -> int:
        return sum(trial.fixed for trial in self.trials)

    @property
    def broken(self) -> int:
        return sum(trial.broke for trial in self.trials)

    @property
    def unanswered(self) -> int:
        return sum(not trial.compared for trial in self.trials)

    @property
    def change(self) -> Fraction:
        """Over the cases that both sides answered, so that an error is never a loss."""
        return Fraction(self.fixed - self.broken, self.total)

    @property
    def unmeasured(self) -> bool:
        return bool(self.counted) and not any(trial.compared for trial in self.counted)

    @property
    def blocks(self) -> bool:
        return self.below_floor == "yes" or (self.critical and self.regressed == "yes")

    @property
    def might_block(self) -> bool:
        return self.below_floor == "maybe" or (
            self.critical and (self.regressed == "maybe" or self.unmeasured)
        )

    @property
    def status(self) -> str:
        if not self.counted:
            return "known_failure"
        if self.regressed == "yes":
            return "regressed"
        if self.below_floor == "yes":
            return "below_floor"
        if "maybe" in (self.regressed, self.below_floor) or self.unmeasured:
            return "undecided"
        if self.baseline is None:
            return "new"
        return "improved" if self.change > 0 else "dropped" if self.change < 0 else "unchanged"


def score(name: str, trials: Sequence[Trial], terms: Terms, *, critical: bool) -> Score:
    counted = [trial for trial in trials if not terms.is_known_failure(trial.case)]
    threshold, floor = terms.thresholds.get(name, terms.threshold), terms.floors.get(name)
    least_lost, most_lost = _loss_range(counted)
    allowed = threshold * len(counted)
    below_floor: Breach = "no"
    if floor is not None:
        fewest, most = (sum(_POSSIBLE_PASSES[trial.after][end] for trial in counted) for end in (0, 1))
        needed = floor * len(counted)
        is_new = not trials[0].baseline
        below_floor = _breach(
            surely=most < needed and (is_new or least_lost > 0),
            possibly=fewest < needed and (is_new or most_lost > 0),
        )
    regressed = _breach(surely=least_lost > allowed, possibly=most_lost > allowed)
    return Score(name, critical, trials, counted, threshold, floor, regressed, below_floor)


def _loss_range(trials: Sequence[Trial]) -> tuple[int, int]:
    """The net number of cases lost, if the missing answers went best and if they went worst."""
    least = most = 0
    for trial in trials:
        if trial.baseline and (trial.compared or not trial.tied):
            before, after = _POSSIBLE_PASSES[trial.before], _POSSIBLE_PASSES[trial.after]
            least += before[0] - after[1]
            most += before[1] - after[0]
    return least, most


def _breach(*, surely: bool, possibly: bool) -> Breach:
    return "yes" if surely else "maybe" if possibly else "no"
