"""Finds a smallest set of pieces whose undoing fixes the broken cases. Knows nothing of files or models."""

from collections.abc import Sequence, Set
from itertools import groupby
from typing import Protocol

from promptreg_action.analysis.blame.pieces import LEVELS, Piece

MOST_PIECES = 4


class Judge(Protocol):
    """The search asks a judge whether a version loads, and whether it fixes the broken cases."""

    is_noisy: bool

    def loads(self, undone: Set[Piece]) -> bool:
        """Say whether the version without these pieces loads. This costs no call."""

    def fixes(self, undone: Set[Piece], *, afresh: bool = False) -> bool | None:
        """Say whether undoing the pieces fixes the cases. Returns None if that version does not run."""


class TooSpread(Exception):
    """No small set of pieces accounts for the broken cases."""


def smallest_undoing(pieces: Sequence[Piece], judge: Judge) -> frozenset[Piece] | None:
    """Find the fewest pieces to undo. Returns None if the answers contradict each other.

    It assumes that undoing none fails and undoing all fixes the cases. Each round is a bisection that ends at
    one piece that must go, so k culprits cost about k log n tests.
    """
    found: list[list[Piece]] = []
    rest = list(pieces)
    while True:
        piece, rest = _narrow(rest, _union(found), judge)
        found.append(piece)
        if judge.fixes(_union(found)):
            break
        if not rest or (judge.is_noisy and judge.fixes(_union([*found, rest]), afresh=True) is False):
            return None
        if len(found) == MOST_PIECES:
            raise TooSpread
    for piece in found[:-1]:
        others = [each for each in found if each is not piece]
        if judge.fixes(_union(others)):
            found = others
    if len(_union(found)) > MOST_PIECES:
        raise TooSpread
    return _union(found)


def _union(groups: Sequence[Sequence[Piece]]) -> frozenset[Piece]:
    return frozenset(piece for group in groups for piece in group)


def _narrow(pieces: list[Piece], undone: frozenset[Piece], judge: Judge) -> tuple[list[Piece], list[Piece]]:
    """Give the piece whose undoing tips the cases (or several that only load together), and earlier ones."""
    before: list[Piece] = []
    for level in range(1, LEVELS + 1):
        in_order = sorted(pieces, key=lambda piece: piece.position)
        units = [list(unit) for _, unit in groupby(in_order, key=lambda piece: piece.position[:level])]
        earlier, tipping = _bisect(units, undone | frozenset(before), judge)
        before += [piece for unit in earlier for piece in unit]
        pieces = [piece for unit in tipping for piece in unit]
    return pieces, before


def _bisect(
    units: list[list[Piece]], undone: frozenset[Piece], judge: Judge
) -> tuple[list[list[Piece]], list[list[Piece]]]:
    low, high, is_sorted, is_reversed = 0, len(units), False, False
    # If what is undone already does not load, the search is for what makes it load.
    lacks_something = len(units) > 1 and not judge.loads(undone)
    while high - low > 1:
        cuts = sorted(range(low + 1, high), key=lambda cut: abs(2 * cut - low - high))
        if not (is_sorted or lacks_something or judge.loads(undone | _union(units[: cuts[0]]))):
            # Bring together those that need each other, such as an `if` and its `endif`.
            base, is_sorted = undone | _union(units[:low]), True
            units[low:high] = sorted(
                units[low:high], key=lambda unit: not judge.loads(base | frozenset(unit))
            )
        results = ((cut, judge.fixes(undone | _union(units[:cut]))) for cut in cuts)
        usable = next(((cut, fixes) for cut, fixes in results if fixes is not None or lacks_something), None)
        if usable:
            low, high = (low, usable[0]) if usable[1] else (usable[0], high)
        elif is_reversed:
            break
        else:  # a use has to be undone before the thing that it uses
            units[low:high], is_sorted, is_reversed = units[low:high][::-1], True, True
    return units[:low], units[low:high]
