"""Each case's samples on the two sides: what a decision is made from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome

Amount = int | Fraction  # of cases; whole unless samples were averaged


class Range(NamedTuple):
    """A range holds an amount. Its ends differ only where answers are missing."""

    least: Amount
    most: Amount


def pass_rate(samples: Sequence[Outcome]) -> Range:
    statuses = [outcome.status for outcome in samples]
    passed, missing = statuses.count("pass"), statuses.count("error")
    if len(statuses) > 1:
        return Range(Fraction(passed, len(statuses)), Fraction(passed + missing, len(statuses)))
    return Range(passed, passed + missing)


@dataclass(frozen=True, eq=False)
class CaseResult:
    """This holds one case's samples. Both sides have the same number, but a new suite's baseline has none."""

    case: Case
    baseline: tuple[Outcome, ...]
    candidate: tuple[Outcome, ...]
    first_samples: int = 1  # every case has this many; later ones are "fresh", and only some cases get them
    # Both sides send one model the same request, or the baseline cannot take the case: it cannot be lost.
    tied: bool = False
    leaked: bool = False  # the change put its query into the prompt, so passing it is no gain

    def with_samples(self, baseline: Sequence[Outcome], candidate: Sequence[Outcome]) -> CaseResult:
        return replace(self, baseline=(*self.baseline, *baseline), candidate=(*self.candidate, *candidate))

    @cached_property
    def rate_before(self) -> Range:
        return pass_rate(self.baseline[: self.first_samples])

    @cached_property
    def rate_after(self) -> Range:
        rate = pass_rate(self.candidate[: self.first_samples])
        return Range(*map(min, self.rate_before, rate)) if self.leaked and self.baseline else rate

    @cached_property
    def loss(self) -> Range:
        """Give the loss in the first samples."""
        before, after = self.rate_before, self.rate_after
        loss = Range(before.least - after.most, before.most - after.least)
        return loss if self.baseline and (loss.least == loss.most or not self.tied) else Range(0, 0)

    @property
    def is_open(self) -> bool:
        """Say whether a missing answer leaves its loss unknown."""
        return self.loss.least != self.loss.most

    @property
    def disagrees(self) -> bool:
        """Say whether the two sides' first samples are known to differ."""
        return bool(self.loss.least) and not self.is_open

    @property
    def before(self) -> str | None:
        return self.baseline[0].status if self.baseline else None

    @property
    def after(self) -> str:
        return self.candidate[0].status

    @property
    def compared(self) -> bool:
        return "error" not in (self.before, self.after)

    @property
    def broke(self) -> bool:
        return (self.before, self.after) == ("pass", "fail")

    @property
    def fixed(self) -> bool:
        return (self.before, self.after) == ("fail", "pass") and not self.leaked

    @property
    def is_lost_every_time(self) -> bool:
        return self.broke and len(self.candidate) > self.first_samples and not self.is_flaky

    @property
    def is_flaky(self) -> bool:
        sides = (self.baseline, self.candidate) if len(self.candidate) > 1 else ()
        return any({"pass", "fail"} <= {each.status for each in side} for side in sides)


_Groups = dict[str, list[CaseResult]]


def grouped(results: Sequence[CaseResult]) -> tuple[list[CaseResult], _Groups, _Groups]:
    """Give the cases that are not perturbed, those by category, and all by slice."""
    originals = [result for result in results if not result.case.perturbed_from]
    by_category, by_slice = defaultdict(list), defaultdict(list)
    for result in originals:
        by_category[result.case.category].append(result)
    for result in results:
        for label in result.case.slices:
            by_slice[label].append(result)
    return originals, by_category, dict(sorted(by_slice.items()))
