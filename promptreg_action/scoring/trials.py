"""What is scored: each case's outcomes on the two sides, and the terms they are judged by."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from promptreg_action.scoring.cases import Case
from promptreg_action.scoring.checks import Outcome

OVERALL = "overall"


@dataclass(frozen=True)
class Terms:
    critical: frozenset[str] | None = None  # None: every category
    threshold: Fraction = Fraction(1, 10)
    thresholds: Mapping[str, Fraction] = field(default_factory=dict)
    floors: Mapping[str, Fraction] = field(default_factory=dict)
    known_failures: frozenset[str] = frozenset()

    def is_critical(self, category: str) -> bool:
        return self.critical is None or category in self.critical

    def is_known_failure(self, case: Case) -> bool:
        return not self.known_failures.isdisjoint((case.category, case.id, f"{case.place.path}:{case.id}"))


@dataclass(frozen=True)
class Trial:
    """One case's samples. The baseline has none in a suite that is new."""

    case: Case
    baseline: tuple[Outcome, ...]
    candidate: tuple[Outcome, ...]
    # Both sides ask one model the same thing, or the baseline has no form of the case: no loss can hide here.
    tied: bool = False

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
        return (self.before, self.after) == ("fail", "pass")
