"""Exact tests and intervals. Golden sets are too small for normal approximations."""

from collections.abc import Iterable
from math import comb, sqrt

_Z_95 = 1.959963984540054
_NEGLIGIBLE = 1e-30


def permutation_p(cases: Iterable[tuple[int, int, int]]) -> float:
    """Takes each case's passes by the baseline and by the candidate, and its number of samples on each side.

    Gives the chance of a lead at least this large for the baseline, were each case's answers dealt to the
    two sides at random.
    """
    chances, lowest, observed, dropped = [1.0], 0, 0, 0.0
    for before, after, samples in cases:
        passes = before + after
        if passes in (0, 2 * samples):  # every deal gives the same
            continue
        deals = comb(2 * samples, passes)
        combined = [0.0] * (len(chances) + samples)
        for share in range(max(0, passes - samples), min(samples, passes) + 1):
            weight = comb(samples, share) * comb(samples, passes - share) / deals
            for total, chance in enumerate(chances, share):
                combined[total] += chance * weight
        # Without its far tails the table stays short for thousands of cases; their mass is added back.
        kept = [total for total, chance in enumerate(combined) if chance > _NEGLIGIBLE]
        dropped += sum(combined[: kept[0]]) + sum(combined[kept[-1] + 1 :])
        chances, lowest, observed = combined[kept[0] : kept[-1] + 1], lowest + kept[0], observed + before
    return min(1.0, sum(chances[max(0, observed - lowest) :]) + dropped)


def sign_p(lost: int, gained: int) -> float:
    """McNemar's exact test, one-sided: the chance of so many losses, were gains as likely."""
    changed, ways, total = lost + gained, 1, 0
    for gains in range(gained + 1):
        total += ways
        ways = ways * (changed - gains) // (gains + 1)
    return total / (1 << changed)


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """At 95%."""
    spread = _Z_95 * sqrt(passed * (total - passed) / total + _Z_95**2 / 4)
    centre, scale = passed + _Z_95**2 / 2, total + _Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
