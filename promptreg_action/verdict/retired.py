"""Weighs a drop against a baseline that can never run again, such as a retired model."""

from collections.abc import Sequence
from dataclasses import replace

from promptreg_action.verdict.evidence import Evidence, tally
from promptreg_action.verdict.policy import Limits
from promptreg_action.verdict.results import CaseResult


def weigh_without_baseline(results: Sequence[CaseResult], limits: Limits, so_far: Evidence) -> Evidence:
    """Its cached answers are all that there will ever be. A case is lost if the candidate never passes it."""
    lost = [result for result in results if result.disagrees and result.loss.least > 0]
    lucky = sum(result.loss.least for result in lost if tally(result, so_far.samples).after)
    loss = sum(result.loss.least for result in results) - lucky
    passes = sum(result.rate_after.most for result in results) + lucky
    if so_far.finding == "incomplete" and limits.for_estimates().blocks(loss, passes):
        return replace(so_far, finding="confirmed", loss=loss, passes=passes)
    return so_far
