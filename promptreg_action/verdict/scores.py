"""Scores a group of cases, which is a category or the whole suite, in exact arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal, NamedTuple

from promptreg_action.verdict.evidence import Evidence
from promptreg_action.verdict.policy import HALF, Limits, Policy
from promptreg_action.verdict.results import Amount, CaseResult
from promptreg_action.verdict.statistics import sign_p

# Whether a limit is broken. "maybe": it depends on answers that are missing.
# "doubtful": it seems to be, on too little evidence.
Breach = Literal["yes", "maybe", "doubtful", "no"]
SIGNIFICANCE = 0.05


CHANCE_WITH_A_STEADY_LOSS = 0.25  # a p-value


class Mark(NamedTuple):
    """A mark is what another rule has found in a group."""

    status: str
    remark: str
    blocks: bool


@dataclass(frozen=True)
class Score:
    """A score holds one group's results, and whether they break its limits."""

    name: str
    critical: bool
    results: Sequence[CaseResult]
    counted: Sequence[CaseResult]  # all but the known failures and the disputed; only these can break a rule
    policy: Policy
    limits: Limits
    regressed: Breach
    too_low: Breach
    evidence: Evidence | None = None
    mark: Mark | None = None

    @property
    def threshold(self) -> Fraction:
        return self.policy.threshold_of(self.name)

    @property
    def min_score(self) -> Fraction | None:
        return self.policy.min_scores.get(self.name)

    @property
    def total(self) -> int:
        return len(self.results)

    @cached_property
    def baseline(self) -> int | None:
        return sum(result.before == "pass" for result in self.results) if self.results[0].baseline else None

    @cached_property
    def candidate(self) -> int:
        return sum(result.after == "pass" for result in self.results)

    @cached_property
    def fixed(self) -> int:
        return sum(result.fixed for result in self.results)

    @cached_property
    def broken(self) -> int:
        return sum(result.broke for result in self.results)

    @cached_property
    def unanswered(self) -> int:
        return sum(not result.compared for result in self.results)

    @property
    def change(self) -> Fraction:
        """Give the change over the cases that both sides answered, so that an error is never a loss."""
        return Fraction(self.fixed - self.broken, self.total)

    @property
    def unmeasured(self) -> bool:
        return bool(self.counted) and not any(result.compared for result in self.counted)

    @property
    def estimate(self) -> tuple[Amount, Amount] | None:
        """Give the cases that each side passes, where more than the first sample decided."""
        before = sum(result.rate_before.least for result in self.results)
        after = sum(result.rate_after.least for result in self.results)
        if self.evidence and self.evidence.cases and self.evidence.finding != "incomplete":
            after += self.evidence.passes - sum(result.rate_after.least for result in self.counted)
            return after + self.evidence.loss + _net_loss_outside(self), after
        return (before, after) if self.results[0].first_samples > 1 else None

    @property
    def p_over_cases(self) -> float:
        """Give the p-value that says whether there are enough cases to generalise from."""
        return _sign_p([result.loss.least for result in self.counted if not result.is_open])

    @property
    def is_scattered(self) -> bool:
        """Say whether it blocks because many cases now fail some of the time."""
        evidence = self.evidence
        return self.blocks and evidence is not None and evidence.finding == "confirmed" and evidence.scattered

    @property
    def has_real_loss(self) -> bool:
        """Say whether resampling found a loss that is no noise, even if it is within the limit."""
        if (evidence := self.evidence) is None:
            return False
        level = CHANCE_WITH_A_STEADY_LOSS if any(r.is_lost_every_time for r in self.counted) else SIGNIFICANCE
        return evidence.sides_differ or (evidence.loss >= HALF and evidence.p <= level)

    def _gating(self) -> tuple[Breach, ...]:
        return (self.regressed, self.too_low) if self.limits.regression_blocks else (self.too_low,)

    @property
    def blocks(self) -> bool:
        # A budget or a recording that ran out says nothing against the change.
        doubt_blocks = self.policy.block_on_warning and not (self.evidence and self.evidence.cut_short)
        is_marked = self.mark is not None and self.mark.blocks
        return is_marked or "yes" in self._gating() or (doubt_blocks and "doubtful" in self._gating())

    @property
    def might_block(self) -> bool:
        return "maybe" in self._gating() or (self.critical and self.unmeasured)

    @cached_property
    def status(self) -> str:
        if self.mark and self.regressed != "yes":
            return self.mark.status
        if not self.counted:
            return "disputed" if all(result.case.disputed for result in self.results) else "known_failure"
        if self.regressed == "yes":
            return "regressed"
        if self.too_low == "yes":
            return "below_floor"
        if "maybe" in (self.regressed, self.too_low) or self.unmeasured:
            return "undecided"
        if "doubtful" in (self.regressed, self.too_low):
            return "unconfirmed"
        if self.baseline is None:
            return "new"
        if self.evidence and not self.has_real_loss and _breaks_a_limit_at_first(self):
            return "noise"
        return "improved" if self.change > 0 else "dropped" if self.change < 0 else "unchanged"

    def with_evidence(self, evidence: Evidence) -> Score:
        limits, has_min_score = self.limits.for_estimates(), self.limits.min_passes is not None
        regressed: Breach = "yes" if limits.regressed(evidence.loss) else "no"
        too_low: Breach = "yes" if limits.too_low(evidence.loss, evidence.passes) else "no"
        if evidence.finding == "incomplete":
            regressed = "maybe" if limits.regression_blocks else self.regressed
            too_low = "maybe" if has_min_score else "no"
        elif evidence.finding == "unsettled":
            # An estimate just inside the limits can be unsettled too: it is too close to rule a drop out.
            is_the_min_score = too_low == "yes" or not limits.regression_blocks
            regressed = "doubtful" if regressed == "yes" or not is_the_min_score else "no"
            too_low = "doubtful" if is_the_min_score else "no"
        elif evidence.finding == "confirmed" and evidence.has_gaps and has_min_score and too_low == "no":
            too_low = "maybe"
        return replace(self, regressed=regressed, too_low=too_low, evidence=evidence)

    def if_significant(self) -> Score:
        if self.regressed != "yes":
            return self
        best, worst = (_sign_p([result.loss[end] for result in self.counted]) for end in (0, 1))
        breach = _breach(surely=best <= SIGNIFICANCE, possibly=worst <= SIGNIFICANCE)
        return replace(self, regressed="doubtful" if breach == "no" else breach)


def score(name: str, results: Sequence[CaseResult], policy: Policy, *, critical: bool) -> Score:
    """Score a group by the plain rule, on the first samples."""
    counted = [result for result in results if policy.counts(result.case)]
    limits = policy.limits(name, len(counted), critical=critical, has_baseline=bool(results[0].baseline))
    least_lost, most_lost = (sum(result.loss[end] for result in counted) for end in (0, 1))
    fewest, most = (sum(result.rate_after[end] for result in counted) for end in (0, 1))
    regressed = _breach(surely=limits.regressed(least_lost), possibly=limits.regressed(most_lost))
    too_low = _breach(surely=limits.too_low(least_lost, most), possibly=limits.too_low(most_lost, fewest))
    return Score(name, critical, results, counted, policy, limits, regressed, too_low)


def _net_loss_outside(group: Score) -> Amount:
    """Give the net loss in the known failures, which are shown but never resampled."""
    known = set(group.results) - set(group.counted)
    return sum(result.loss.least for result in known if not result.is_open)


def _breaks_a_limit_at_first(group: Score) -> bool:
    first = score(group.name, group.results, group.policy, critical=group.critical)
    return "yes" in (first.regressed, first.too_low)


def _sign_p(losses: Sequence[Amount]) -> float:
    return sign_p(sum(loss > 0 for loss in losses), sum(loss < 0 for loss in losses))


def _breach(*, surely: bool, possibly: bool) -> Breach:
    return "yes" if surely else "maybe" if possibly else "no"
