"""Exact tests and intervals. Golden sets are too small for normal approximations."""

from collections.abc import Iterable, Sequence
from math import comb, sqrt

_Z_95 = 1.959963984540054
_NEGLIGIBLE = 1e-30
_MOST_CASES_WEIGHED = 300  # with more, their signs alone say enough


def permutation_p(cases: Iterable[tuple[int, int, int]]) -> float:
    """Take each case's passes by the baseline and by the candidate, and its number of samples on each side.

    Gives the chance of a lead at least this large for the baseline, were each case's answers dealt to the two
    sides at random.
    """
    return unequal_permutation_p((before, after, samples, samples) for before, after, samples in cases)


def unequal_permutation_p(cases: Iterable[tuple[int, int, int, int]]) -> float:
    """Do the same where each case has one number of samples for the earlier side, and another for the
    later."""
    chances, lowest, observed, dropped = [1.0], 0, 0, 0.0
    for before, after, samples, later_samples in cases:
        passes = before + after
        if passes in (0, samples + later_samples):  # every deal gives the same
            continue
        deals = comb(samples + later_samples, passes)
        combined = [0.0] * (len(chances) + samples)
        for share in range(max(0, passes - later_samples), min(samples, passes) + 1):
            weight = comb(samples, share) * comb(later_samples, passes - share) / deals
            for total, chance in enumerate(chances, share):
                combined[total] += chance * weight
        # Without its far tails the table stays short for thousands of cases; their mass is added back.
        kept = [total for total, chance in enumerate(combined) if chance > _NEGLIGIBLE]
        dropped += sum(combined[: kept[0]]) + sum(combined[kept[-1] + 1 :])
        chances, lowest, observed = combined[kept[0] : kept[-1] + 1], lowest + kept[0], observed + before
    return min(1.0, sum(chances[max(0, observed - lowest) :]) + dropped)


def sign_p(lost: int, gained: int) -> float:
    """Give the chance of so many losses, were gains as likely. This is McNemar's exact test, one-sided."""
    changed, ways, total = lost + gained, 1, 0
    for gains in range(gained + 1):
        total += ways
        ways = ways * (changed - gains) // (gains + 1)
    return total / (1 << changed)


def sign_flip_p(leads: Sequence[int]) -> float:
    """Give the chance of so large a sum of the baseline's leads, were each sign a coin toss."""
    sizes = [abs(lead) for lead in leads if lead]
    if len(set(sizes)) < 2 or len(sizes) > _MOST_CASES_WEIGHED:
        return sign_p(sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads))
    chances = [1.0]  # of each total of the positive leads
    for size in sizes:
        padding = [0.0] * size
        chances = [(a + b) / 2 for a, b in zip(chances + padding, padding + chances, strict=True)]
    return min(1.0, sum(chances[sum(lead for lead in leads if lead > 0) :]))


def cohens_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Give the agreement of two raters beyond chance. Returns None if both always say the same one thing."""
    first, second = (sum(pair[rater] for pair in pairs) / max(1, len(pairs)) for rater in (0, 1))
    by_chance = first * second + (1 - first) * (1 - second)
    if by_chance == 1:
        return None
    return (sum(one == other for one, other in pairs) / len(pairs) - by_chance) / (1 - by_chance)


def wilson_interval(passed: int, total: int) -> tuple[float, float]:
    """Give the 95% interval of a pass rate."""
    spread = _Z_95 * sqrt(passed * (total - passed) / total + _Z_95**2 / 4)
    centre, scale = passed + _Z_95**2 / 2, total + _Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)
