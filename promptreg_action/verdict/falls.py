"""Measures how far a group of cases has fallen since it was pinned. docs/noise.md explains the steps."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil, sqrt

from promptreg_action.verdict.evidence import Conclusion, Evidence, MoreSamples, missing_samples
from promptreg_action.verdict.results import CaseResult, Range, pass_rate
from promptreg_action.verdict.statistics import unequal_permutation_p

PIN_SAMPLES = 3
STEADY_SAMPLES = 3
ROUNDS = (1, 3, 8, 20)  # fresh samples of every case, after each round
ERROR_RATE = 0.002  # of each round, shared by the suite's groups
ERRORS_TO_DISMISS = 1.5
Pinned = Mapping[CaseResult, int]  # each case's passes, of PIN_SAMPLES


def first_fall(pinned: Pinned, limit: Fraction) -> Evidence:
    """Go by the first samples alone."""
    least, most = _fall(pinned, {result: result.rate_after for result in pinned})
    finding: Conclusion = "confirmed" if least > limit else "incomplete" if most > limit else "dismissed"
    return _evidence(finding, pinned, least)


def weigh_fall(pinned: Pinned, limit: Fraction, *, groups: int) -> Evidence | MoreSamples:
    """`limit` is the largest fall that is allowed, in cases."""
    rates = {result: result.rate_after for result in pinned}
    least, most = _fall(pinned, rates)
    if most + ERRORS_TO_DISMISS * _standard_error(pinned, rates, next(iter(pinned)).first_samples) <= limit:
        return _evidence("dismissed", pinned, least)
    if all(rate.least != rate.most for rate in rates.values()):  # the model does not answer
        return _evidence("incomplete", pinned, least)
    return _by_steady_cases(pinned, limit) or _by_every_case(pinned, limit, ERROR_RATE / groups)


def _by_steady_cases(pinned: Pinned, limit: Fraction) -> Evidence | MoreSamples | None:
    """Resample only the cases that moved. That is enough where they move in the same way every time."""
    moved = {
        r: passes for r, passes in pinned.items() if r.rate_after != (Fraction(passes, PIN_SAMPLES),) * 2
    }
    if needed := missing_samples(dict.fromkeys(moved, STEADY_SAMPLES)):
        return needed
    rates = {result: _fresh_rate(result, STEADY_SAMPLES) for result in moved}
    lost = [r for r in moved if moved[r] == PIN_SAMPLES and not (r.rate_after.most or rates[r].most)]
    gained = sum(max(Fraction(0), rates[r].most - Fraction(moved[r], PIN_SAMPLES)) for r in moved)
    fall = _fall(moved, rates).least
    if len(lost) - gained > limit:
        return _evidence("confirmed", pinned, fall, len(moved), STEADY_SAMPLES)
    if all(rates[r] == r.rate_after and rates[r].least == rates[r].most for r in moved) and fall <= limit:
        return _evidence("dismissed", pinned, fall, len(moved), STEADY_SAMPLES)
    return None


def _by_every_case(pinned: Pinned, limit: Fraction, level: float) -> Evidence | MoreSamples:
    """Where cases are flaky, the pin is noisy too, and a choice among the cases would be biased."""
    # Rewordings differ a little on flaky cases, so a change is blocked only once whole cases add up.
    bar = ceil(limit) if any(result.baseline for result in pinned) else limit
    for samples in ROUNDS:
        if needed := missing_samples(dict.fromkeys(pinned, samples)):
            return needed
        rates = {result: _fresh_rate(result, samples) for result in pinned}
        (least, most), is_last = _fall(pinned, rates), samples == ROUNDS[-1]
        error = 0 if is_last else _standard_error(pinned, rates, samples)
        p = unequal_permutation_p(
            (n, int(rates[r].most * samples), PIN_SAMPLES, samples) for r, n in pinned.items()
        )
        finding: Conclusion
        if p <= level and least - error > limit and least >= bar:
            finding = "confirmed"
        elif most + ERRORS_TO_DISMISS * error <= limit:
            finding = "dismissed"
        elif least != most and most > limit:
            finding = "incomplete"
        elif is_last:
            finding = "unsettled"
        else:
            continue
        return _evidence(finding, pinned, least, len(pinned), samples, p)
    raise AssertionError("the last round always ends with a finding")


def _fresh_rate(result: CaseResult, samples: int) -> Range:
    return pass_rate(result.candidate[result.first_samples :][:samples])


def _fall(pinned: Pinned, rates: Mapping[CaseResult, Range]) -> Range:
    """A case whose query has leaked into the prompt makes up for no other."""
    falls = (
        [
            max(0, fall) if result.leaked else fall
            for rate in rates[result]
            for fall in [Fraction(passes, PIN_SAMPLES) - rate]
        ]
        for result, passes in pinned.items()
    )
    most, least = map(sum, zip((0, 0), *falls, strict=True))
    return Range(least, most)


def _standard_error(pinned: Pinned, rates: Mapping[CaseResult, Range], samples: int) -> float:
    """Estimate the noise of the candidate's samples. Where they are few, the pin's show which cases are
    flaky."""
    if samples > PIN_SAMPLES:
        return sqrt(sum(rate.most * (1 - rate.most) for rate in rates.values()) / (samples - 1))
    total = PIN_SAMPLES + samples
    pooled = ((passes + rates[result].most * samples) / total for result, passes in pinned.items())
    return sqrt(sum(rate * (1 - rate) for rate in pooled) * total / (total - 1) / samples)


def _evidence(
    finding: Conclusion, pinned: Pinned, fall: Fraction | int, cases: int = 0, samples: int = 0, p: float = 1
) -> Evidence:
    return Evidence(finding, fall, Fraction(sum(pinned.values()), PIN_SAMPLES) - fall, cases, samples, p)
