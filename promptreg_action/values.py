"""Parsed values, which remember their lines and spellings."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import Any

from promptreg_action.errors import UserError


class Mapping(dict[str, Any]):
    """This mapping remembers the lines on which it and its keys were written."""

    line: int | None = None
    key_lines: dict[str, int] | None = None
    block_lines: dict[str, int] | None = None  # where each YAML `|` block's text starts

    def line_of(self, key: str) -> int | None:
        return (self.key_lines or {}).get(key, self.line)


class TypedNumber(float):
    """This number keeps its spelling, so that version 1.10 is not read as 1.1 where text is meant."""

    def __init__(self, spelling: str) -> None:
        if not math.isfinite(self):
            raise ValueError(f"{spelling[:20]} is not a number that a request can carry")
        self.spelling = spelling

    def __str__(self) -> str:
        return self.spelling


class Doubtful(str):
    """This is a spreadsheet's cell that may not show what was typed. It is refused wherever it is used."""

    error: UserError


def as_text(value: object) -> str | None:
    """Give a scalar as it was typed, and None for anything else."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, str | int | float) else None


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def document_text(block: Any) -> str | None:
    """Give the text of a message's `document` or `search_result` block, or None if it has none."""
    if not (isinstance(block, dict) and block.get("type") in ("document", "search_result")):
        return None
    source = block["source"] if isinstance(block.get("source"), dict) else block
    parts = [source.get("data")] if source.get("type") == "text" else listed(source.get("content"))
    texts = [part.get("text") if isinstance(part, dict) else part for part in parts]
    if not any(texts):
        return None
    return "\n".join(str(each) for each in (block.get("title"), block.get("context"), *texts) if each)


def plain(value: Any) -> Any:
    """Drop the line numbers, which a template's `order.line` would find before the key."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


@cache
def plain_name(name: str) -> str:
    """Reduce a column's or variable's name to what stays the same, however it is typed."""
    return re.sub(r"[\s_\u200b\ufeff-]", "", unicodedata.normalize("NFKC", name).casefold())


def line_at(document: object, keys: Iterable[object]) -> int | None:
    """Give the line of the deepest of `keys` that the document has."""
    line = None
    for key in keys:
        if not isinstance(document, Mapping) or str(key) not in document:
            break
        line, document = document.line_of(str(key)), document[str(key)]
    return line
