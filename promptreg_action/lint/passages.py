"""The texts in a prompt or a training file, as words, each with its place."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.inputs import documents
from promptreg_action.inputs.twins import APOSTROPHES

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts with no spaces: each letter counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_IGNORED = {**dict.fromkeys(map(ord, APOSTROPHES + "\u0307")), ord("ı"): "i"}


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text.casefold().translate(_IGNORED)))


class Passage(NamedTuple):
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
            for each in _strings(row, Place(path, line))
        ]
    if suffix in ("json", "yaml", "yml"):
        parse = documents.parse_json if suffix == "json" else documents.parse_yaml
        return list(_strings(parse(text, path), Place(path, 1)))
    return [Passage(Place(path, 1), text, keeps_its_lines=True)]


def passages_in_template(text: str, path: str) -> list[Passage]:
    try:
        return passages_in(text, path)
    except UserError:  # an include need not be what its name says
        return [Passage(Place(path, 1), text, keeps_its_lines=True)]


def _strings(value: Any, place: Place, is_block: bool = False) -> Iterator[Passage]:
    if isinstance(value, str):
        yield Passage(place, value, is_block)
    elif isinstance(value, documents.Mapping):
        for key, item in value.items():
            block_line = (value.block_lines or {}).get(key)
            yield from _strings(item, Place(place.path, block_line or value.line_of(key)), bool(block_line))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, place)
