"""Decides which groups are too far below the pin, and whether the change is to answer for that."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.disagreements import weigh_disagreements
from promptreg_action.verdict.evidence import Conclusion, Evidence, MoreSamples, merged
from promptreg_action.verdict.falls import PIN_SAMPLES, Pinned, first_fall, weigh_fall
from promptreg_action.verdict.policy import HALF, Limits, Policy
from promptreg_action.verdict.results import CaseResult, grouped
from promptreg_action.verdict.retired import weigh_without_baseline
from promptreg_action.verdict.verdicts import Verdict

_ANY_LOSS = Limits(Fraction(0))


class Fall(NamedTuple):
    """A fall is one group's standing against the pin."""

    name: str
    pinned: Pinned  # its cases that count
    verdict: Verdict
    fall: Evidence
    own_loss: Evidence | None = None  # this change's, if the fall is too far and there is a baseline

    @property
    def passed_then(self) -> Fraction:
        return Fraction(sum(self.pinned.values()), PIN_SAMPLES)


def largest_fall(policy: Policy, name: str, size: int) -> Fraction:
    """Allow one case more than the threshold does. Two harmless edits may each flip a case for good."""
    allowed = max(policy.threshold_of(name) * size + 1, policy.min_broken - HALF)
    return Limits(allowed).for_estimates().allowed


def pinned_groups(results: Sequence[CaseResult], pinned: Pinned, policy: Policy) -> dict[str, Pinned]:
    _, categories, slices = grouped(results)
    groups = {
        name: {result: pinned[result] for result in own if result in pinned and policy.counts(result.case)}
        for name, own in (categories | slices).items()
    }
    return {name: own for name, own in groups.items() if own}


class PinnedGroups(NamedTuple):
    """This weighs each group of pinned cases against its limit."""

    groups: dict[str, Pinned]
    policy: Policy
    acceptances: Sequence[Acceptance] = ()
    optional_samples: bool = True
    baseline_is_retired: bool = False

    def decide(self) -> list[Fall] | MoreSamples:
        found = [self._with_acceptances(name, own) for name, own in self.groups.items()]
        needed = merged(each for each in found if isinstance(each, MoreSamples))
        return needed or [each for each in found if isinstance(each, Fall)]

    def _with_acceptances(self, name: str, pinned: Pinned) -> Fall | MoreSamples:
        limit = largest_fall(self.policy, name, len(pinned))
        whole = self._weigh(name, pinned, limit)
        if isinstance(whole, MoreSamples) or not (whole.verdict.exit_code and self.acceptances):
            return whole
        rest = {r: passes for r, passes in pinned.items() if not any(a.excuses(r) for a in self.acceptances)}
        if isinstance(left := self._weigh(name, rest, limit) if rest else None, MoreSamples):
            return left
        return whole if left and left.verdict.exit_code else whole._replace(verdict=Verdict.ACCEPTED)

    def _weigh(self, name: str, pinned: Pinned, limit: Fraction) -> Fall | MoreSamples:
        policy, has_baseline = self.policy, any(result.baseline for result in pinned)
        may_lose = not has_baseline or any(result.loss.most > 0 for result in pinned)
        may_block = may_lose and (policy.is_critical(name) or policy.block_on_warning)
        fall = (
            weigh_fall(pinned, limit, groups=len(self.groups))
            if policy.confirm
            else first_fall(pinned, limit)
        )
        if isinstance(fall, MoreSamples):
            if may_block or self.optional_samples:
                return fall._replace(optional=not may_block)
            fall = _unconfirmed(first_fall(pinned, limit))
        if fall.finding == "dismissed":
            return Fall(name, pinned, Verdict.PASS, fall)
        loss = self._own_loss(list(pinned)) if has_baseline else None
        if isinstance(loss, MoreSamples):
            if may_block or self.optional_samples:
                return loss._replace(optional=not may_block)
            loss = _unconfirmed(_first_loss(list(pinned)))
        findings = {each.finding for each in (fall, loss) if each}
        verdict = Verdict.WARNING
        if may_block and findings <= {"confirmed", "incomplete"}:
            verdict = Verdict.INCONCLUSIVE if "incomplete" in findings else Verdict.REGRESSION
        return Fall(name, pinned, verdict, fall, loss)

    def _own_loss(self, results: list[CaseResult]) -> Evidence | MoreSamples:
        if not (self.policy.confirm and any(result.loss.most > 0 for result in results)):
            return _first_loss(results)
        is_open = any(result.is_open for result in results)
        found = weigh_disagreements(results, _ANY_LOSS, suspects=1, answers_missing=is_open)
        if self.baseline_is_retired and isinstance(found, Evidence):
            return weigh_without_baseline(results, _ANY_LOSS, found)
        return found


def _first_loss(results: Sequence[CaseResult]) -> Evidence:
    least, most = (sum(result.loss[end] for result in results) for end in (0, 1))
    finding: Conclusion = "confirmed" if least > HALF else "incomplete" if most > HALF else "dismissed"
    return Evidence(finding, least, 0)


def _unconfirmed(evidence: Evidence) -> Evidence:
    return (
        evidence
        if evidence.finding == "dismissed"
        else replace(evidence, finding="unsettled", cut_short=True)
    )
