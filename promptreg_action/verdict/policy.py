"""What a suite may lose before a change is blocked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

from promptreg_action.checks.cases import Case

HALF = Fraction(1, 2)


class Limits(NamedTuple):
    """These limits are the policy for one group, as numbers of cases."""

    allowed: Fraction  # the largest net loss that is not a regression
    min_passes: Fraction | None = None
    regression_blocks: bool = True
    min_loss: Fraction = Fraction(0)  # `min_passes` applies only to a group that lost more than this

    def regressed(self, loss: float | Fraction) -> bool:
        return loss > self.allowed

    def too_low(self, loss: float | Fraction, passes: float | Fraction) -> bool:
        return self.min_passes is not None and loss > self.min_loss and passes < self.min_passes

    def blocks(self, loss: float | Fraction, passes: float | Fraction) -> bool:
        return (self.regression_blocks and self.regressed(loss)) or self.too_low(loss, passes)

    def for_estimates(self) -> Limits:
        """Widen the limits, so that an estimate breaks one only if it would when rounded to whole cases.

        Otherwise one allowed loss and a little noise would add up to a regression.
        """
        return self._replace(
            allowed=max(self.allowed, floor(self.allowed) + HALF),
            min_passes=self.min_passes and min(self.min_passes, ceil(self.min_passes) - HALF),
            min_loss=max(self.min_loss, HALF),
        )


@dataclass(frozen=True)
class Policy:
    """A policy holds the thresholds and switches that decide a verdict."""

    critical: frozenset[str] | None = None  # None: every category
    threshold: Fraction = Fraction(1, 10)
    thresholds: Mapping[str, Fraction] = field(default_factory=dict)
    min_scores: Mapping[str, Fraction] = field(default_factory=dict)
    min_broken: int = 1
    no_worse: str | None = None  # what the judge is asked of the two sides' answers
    max_increase: Mapping[str, Fraction] = field(default_factory=dict)  # by "tokens", "cost" or "latency"
    known_failures: frozenset[str] = frozenset()
    slices: frozenset[str] = frozenset()
    strict_json: bool = False
    repeat: int = 1
    confirm: bool = True
    block_on_warning: bool = False
    require_significance: bool = False
    block_untested: bool = False
    early_stopping: bool = False

    def is_critical(self, name: str) -> bool:
        return name not in self.slices if self.critical is None else name in self.critical

    def threshold_of(self, category: str) -> Fraction:
        return self.thresholds.get(category, self.threshold)

    def is_known_failure(self, case: Case) -> bool:
        original = (
            (case.perturbed_from, f"{case.place.path}:{case.perturbed_from}") if case.perturbed_from else ()
        )
        return not self.known_failures.isdisjoint((case.category, case.id, case.address, *original))

    def counts(self, case: Case) -> bool:
        """Say whether the case can block a change."""
        return not (case.disputed or self.is_known_failure(case))

    def limits(self, name: str, size: int, *, critical: bool, has_baseline: bool = True) -> Limits:
        """Give the limits for a group with `size` cases that count."""
        min_loss = self.min_broken - HALF if self.min_broken > 1 else Fraction(0)
        min_score = self.min_scores.get(name)
        return Limits(
            allowed=max(self.threshold_of(name) * size, min_loss),
            min_passes=None if min_score is None else min_score * size,
            regression_blocks=critical or self.block_on_warning,
            min_loss=min_loss if has_baseline else Fraction(-1),  # a new suite is too low without any loss
        )
