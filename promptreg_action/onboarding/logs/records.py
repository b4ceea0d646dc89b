"""Reads the records of a log file one at a time, so that its size does not matter."""

import codecs
import csv
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple

import ijson

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.limits import MOST_NESTING

LARGEST_RECORD = 10 * 10**6
_START = 2**16
# The keys under which exports hold their lists: OTLP and Tempo, then Jaeger, Langfuse and LangSmith.
_LISTS = {
    *(
        "resourceSpans",
        "resource_spans",
        "batches",
        "scopeSpans",
        "scope_spans",
        "instrumentationLibrarySpans",
    ),
    *("spans", "data", "traces", "observations", "runs", "child_runs"),
}
_Events = Iterator[tuple[str, Any]]


class Unreadable(NamedTuple):
    """This stands for a record that is damaged."""

    reason: str


def records_in(file: Path) -> Iterator[Any]:
    """Yield the file's records, with Unreadable in place of a damaged one."""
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
                yield from _items(stream)
    except (OSError, EOFError, zlib.error) as error:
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


def _unwrapped(value: Any) -> Iterator[Any]:
    """A line may be a batch of records."""
    if isinstance(value, list):
        yield from (record for item in value for record in _unwrapped(item))
    elif not isinstance(value, dict):
        yield value
    else:
        lists = [key for key, item in value.items() if _holds_records(key, type(item))]
        yield from (record for key in lists for record in _unwrapped(value[key]))
        yield from _own_record({key: item for key, item in value.items() if key not in lists}, lists)


def _holds_records(key: str, kind: type | None) -> bool:
    return (kind is list and key in _LISTS) or (kind is dict and key == "trace")


def _own_record(fields: dict[str, Any], lists: list[str]) -> Iterator[Any]:
    """What holds other records is one too if it has an input, as a Langfuse trace does."""
    if not lists or any(map(fields.get, ("input", "inputs", "messages"))):
        yield fields


def _items(stream: IO[bytes]) -> Iterator[Any]:
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)  # ijson's C parser crashes on a number past that limit
    try:
        events = ijson.basic_parse(stream, multiple_values=True)
        for event, value in events:
            yield from _streamed(event, value, events, 0)
    except (ijson.JSONError, UnicodeDecodeError, ArithmeticError):
        yield Unreadable("the JSON breaks off, and nothing after that was read")
    except RecursionError:
        yield Unreadable(f"nested over {MOST_NESTING} levels deep, and nothing after that was read")
    finally:
        sys.set_int_max_str_digits(limit)


def _streamed(event: str, value: Any, events: _Events, depth: int) -> Iterator[Any]:
    """Do as `_unwrapped` does, with only one record in memory at a time."""
    if event == "start_array":
        for inner, item in _until("end_array", events, depth):
            yield from _streamed(inner, item, events, depth + 1)
    elif event != "start_map":
        yield value
    else:
        fields, lists = {}, []
        for _, key in _until("end_map", events, depth):
            inner, item = next(events)
            if _holds_records(key, {"start_array": list, "start_map": dict}.get(inner)):
                lists.append(key)
                yield from _streamed(inner, item, events, depth + 1)
            else:
                fields[key] = _built(inner, item, events, depth + 1)
        yield from _own_record(fields, lists)


def _built(event: str, value: Any, events: _Events, depth: int) -> Any:
    if event == "start_array":
        return [_built(*each, events, depth + 1) for each in _until("end_array", events, depth)]
    if event == "start_map":
        return {key: _built(*next(events), events, depth + 1) for _, key in _until("end_map", events, depth)}
    return value


def _until(end: str, events: _Events, depth: int) -> _Events:
    if depth >= MOST_NESTING:
        raise RecursionError
    return takewhile(lambda each: each[0] != end, events)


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
