"""What resampling showed about a group of cases, or the samples that it still needs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.verdict.results import Amount, CaseResult
from promptreg_action.verdict.statistics import permutation_p

# The JSON report holds these words. "unsettled": every sample arrived, and they neither confirm the drop nor
# rule it out. "incomplete": answers are missing that could have confirmed it.
Conclusion = Literal["confirmed", "dismissed", "unsettled", "incomplete"]
CLEAR_BREAK = Fraction(2, 3)  # a case that loses this share of its samples is broken, and not just flaky


@dataclass(frozen=True)
class Evidence:
    """Evidence is what further samples showed about a drop."""

    finding: Conclusion
    loss: Amount  # the estimated net loss of the whole group, in cases
    passes: Amount  # the candidate's, estimated in the same way
    cases: int = 0  # that were resampled
    samples: int = 0  # fresh ones, of each case on each side
    p: float = 1
    sides_differ: bool = False  # by more than chance, even if the drop is within the limit
    has_gaps: bool = False
    scattered: bool = False  # many cases fail now and then, as opposed to some cases failing every time
    cut_short: bool = False  # optional samples were not allowed


class MoreSamples(NamedTuple):
    """This asks for both sides of each case to be brought up to a number of samples, first ones included."""

    counts: Mapping[CaseResult, int]
    optional: bool = False  # a verdict can be given without them


def merged(requests: Iterable[MoreSamples]) -> MoreSamples | None:
    """Join the requests. The required ones go first, so that optional ones never use up their budget."""
    requests = list(requests)
    required = [request for request in requests if not request.optional]
    counts: dict[CaseResult, int] = {}
    for request in required or requests:
        counts |= {result: max(count, counts.get(result, 0)) for result, count in request.counts.items()}
    return MoreSamples(counts, optional=not required) if counts else None


def missing_samples(fresh: Mapping[CaseResult, int], *, optional: bool = False) -> MoreSamples | None:
    """Ask for so many fresh samples of each case. Returns None if each has them already."""
    totals = ((result, result.first_samples + count) for result, count in fresh.items())
    counts = {result: total for result, total in totals if len(result.candidate) < total}
    return MoreSamples(counts, optional) if counts else None


class Tally(NamedTuple):
    """A tally counts one case's passes.

    A missing answer counts in the candidate's favour, and in `missing`.
    """

    before: int
    after: int
    samples: int  # on each side
    missing: int

    @property
    def loss(self) -> Fraction:
        return Fraction(self.before - self.after, self.samples)


def tally(result: CaseResult, fresh: int, *, with_first: bool = False) -> Tally:
    span = slice(0 if with_first else result.first_samples, result.first_samples + fresh)
    before, after = ([o.status for o in side[span]] for side in (result.baseline, result.candidate))
    missing = before.count("error") + after.count("error")
    return Tally(before.count("pass"), len(after) - after.count("fail"), len(after), missing)


def p_value(tallies: Iterable[Tally]) -> float:
    return permutation_p(each[:3] for each in tallies)


def shuffled(results: Sequence[CaseResult]) -> list[CaseResult]:
    """Shuffle in the same way in every run, so that cached samples and recordings are used again."""
    return sorted(results, key=lambda result: digest([result.case.id, result.case.category]))
