"""A sentence of ours with other people's text kept apart, so that each view can quote that text safely."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction


class Quoted(str):
    """This text is shown in quotation marks, so that its ends can be seen."""


class Setting(str):
    """The reader copies this text into a file, so it is never shortened."""


class Phrase:
    """`template` is our own wording, with `{}` for each value. Strings are quoted; numbers are not."""

    def __init__(self, template: str, *values: str | int | Phrase) -> None:
        self.template = template
        self.values = values

    @staticmethod
    def join(separator: str, parts: Iterable[str | Phrase]) -> Phrase:
        values = tuple(parts)
        return Phrase(separator.join("{}" for _ in values), *values)

    def render(self, quote: Callable[[str], str], marks: str = '"') -> str:
        def show(value: str | int | Phrase) -> str:
            if isinstance(value, Phrase):
                return value.render(quote, marks)
            if isinstance(value, Quoted):
                return f"{marks}{quote(value)}{marks}"
            return quote(value) if isinstance(value, str) else str(value)

        return self.template.format(*map(show, self.values))

    def mapped(self, change: Callable[[str], str]) -> Phrase:
        """Apply the change to other people's text, and leave our own wording alone."""
        values = (
            v.mapped(change) if isinstance(v, Phrase) else type(v)(change(v)) if isinstance(v, str) else v
            for v in self.values
        )
        return Phrase(self.template, *values)

    def __str__(self) -> str:
        return self.render(str)


def count(number: int, noun: str) -> Phrase:
    return Phrase(f"{number} {noun}{'' if number == 1 else 's'}")


def share(fraction: Fraction) -> Phrase:
    return Phrase(f"{float(fraction * 100):g}%")


def listed(items: Sequence[str | Phrase], most: int = 6) -> Phrase:
    *first, last = [*items[:most], Phrase("{} more", len(items) - most)] if items[most:] else items
    return Phrase("{} and {}", Phrase.join(", ", first), last) if first else Phrase("{}", last)
