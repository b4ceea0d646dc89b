"""Resamples a whole group, to measure a drop that is scattered over its cases.

When every case fails one time in four, the first samples show a quarter of the cases as lost, and each of
those then loses only a quarter of its fresh samples. The rest of the drop is in the cases that happened
to agree.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from math import sqrt

from promptreg_action.verdict.disagreements import ROUNDS as DISAGREEMENT_ROUNDS
from promptreg_action.verdict.evidence import (
    Conclusion,
    Evidence,
    MoreSamples,
    Tally,
    missing_samples,
    p_value,
    shuffled,
    tally,
)
from promptreg_action.verdict.policy import Limits
from promptreg_action.verdict.results import CaseResult

ROUNDS = (1, 2, 4, 8, 16)  # fresh samples of each case on each side, after each round
LARGE = 100  # a group with more cases gets as many samples as one of this size, on a random subset
ERROR_RATE = 0.001  # of confirming a drop where nothing changed; shared by all suspects and rounds
WORTH_A_LOOK = 0.1  # p-values: of the flaky cases, all samples so far
LIKELY_REAL = 0.001
ERRORS_TO_CONFIRM = 2.5  # standard errors between the estimate and the limit
ERRORS_TO_DISMISS = 1


def weigh_scattered(
    results: Sequence[CaseResult], limits: Limits, so_far: Evidence, *, suspects: int, optional_samples: bool
) -> Evidence | MoreSamples:
    """`so_far` is from the cases that disagreed. It stands unless those are flaky, and worse than before."""
    if so_far.finding in ("confirmed", "incomplete"):
        return so_far
    if (hint := _flaky_cases_p(results, so_far.samples)) > WORTH_A_LOOK:
        return so_far
    first_loss, first_passes = sum(r.loss.least for r in results), sum(r.rate_after.most for r in results)
    optional = not (hint <= LIKELY_REAL and limits.blocks(first_loss, first_passes))
    limits, level = limits.for_estimates(), ERROR_RATE / suspects / len(ROUNDS)
    disagreed = [result for result in results if result.disagrees]
    agreed = shuffled([r for r in results if not (r.disagrees or r.tied or r.leaked)])
    other_passes = sum(r.rate_after.least for r in results if not r.disagrees and (r.tied or r.leaked))
    might_have_blocked = False
    for step in ROUNDS:
        budget = step * min(len(agreed), LARGE)
        subset, samples = agreed[:budget], max(1, budget // len(agreed)) if agreed else step
        counts = dict.fromkeys(subset, samples) | dict.fromkeys(
            disagreed, max(samples, DISAGREEMENT_ROUNDS[0])
        )
        if needed := missing_samples(counts, optional=optional):
            return needed if optional_samples or not optional else cut_short(results, so_far)
        # Each case of the subset stands for this many of those that agreed.
        weight = Fraction(len(agreed), len(subset) or 1)
        tallies = [(tally(r, count), 1 if r.disagrees else weight) for r, count in counts.items()]
        loss = sum(each.loss * share for each, share in tallies)
        passes = other_passes + sum(Fraction(each.after, each.samples) * share for each, share in tallies)
        holes = sum(Fraction(each.missing, each.samples) * share for each, share in tallies)
        # One imagined disagreement more: a few samples that all agree do not show that there is no noise.
        error = sqrt(sum(_variance(each) * share**2 for each, share in tallies) + (weight / samples) ** 2)
        p = p_value(each for each, _ in tallies)
        best, worst = -ERRORS_TO_CONFIRM * error, holes + ERRORS_TO_DISMISS * error
        might_have_blocked |= bool(holes) and limits.blocks(loss + holes, passes - holes)
        finding: Conclusion
        if p <= level and limits.blocks(loss + best, passes - best):
            finding = "confirmed"
        elif might_have_blocked:
            finding = "incomplete"
        elif not limits.blocks(loss + worst, passes - worst):
            finding = "dismissed"
        elif step == ROUNDS[-1]:
            finding = "unsettled" if p <= level or limits.blocks(loss, passes) else "dismissed"
        else:
            continue
        differ = so_far.sides_differ or p <= level
        return Evidence(finding, loss, passes, len(counts), samples, p, differ, bool(holes), scattered=True)
    raise AssertionError("the last round always ends with a finding")


def cut_short(results: Sequence[CaseResult], so_far: Evidence | None = None) -> Evidence:
    """Settle for the first samples as the estimate, for a drop whose optional samples were not allowed."""
    if so_far and so_far.finding == "unsettled":
        return so_far
    loss, passes = sum(r.loss.least for r in results), sum(r.rate_after.most for r in results)
    unsettled = Evidence("unsettled", loss, passes, cut_short=True)
    return replace(unsettled, cases=so_far.cases, samples=so_far.samples, p=so_far.p) if so_far else unsettled


def _flaky_cases_p(results: Sequence[CaseResult], fresh: int) -> float:
    """A case that breaks every time is no sign of hidden losses: any other like it would have shown too."""
    tallies = [tally(result, fresh, with_first=True) for result in results if result.disagrees]
    flaky = [each for each in tallies if each.before % each.samples or each.after % each.samples]
    return p_value(flaky) if len(flaky) > 1 else 1


def _variance(each: Tally) -> Fraction:
    """Give the variance of the case's estimated loss. From one sample, this is an upper bound."""
    if each.samples == 1:
        return each.loss**2
    spread = sum(passes * (each.samples - passes) for passes in (each.before, each.after))
    return Fraction(spread, each.samples**2 * (each.samples - 1))
