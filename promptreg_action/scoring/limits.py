"""How far a group of cases may fall."""

from __future__ import annotations

from fractions import Fraction
from math import ceil, floor
from typing import NamedTuple

HALF = Fraction(1, 2)


class Limits(NamedTuple):
    """In cases."""

    allowed: Fraction  # the largest net loss that is no regression
    needed: Fraction | None = None  # the floor
    regression_blocks: bool = True
    least_fall: Fraction = Fraction(0)  # a floor applies to a score that fell by more

    def regressed(self, loss: float | Fraction) -> bool:
        return loss > self.allowed

    def below_floor(self, loss: float | Fraction, passes: float | Fraction) -> bool:
        return self.needed is not None and loss > self.least_fall and passes < self.needed

    def blocks(self, loss: float | Fraction, passes: float | Fraction) -> bool:
        return (self.regression_blocks and self.regressed(loss)) or self.below_floor(loss, passes)

    def for_estimates(self) -> Limits:
        """The same for whole cases, and half a case clear of them: one allowed loss and a little noise
        must not add up to a regression."""
        return self._replace(
            allowed=max(self.allowed, floor(self.allowed) + HALF),
            needed=None if self.needed is None else min(self.needed, ceil(self.needed) - HALF),
            least_fall=HALF,
        )
