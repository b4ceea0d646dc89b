"""The texts in a prompt or a training file, as words, each with its place."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg_action.errors import Place
from promptreg_action.suite import documents

APOSTROPHES = "'\u2019\u2018\u02bb\u02bc\u02b9\u02bd\u2032\uff07`\u00b4"
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces: each letter counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
SENTENCE_END = re.compile(r"(?<=[^\W\d][.!?;])(?=\s+\S)|(?<=[\"')][.!?;])(?=\s+\S)|(?<=[。！？])(?=.)")
_WRAPPED_FROM = 60  # characters
_NEW_ITEM = re.compile(r"(?:[-*+•>#|<{]|\d+[.)]\s|[\w ]{1,20}:)")
_DANGLING = re.compile(
    r"(?i)(?:,|\b(?:the|an?|of|to|in|on|for|with|by|from|and|or|that|if|when|as|about|any|is))$"
)
_IGNORED = {**dict.fromkeys(map(ord, APOSTROPHES + "\u0307")), ord("ı"): "i"}


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text.casefold().translate(_IGNORED))


def words_of(text: str) -> list[str]:
    return _WORD.findall(folded(text))


def likeness(first: str, second: str) -> float:
    """Give the share of the shorter text's words that both have, so that a line stays itself as it grows."""
    one, other = (set(re.findall(r"\w+", text.casefold())) for text in (first, second))
    shared = len(one & other)
    return shared / min(len(one), len(other)) + shared / len(one | other) / 100 if shared else 0


class Passage(NamedTuple):
    """A passage is a text, and the place at which it starts."""

    start: Place
    text: str
    keeps_its_lines: bool = False

    def place_of(self, word: int) -> Place:
        for offset, line in enumerate(self.text.split("\n") if self.keeps_its_lines else ()):
            if (word := word - len(words_of(line))) < 0:
                return Place(self.start.path, (self.start.line or 1) + offset)
        return self.start


def passages_in(text: str, path: str) -> list[Passage]:
    suffix = path.rpartition(".")[2].lower()
    if suffix in ("jsonl", "ndjson"):
        return [
            each
            for line, row in documents.parse_json_lines(text, path)
            for each in strings_in(row, Place(path, line))
        ]
    if suffix in ("json", "yaml", "yml"):
        return list(strings_in(documents.parse_document(text, path), Place(path, 1)))
    return [Passage(Place(path, 1), text, keeps_its_lines=True)]


def strings_in(value: Any, place: Place, is_block: bool = False) -> Iterator[Passage]:
    if isinstance(value, str):
        yield Passage(place, value, is_block)
    elif isinstance(value, documents.Mapping):
        for key, item in value.items():
            block_line = (value.block_lines or {}).get(key)
            yield from strings_in(item, Place(place.path, block_line or value.line_of(key)), bool(block_line))
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item, place)


def continues(line: str, following: str) -> bool:
    """Say whether a sentence is wrapped from the end of this line onto the next."""
    line, following = line.rstrip(), following.strip()
    if not (line and following and (line[-1].isalnum() or line[-1] == ",")) or line.lstrip().startswith("#"):
        return False
    is_lower_case = following[0].islower()
    if is_lower_case and len(line) >= _WRAPPED_FROM:
        return True
    if _NEW_ITEM.match(following) or len(line.split()) < 2 or not following[0].isalnum():
        return False
    return bool(_DANGLING.search(line)) or (is_lower_case and bool(re.search(r"\w[.!?](?:\s|$)", following)))
