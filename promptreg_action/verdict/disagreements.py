"""Resamples the cases on which the two sides disagreed, and decides from the fresh samples alone.

A drop is confirmed when the lost cases really differ between the sides (an exact test), and the net loss over
lost and gained cases together breaks a limit. The test leaves the gains out, so that a model that always
answers the same gets the plain rule's verdict however many cases were swapped.

Recordings hold exactly the samples that these rounds request. A rule that needed more before it reached the
same finding would turn their verdicts into `inconclusive`.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import sqrt

from promptreg_action.verdict.evidence import (
    Conclusion,
    Evidence,
    MoreSamples,
    missing_samples,
    p_value,
    tally,
)
from promptreg_action.verdict.policy import Limits
from promptreg_action.verdict.results import Amount, CaseResult, pass_rate

ROUNDS = (3, 5, 8, 13, 20)  # fresh samples of each case on each side, after each round
ERROR_RATE = 0.01  # of confirming a drop where nothing changed; shared by all suspects and rounds
NEARLY_ALWAYS = Fraction(4, 5)


def could_block(results: Sequence[CaseResult], limits: Limits) -> bool:
    """Go by the cases lost, and not by the net loss: a lucky gain must not hide a real break."""
    lost = sum(max(0, result.loss.most) for result in results)
    return limits.blocks(lost, sum(min(r.rate_before.least, r.rate_after.least) for r in results))


def weigh_disagreements(
    results: Sequence[CaseResult], limits: Limits, *, suspects: int, answers_missing: bool
) -> Evidence | MoreSamples:
    limits, level = limits.for_estimates(), ERROR_RATE / suspects / len(ROUNDS)
    resampled = [result for result in results if result.disagrees]
    open_cases = [result for result in results if result.is_open]
    other_passes = sum(result.rate_after.least for result in results if not result.disagrees)
    best_open_loss = sum(min(0, result.loss.least) for result in open_cases)
    best_open_passes = sum(result.rate_after.most - result.rate_after.least for result in open_cases)
    might_have_blocked = False
    for samples in ROUNDS:
        if needed := missing_samples(dict.fromkeys(resampled, samples)):
            return needed
        tallies = {result: tally(result, samples) for result in resampled}
        loss = sum(each.loss for each in tallies.values())
        passes = other_passes + Fraction(sum(each.after for each in tallies.values()), samples)
        holes = Fraction(sum(each.missing for each in tallies.values()), samples)
        p = p_value(each for result, each in tallies.items() if result.loss.least > 0)
        # One standard error. It only says when to stop; the error rate rests on `p`.
        margin = 0 if samples == ROUNDS[-1] else _standard_error(resampled, samples)
        unknown, has_gaps = holes + len(open_cases), answers_missing or bool(holes)
        # With every answer, a round that looks this bad might have been the one that confirmed the drop.
        might_have_blocked |= has_gaps and _blocks(limits, loss, passes, unknown)
        finding: Conclusion
        if p <= level and _blocks(limits, loss + best_open_loss, passes + best_open_passes, -margin):
            finding = "confirmed"
        elif not _blocks(limits, loss, passes, unknown + margin):
            finding = "incomplete" if might_have_blocked else "dismissed"
        elif holes or (open_cases and not _blocks(limits, loss, passes, margin)):
            finding = "incomplete"
        elif samples == ROUNDS[-1]:
            finding = "incomplete" if might_have_blocked else "unsettled"
        else:
            continue
        partly_lost = [each.loss for each in tallies.values() if 0 < each.loss < NEARLY_ALWAYS]
        scattered = len(partly_lost) > 2 and not _blocks(limits, loss, passes, -sum(partly_lost))
        return Evidence(finding, loss, passes, len(resampled), samples, p, p <= level, has_gaps, scattered)
    raise AssertionError("the last round always ends with a finding")


def _blocks(limits: Limits, loss: Amount, passes: Amount, worse_by: float | Amount) -> bool:
    return limits.blocks(loss + worse_by, passes - worse_by)


def _standard_error(results: Sequence[CaseResult], samples: int) -> float:
    rates = (
        pass_rate(side[result.first_samples :][:samples]).most
        for result in results
        for side in (result.baseline, result.candidate)
    )
    return sqrt(sum(rate * (1 - rate) for rate in rates) / samples)
