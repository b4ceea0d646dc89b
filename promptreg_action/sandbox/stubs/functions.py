"""What is known about a function in a source file, whatever its language."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    """An edit replaces a range of a source file's bytes."""

    start: int  # in bytes of UTF-8
    end: int
    text: str


class Function(NamedTuple):
    """This describes a function in a source file, and how to stub it."""

    names: tuple[str, ...]  # each from the top of the file, as in `Shop.refund`; the first is the one shown
    line: int
    span: range  # its bytes
    body: str  # without comments and layout
    stub: Callable[[str, str], list[Edit]]  # given the stub's name, and its result as JSON
    labels: tuple[str, ...] = ()  # other names by which a model may know it

    def answers_to(self, name: str) -> bool:
        """Any end of a dotted name will do. A name that starts with a dot must be the whole."""
        return any(f".{own}" == name or f".{own}".endswith(f".{name}") for own in self.names)

    def is_inside(self, other: "Function") -> bool:
        return self.span != other.span and self.span.start in other.span


def edited(source: bytes, edits: Iterable[Edit]) -> bytes:
    for start, end, text in sorted(edits, reverse=True):
        source = source[:start] + text.encode() + source[end:]
    return source
