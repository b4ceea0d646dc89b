"""Scores a group of cases, which is a category or the whole suite, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal

from promptreg_action.scoring.confirmation import Evidence
from promptreg_action.scoring.limits import Limits
from promptreg_action.scoring.statistics import sign_p
from promptreg_action.scoring.trials import Amount, Terms, Trial

# Whether a limit is broken. "maybe": it depends on answers that are missing.
# "doubtful": it seems to be, on too little evidence.
Breach = Literal["yes", "maybe", "doubtful", "no"]
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Score:
    name: str
    critical: bool
    trials: Sequence[Trial]
    counted: Sequence[Trial]  # all but the known failures and the disputed; only these can break a rule
    terms: Terms
    limits: Limits
    regressed: Breach
    below_floor: Breach
    evidence: Evidence | None = None

    @property
    def threshold(self) -> Fraction:
        return self.terms.threshold_of(self.name)

    @property
    def floor(self) -> Fraction | None:
        return self.terms.floors.get(self.name)

    @property
    def total(self) -> int:
        return len(self.trials)

    @cached_property
    def baseline(self) -> int | None:
        return sum(trial.before == "pass" for trial in self.trials) if self.trials[0].baseline else None

    @cached_property
    def candidate(self) -> int:
        return sum(trial.after == "pass" for trial in self.trials)

    @cached_property
    def fixed(self) -> int:
        return sum(trial.fixed for trial in self.trials)

    @cached_property
    def broken(self) -> int:
        return sum(trial.broke for trial in self.trials)

    @cached_property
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
    def estimate(self) -> tuple[Amount, Amount] | None:
        """The cases that each side passes, where more than the first sample decided."""
        before = sum(trial.rate_before.least for trial in self.trials)
        after = sum(trial.rate_after.least for trial in self.trials)
        if self.evidence and self.evidence.cases and self.evidence.finding != "incomplete":
            after += self.evidence.passes - sum(trial.rate_after.least for trial in self.counted)
            return after + self.evidence.loss + _net_loss_outside(self), after
        return (before, after) if self.trials[0].first_samples > 1 else None

    @property
    def p_over_cases(self) -> float:
        """Whether there are enough cases to speak for others like them."""
        return _sign_p([trial.loss.least for trial in self.counted if not trial.is_open])

    def _gating(self) -> tuple[Breach, ...]:
        return (self.regressed, self.below_floor) if self.limits.regression_blocks else (self.below_floor,)

    @property
    def blocks(self) -> bool:
        return "yes" in self._gating() or (self.terms.block_on_warning and "doubtful" in self._gating())

    @property
    def might_block(self) -> bool:
        return "maybe" in self._gating() or (self.critical and self.unmeasured)

    @cached_property
    def status(self) -> str:
        if not self.counted:
            return "disputed" if all(trial.case.disputed for trial in self.trials) else "known_failure"
        if self.regressed == "yes":
            return "regressed"
        if self.below_floor == "yes":
            return "below_floor"
        if "maybe" in (self.regressed, self.below_floor) or self.unmeasured:
            return "undecided"
        if "doubtful" in (self.regressed, self.below_floor):
            return "unconfirmed"
        if self.baseline is None:
            return "new"
        if self.evidence and _plainly_blocks(self):
            return "noise"
        return "improved" if self.change > 0 else "dropped" if self.change < 0 else "unchanged"

    def with_evidence(self, evidence: Evidence) -> Score:
        limits, weighed = self.limits.for_estimates(), replace(self, evidence=evidence)
        if evidence.finding == "incomplete":
            regressed: Breach = "maybe" if limits.regression_blocks else self.regressed
            return replace(weighed, regressed=regressed, below_floor="no" if self.floor is None else "maybe")
        breach: Breach = "doubtful" if evidence.finding == "unsettled" else "yes"
        floor_is_open = evidence.finding == "confirmed" and evidence.has_gaps and self.floor is not None
        otherwise: Breach = "maybe" if floor_is_open else "no"
        return replace(
            weighed,
            regressed=breach if limits.regressed(evidence.loss) else "no",
            below_floor=breach if limits.below_floor(evidence.loss, evidence.passes) else otherwise,
        )

    def if_significant(self) -> Score:
        if self.regressed != "yes":
            return self
        best, worst = (_sign_p([trial.loss[end] for trial in self.counted]) for end in (0, 1))
        breach = _breach(surely=best <= SIGNIFICANCE, possibly=worst <= SIGNIFICANCE)
        return replace(self, regressed="doubtful" if breach == "no" else breach)


def score(name: str, trials: Sequence[Trial], terms: Terms, *, critical: bool) -> Score:
    """By the plain rule, on the first samples."""
    counted = [trial for trial in trials if terms.counts(trial.case)]
    floor = terms.floors.get(name)
    limits = Limits(
        allowed=terms.threshold_of(name) * len(counted),
        needed=None if floor is None else floor * len(counted),
        regression_blocks=critical or terms.block_on_warning,
        least_fall=Fraction(0 if trials[0].baseline else -1),  # a new suite need not fall to be too low
    )
    least_lost, most_lost = (sum(trial.loss[end] for trial in counted) for end in (0, 1))
    fewest, most = (sum(trial.rate_after[end] for trial in counted) for end in (0, 1))
    regressed = _breach(surely=limits.regressed(least_lost), possibly=limits.regressed(most_lost))
    too_low = _breach(
        surely=limits.below_floor(least_lost, most), possibly=limits.below_floor(most_lost, fewest)
    )
    return Score(name, critical, trials, counted, terms, limits, regressed, too_low)


def _net_loss_outside(group: Score) -> Amount:
    """In the known failures, which are shown but never asked again."""
    known = set(group.trials) - set(group.counted)
    return sum(trial.loss.least for trial in known if not trial.is_open)


def _plainly_blocks(group: Score) -> bool:
    return score(group.name, group.trials, group.terms, critical=group.critical).blocks


def _sign_p(losses: Sequence[Amount]) -> float:
    return sign_p(sum(loss > 0 for loss in losses), sum(loss < 0 for loss in losses))


def _breach(*, surely: bool, possibly: bool) -> Breach:
    return "yes" if surely else "maybe" if possibly else "no"
