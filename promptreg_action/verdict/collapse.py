"""Confirms a drop that the first samples already put beyond doubt, at the cost of a spot check."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

from promptreg_action.verdict.disagreements import ROUNDS
from promptreg_action.verdict.evidence import (
    CLEAR_BREAK,
    Evidence,
    MoreSamples,
    missing_samples,
    p_value,
    shuffled,
    tally,
)
from promptreg_action.verdict.policy import Limits
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.statistics import sign_p

STANDARD_ERRORS = 3.5
SPOT_CHECK_CASES = 5
SPOT_CHECK_LEVEL = 0.001


def weigh_collapse(
    results: Sequence[CaseResult], limits: Limits, *, optional_samples: bool
) -> Evidence | MoreSamples | None:
    """Confirm a collapse. Returns None unless it is beyond doubt and the lost cases are lost again.

    The spot check guards against what no statistic can see: a baseline that was cached on a better day.
    """
    loss, passes = sum(r.loss.least for r in results), sum(r.rate_after.most for r in results)
    margin = STANDARD_ERRORS * sqrt(sum(result.loss.least**2 for result in results))
    limits = limits.for_estimates()
    if not limits.blocks(loss - margin, passes + margin):
        return None
    lost = shuffled([result for result in results if result.disagrees and result.loss.least > 0])
    p = sign_p(len(lost), sum(result.loss.least < 0 for result in results))
    unchecked = Evidence("confirmed", loss, passes, p=p, sides_differ=True)
    size = SPOT_CHECK_CASES
    while True:
        if needed := missing_samples(dict.fromkeys(lost[:size], ROUNDS[0]), optional=True):
            return needed if optional_samples else replace(unchecked, cut_short=True)
        tallies = [each for result in lost[:size] if not (each := tally(result, ROUNDS[0])).missing]
        if not tallies:
            return replace(unchecked, has_gaps=True)
        # If the drop is real, the cases that were lost drop by at least as much as the average case.
        rate, p = sum(each.loss for each in tallies) / len(tallies), p_value(tallies)
        if p <= SPOT_CHECK_LEVEL and limits.blocks(rate * len(results), passes):
            return replace(
                unchecked, cases=len(tallies), samples=ROUNDS[0], p=p, scattered=rate < CLEAR_BREAK
            )
        if size >= len(lost):
            return None
        size *= 3
