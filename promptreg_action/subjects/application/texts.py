"""Recognises a file's text in a request, a build or an index, however it was quoted, wrapped or split."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from promptreg_action.suite.passages import folded, words_of

Words = tuple[str, ...]
LARGEST_FILE = 100 * 10**6
LONG_ENOUGH = 6  # words in a row that do not match by chance
CONTEXT = 3
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")
_SEGMENT_END = re.compile(r"""[\n"`]|(?<!\w)'|'(?!\w)|[.!?;:](?=\s)|[。！？{}]""")
_VALUE = re.compile(r"""(?m)["'`]([\w-]+)["'`]|[:=,]\s*([\w.-]+)\s*[,;)]?\s*$|^\W*([\w-]+)\W*$""")


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(code, 16)) if (code := match[1] or match[2]) else "\n", text)


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)
    elif isinstance(value, str | int | float):
        yield str(value)


def triples_in(words: Sequence[str]) -> Iterator[Words]:
    return zip(words, words[1:], words[2:], strict=False)


def triples_of(texts: Iterable[str]) -> set[Words]:
    return {triple for text in texts for triple in triples_in(words_of(unescaped(text)))}


class Text:
    """This holds a source file as words in segments: its sentences, lines and string literals."""

    def __init__(self, written: str) -> None:
        self.written = written
        parts = (tuple(words_of(part)) for part in _SEGMENT_END.split(unescaped(written)))
        self.segments: list[Words] = list(filter(None, parts))
        self.words = [word for segment in self.segments for word in segment]
        self.triples = set(triples_in(self.words))

    @cached_property
    def _segment_spans(self) -> list[tuple[int, int]]:
        """Give the start and the end of the segment of each word."""
        spans: list[tuple[int, int]] = []
        for segment in self.segments:
            spans += [(len(spans), len(spans) + len(segment))] * len(segment)
        return spans

    def passages_in(self, sent: set[Words], new: set[Words]) -> Iterator[Words]:
        """List the stretches of this text that were sent and that hold one of the `new` triples."""
        triples, start = list(triples_in(self.words)), 0
        for position, triple in enumerate([*triples, ()]):
            if triple in sent:
                continue
            end, last = position + 2, -CONTEXT - 1
            for at in (n for n in range(start, position) if triples[n] in new):
                spans = self._segment_spans[at : at + 3]
                is_whole = any(
                    start <= first and after <= end and after - first > 1 for first, after in spans
                )
                if (end - start >= LONG_ENOUGH or is_whole) and at > last + CONTEXT:
                    last = at
                    yield tuple(self.words[max(start, at - 1) : min(end, at + 3 + CONTEXT)])
            start = position + 1


class Haystack:
    """A haystack is any file's content, which may be binary, prepared for searching."""

    def __init__(self, text: str) -> None:
        self._written = unescaped(text)
        self._text = folded(self._written)

    @staticmethod
    def of(file: Path | None) -> "Haystack":
        with suppress(OSError), (file or Path()).open("rb") as stream:
            return Haystack(stream.read(LARGEST_FILE).decode(errors="replace"))
        return Haystack("")

    def holds(self, words: Sequence[str]) -> bool:
        if not all(word in self._text for word in words):
            return False
        return bool(words) and bool(re.search(r"[\W_]*".join(map(re.escape, words)) + r"(?!\d)", self._text))

    def holds_most(self, segments: Sequence[Words]) -> bool:
        tried = segments[:: len(segments) // 20 or 1]
        return bool(tried) and 2 * sum(map(self.holds, tried)) >= len(tried)

    @cached_property
    def values(self) -> set[str]:
        """Give the words that stand alone, as the value of a variable does."""
        return {word for match in _VALUE.findall(self._written) for word in words_of(" ".join(match))}


def can_be_assembled(passage: Words, sources: Sequence[Haystack]) -> bool:
    """Say whether a template could have put the passage together from pieces of these sources."""
    pairs = [any(each.holds(passage[n : n + 2]) for each in sources) for n in range(len(passage) - 1)]
    return all(
        any(pairs[max(0, n - 1) : n + 1])
        or any(each.holds([word]) and word in each.values for each in sources)
        for n, word in enumerate(passage)
        if 0 < n < len(passage) - 1 or len(passage) < LONG_ENOUGH
    )
