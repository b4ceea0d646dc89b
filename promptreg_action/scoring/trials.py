"""What is scored: each case's outcomes on the two sides, and the terms they are judged by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

from promptreg_action.scoring.cases import Case
from promptreg_action.scoring.checks import Outcome

Amount = int | Fraction  # of cases; whole unless samples were averaged


@dataclass(frozen=True)
class Terms:
    critical: frozenset[str] | None = None  # None: every category
    threshold: Fraction = Fraction(1, 10)
    thresholds: Mapping[str, Fraction] = field(default_factory=dict)
    floors: Mapping[str, Fraction] = field(default_factory=dict)
    known_failures: frozenset[str] = frozenset()
    slices: frozenset[str] = frozenset()
    strict_json: bool = False
    repeat: int = 1
    confirm: bool = True
    block_on_warning: bool = False
    require_significance: bool = False

    def is_critical(self, name: str) -> bool:
        return name not in self.slices if self.critical is None else name in self.critical

    def threshold_of(self, category: str) -> Fraction:
        return self.thresholds.get(category, self.threshold)

    def is_known_failure(self, case: Case) -> bool:
        original = (case.twin_of, f"{case.place.path}:{case.twin_of}") if case.twin_of else ()
        return not self.known_failures.isdisjoint((case.category, case.id, case.address, *original))

    def counts(self, case: Case) -> bool:
        """Whether it can break a rule."""
        return not (case.disputed or self.is_known_failure(case))


class Range(NamedTuple):
    """Its ends differ only where answers are missing."""

    least: Amount
    most: Amount


def pass_rate(samples: Sequence[Outcome]) -> Range:
    statuses = [outcome.status for outcome in samples]
    passed, missing = statuses.count("pass"), statuses.count("error")
    if len(statuses) > 1:
        return Range(Fraction(passed, len(statuses)), Fraction(passed + missing, len(statuses)))
    return Range(passed, passed + missing)


@dataclass(eq=False)
class Trial:
    """One case's samples. The baseline has none in a suite that is new."""

    case: Case
    baseline: list[Outcome]
    candidate: list[Outcome]
    # Both sides ask one model the same thing, or the baseline has no form of the case: no loss can hide here.
    tied: bool = False
    leaked: bool = False  # the change put its query into the prompt, so passing it is no gain

    def __post_init__(self) -> None:
        # Every case has these first samples. Confirmation adds fresh ones to a few.
        self.first_samples = len(self.candidate)
        self.rate_before, self.rate_after = pass_rate(self.baseline), pass_rate(self.candidate)
        if self.leaked and self.baseline:
            self.rate_after = Range(*map(min, self.rate_before, self.rate_after))

    @cached_property
    def loss(self) -> Range:
        """In the first samples."""
        before, after = self.rate_before, self.rate_after
        loss = Range(before.least - after.most, before.most - after.least)
        return loss if self.baseline and (loss.least == loss.most or not self.tied) else Range(0, 0)

    @property
    def is_open(self) -> bool:
        """Whether a missing answer leaves its loss unknown."""
        return self.loss.least != self.loss.most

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
    def is_flaky(self) -> bool:
        return any({"pass", "fail"} <= {o.status for o in side} for side in (self.baseline, self.candidate))
