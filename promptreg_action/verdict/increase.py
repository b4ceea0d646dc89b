"""Decides whether the candidate takes more tokens, money or time than `max_increase` allows."""

from collections.abc import Sequence
from fractions import Fraction
from math import sqrt
from statistics import fmean, median, variance
from typing import Literal, NamedTuple

from promptreg_action.verdict.statistics import sign_p

Finding = Literal["within", "exceeded", "unsettled"]
Samples = Sequence[Sequence[tuple[float, float]]]  # for each case, the baseline's and the candidate's amounts
FEWEST_DEGREES_OF_FREEDOM = 4
LATENCY_LEVEL = 0.001
NEGLIGIBLE_SECONDS = 0.01
_ROUNDING = 1e-9
TIMED_PAIRS = 12  # in each round


class Increase(NamedTuple):
    """This compares the rise in one measure with its limit."""

    measure: str  # "tokens", "cost" or "latency"
    limit: Fraction
    finding: Finding | Literal["accepted", "unmeasured"]
    before: float = 0
    after: float = 0

    @property
    def share(self) -> float:
        return self.after / self.before - 1 if self.before else float("inf") if self.after else 0


def weigh_total(measure: str, limit: Fraction, samples: Samples, *, is_exact: bool) -> Increase:
    """Weigh tokens or cost by the total, which is the bill. The lengths of answers vary from run to run."""
    before, after = (sum(fmean(pair[side] for pair in case) for case in samples) for side in (0, 1))
    excesses = [[new - float(1 + limit) * old for old, new in case] for case in samples]
    excess, repeated = sum(map(fmean, excesses)), [case for case in excesses if len(case) > 1]
    if len(repeated) == len(excesses):
        freedom, spread = sum(len(c) - 1 for c in repeated), sum(variance(c) / len(c) for c in repeated)
    else:  # the differences between the cases include the noise
        freedom = len(excesses) - 1
        spread = freedom and len(excesses) * variance(map(fmean, excesses))
    # Above Student's t at 0.1%, for any degrees of freedom from four.
    is_clear = freedom >= FEWEST_DEGREES_OF_FREEDOM and excess > (3.1 + 17 / freedom) * sqrt(spread)
    finding: Finding = (
        "within" if excess <= _ROUNDING * before else "exceeded" if is_exact or is_clear else "unsettled"
    )
    return Increase(measure, limit, finding, before, after)


def weigh_latency(limit: Fraction, samples: Samples) -> Increase:
    """Weigh latency by the typical call, so that one slow reply or a cold start decides nothing."""
    pairs = [pair for case in samples for pair in case]
    slower = sum(new > float(1 + limit) * old + NEGLIGIBLE_SECONDS for old, new in pairs)
    is_clear = sign_p(slower, len(pairs) - slower) <= LATENCY_LEVEL
    finding: Finding = "within" if 2 * slower <= len(pairs) else "exceeded" if is_clear else "unsettled"
    return Increase("latency", limit, finding, *(median(pair[side] for pair in pairs) for side in (0, 1)))
