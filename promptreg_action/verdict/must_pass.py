"""Decides whether one case that must pass has broken, with further samples of that case alone."""

from fractions import Fraction
from math import sqrt
from typing import Literal

from promptreg_action.verdict.evidence import MoreSamples, missing_samples, p_value, tally
from promptreg_action.verdict.policy import HALF
from promptreg_action.verdict.results import CaseResult, pass_rate
from promptreg_action.verdict.scores import SIGNIFICANCE

# "failing": it fails, but did not pass before either. "worse": it now fails some of the time.
State = Literal["passes", "broken", "worse", "failing", "unknown"]
FIRST_LOOKS = 2  # with one, a broken case that passes once in 20 times would be missed that often
ROUNDS = (5, 8, 13, 20)  # fresh samples on each side, after each round
ERROR_RATE = 0.005  # of each round; five passes against five failures reach it
ERRORS_TO_DISMISS = 2
ROUNDS_AGAINST_A_PIN = ((3, None), (8, 0), (20, 4))  # fresh samples, and the most passes of a broken case


def plain_state(result: CaseResult) -> State:
    """Go by the first samples alone."""
    if result.loss.least >= HALF:
        return "broken"
    if result.loss.most >= HALF:
        return "unknown"
    return "failing" if result.rate_after.most < HALF else "passes"


def weigh_case(
    result: CaseResult, *, optional_samples: bool, baseline_is_retired: bool
) -> State | MoreSamples:
    if result.tied or not result.baseline or result.rate_after.least != result.rate_after.most:
        return plain_state(result)
    if (looked := _first_looks(result, optional_samples)) is not None:
        return looked
    for samples in ROUNDS:
        if needed := missing_samples({result: samples}):
            return needed
        counted = tally(result, samples)
        if counted.missing:
            return _with_missing_answers(result, samples, baseline_is_retired)
        p = p_value([counted])
        if p <= ERROR_RATE and counted.loss >= HALF:
            return "broken"
        if counted.loss + ERRORS_TO_DISMISS * _standard_error(counted[:2], samples) < HALF:
            break
    return "worse" if p <= SIGNIFICANCE else "failing" if 2 * counted.after < samples else "passes"


def weigh_against_pin(result: CaseResult, *, optional_samples: bool) -> State | MoreSamples:
    """Weigh a case that passed when it was pinned, where there is no baseline to resample."""
    if (looked := _first_looks(result, optional_samples)) is not None:
        return looked
    for samples, most_passes in ROUNDS_AGAINST_A_PIN:
        if needed := missing_samples({result: samples}):
            return needed
        rate = pass_rate(result.candidate[result.first_samples :][:samples])
        if rate.least > Fraction(2, 3):
            return "passes"
        if most_passes is not None and rate.most * samples <= most_passes:
            return "broken"
        if rate.least != rate.most:
            return "unknown"
    return "worse" if rate.least < HALF else "passes"


def _first_looks(result: CaseResult, optional_samples: bool) -> State | MoreSamples | None:
    """Take a first look at the case.

    Returns None if the candidate has failed once, which needs a closer one.
    """
    looks = max(FIRST_LOOKS, result.first_samples) if optional_samples else result.first_samples
    if result.after == "error" or any(each.status == "fail" for each in result.candidate[:looks]):
        return None
    return missing_samples({result: looks - result.first_samples}, optional=True) or "passes"


def _with_missing_answers(result: CaseResult, samples: int, baseline_is_retired: bool) -> State:
    before, after = (
        pass_rate(s[result.first_samples :][:samples]) for s in (result.baseline, result.candidate)
    )
    if before.most - after.least < HALF:
        return "failing" if after.most < HALF else "passes"
    if baseline_is_retired and result.loss.least >= HALF and not after.most:
        return "broken"
    return "unknown"


def _standard_error(passes: tuple[int, ...], samples: int) -> float:
    """Add one imagined pass and failure: a few samples that agree do not show that there is no noise."""
    rates = ((each + 1) / (samples + 2) for each in passes)
    return sqrt(sum(rate * (1 - rate) for rate in rates) / samples)
