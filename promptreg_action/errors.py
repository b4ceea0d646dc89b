"""Problems that the user can fix. Each ends the run with exit code 2 and no traceback."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from typing_extensions import Self

EXIT_BAD_INPUT = 2
EXIT_CRASH = 4
EXIT_INTERRUPTED = 130


class Place(NamedTuple):
    """A place is a file, and perhaps a line in it."""

    path: str
    line: int | None = None

    def after(self, text: str) -> Place:
        return Place(self.path, (self.line or 1) + text.count("\n"))

    def __str__(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class UserError(Exception):
    """This error names a problem that the user can fix, and its remedy."""

    options: Sequence[str] = ()  # for the user to choose from, after the remedy

    def __init__(self, problem: str, remedy: str, place: Place | None = None) -> None:
        super().__init__(f"{place}: {problem}" if place else problem)
        self.problem = problem
        self.remedy = remedy
        self.place = place

    def mapped(self, change: Callable[[str], str]) -> Self:
        """Return the same error with `change` applied to its text."""
        error = type(self)(change(self.problem), change(self.remedy), self.place)
        error.options = list(map(change, self.options))
        return error


# Makes the error for a problem and its remedy, naming the case or suite and the line.
Complain = Callable[[str, str], UserError]


def at(place: Place, subject: str) -> Complain:
    return lambda problem, remedy: UserError(f"{subject} {problem}", remedy, place)


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """Give a remedy for a name that is not among `choices`."""
    names = sorted(set(choices))
    if match := nearest(word, names):
        return f"Did you mean '{match}'?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
