"""Reads the records of a log file one at a time, so that its size does not matter."""

import codecs
import csv
import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import ijson

from promptreg_action.errors import Place, UserError

LARGEST_RECORD = 10 * 10**6
_START = 2**16
_LISTS = {
    "resourceSpans": "resourceSpans.item.scopeSpans.item.spans.item",
    **{key: f"{key}.item" for key in ("data", "runs", "spans")},
}


class Unreadable(NamedTuple):
    reason: str


def records_in(file: Path) -> Iterator[Any]:
    """Gives Unreadable in place of a damaged record."""
    is_packed = file.suffix.lower() == ".gz"
    suffix = Path(file.stem if is_packed else file.name).suffix.lower()
    try:
        with gzip.open(file) if is_packed else file.open("rb") as opened:
            stream: Any = opened
            start = stream.read(_START)
            if b"\0" in start:
                raise UserError(
                    "the file is not UTF-8 text", "Export it as JSON, JSON Lines or CSV.", Place(str(file))
                )
            stream.seek(len(codecs.BOM_UTF8) * start.startswith(codecs.BOM_UTF8))
            start = start.removeprefix(codecs.BOM_UTF8).lstrip()
            if suffix == ".csv":
                yield from _rows(stream)
            elif _has_a_record_on_each_line(start, suffix):
                yield from _lines(stream)
            else:
                yield from _items(stream, start)
    except (OSError, EOFError) as error:
        raise UserError(
            f"cannot read it: {error}", "Check the path and the file.", Place(str(file))
        ) from error


def _has_a_record_on_each_line(start: bytes, suffix: str) -> bool:
    if suffix in (".jsonl", ".ndjson") and not re.match(rb"[{\[]\s*\n", start):
        return True
    return bool(re.match(rb"\{[^\n]*\}\s*\n\s*\{", start)) or not start.startswith((b"{", b"["))


def _lines(stream: IO[bytes]) -> Iterator[Any]:
    while line := stream.readline(LARGEST_RECORD):
        if len(line) == LARGEST_RECORD:
            while line and not line.endswith(b"\n"):
                line = stream.readline(LARGEST_RECORD)
            yield Unreadable(f"over {LARGEST_RECORD // 10**6} MB")
        elif line.strip():
            try:
                yield from _unwrapped(json.loads(line))
            except (ValueError, RecursionError):
                yield Unreadable("not valid JSON")


def _unwrapped(value: Any) -> list[Any]:
    """A line may be a batch of records."""
    key = next((key for key in _LISTS if isinstance(value, dict) and isinstance(value.get(key), list)), None)
    found = [value]
    for step in _LISTS[key].split(".") if key else ["item"] * isinstance(value, list):
        if step == "item":
            found = [item for each in found if isinstance(each, list) for item in each]
        else:
            found = [each.get(step) for each in found if isinstance(each, dict)]
    return found


def _items(stream: IO[bytes], start: bytes) -> Iterator[Any]:
    try:
        yield from ijson.items(stream, _prefix(start), multiple_values=True, use_float=True)
    except (ijson.JSONError, UnicodeDecodeError):
        yield Unreadable("the JSON breaks off, and nothing after that was read")


def _prefix(start: bytes) -> str:
    """Where the records are in the document."""
    try:
        for prefix, event, _ in ijson.parse(start):
            if event == "start_array" and prefix in ("", *_LISTS):
                return _LISTS.get(prefix, "item")
    except (ijson.JSONError, UnicodeDecodeError):  # this is only its start
        pass
    return ""


def _rows(stream: IO[bytes]) -> Iterator[Any]:
    csv.field_size_limit(LARGEST_RECORD)
    with io.TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape", newline="") as text:
        try:
            first = text.readline(_START)
            dialect: Any = {"delimiter": max(",;\t", key=first.count), "skipinitialspace": True}
            names = [name.strip().lower() for name in next(csv.reader([first], **dialect), [])]
            for cells in filter(lambda cells: "".join(cells).strip(), csv.reader(text, **dialect)):
                is_damaged = re.search("[\udc80-\udcff]", "".join(cells))
                yield Unreadable("not UTF-8") if is_damaged else dict(zip(names, cells, strict=False))
        except csv.Error:
            yield Unreadable("the CSV breaks off, and nothing after that was read")
