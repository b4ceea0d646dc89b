"""JSON and JSON Lines."""

import json
import json.decoder
import json.scanner
import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NoReturn

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents.syntax_errors import duplicate_key, is_too_deep, paste_remedy, too_deep
from promptreg_action.suite.limits import MOST_NESTING
from promptreg_action.values import Mapping, TypedNumber

_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(?P<half>u[dD][89a-fA-F]..)|.)")


def parse_json(text: str, path: str) -> Any:
    if not text.strip():
        return None
    newlines = [match.start() for match in re.finditer("\n", text)]

    def parse_object(start: tuple[str, int], strict: bool, scan: Any, *rest: Any) -> tuple[Mapping, int]:
        lines = []

        def scan_value(text: str, offset: int) -> Any:
            lines.append(bisect_left(newlines, offset) + 1)
            return scan(text, offset)

        pairs, end = json.decoder.JSONObject(start, strict, scan_value, *rest)  # type: ignore[attr-defined]
        return _mapping(pairs, Place(path, bisect_left(newlines, start[1]) + 1), lines), end

    # Only the scanner written in Python tells where a value starts.
    decoder = json.JSONDecoder(
        parse_float=TypedNumber, parse_constant=_refuse_constant, object_pairs_hook=list
    )
    decoder.parse_object = parse_object  # type: ignore[attr-defined]
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return _decode(decoder, text, Place(path, 1), "A .json file holds one value; name JSON Lines .jsonl.")


def parse_json_lines(text: str, path: str) -> list[tuple[int, Any]]:
    """Give each line's number and value."""
    place = Place(path)
    decoder = json.JSONDecoder(
        parse_float=TypedNumber,
        parse_constant=_refuse_constant,
        object_pairs_hook=lambda pairs: _mapping(pairs, place),
    )
    shape = "Write one whole JSON object on each line, with no comma after it; name a JSON list .json."
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = Place(path, number)
            values.append((number, _decode(decoder, line, place, shape)))
    return values


def _mapping(pairs: list[tuple[str, Any]], place: Place, lines: Sequence[int] = ()) -> Mapping:
    mapping = Mapping(pairs)
    mapping.line = place.line
    mapping.key_lines = {key: line for (key, _), line in zip(pairs, lines, strict=False)}
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        key = next(key for key in keys if keys.count(key) > 1)
        raise duplicate_key(key, Place(place.path, mapping.line_of(key)))
    return mapping


class _NotANumber(Exception):
    """Python writes NaN for an empty cell, and would read it back as the text 'nan'."""


def _refuse_constant(name: str) -> NoReturn:
    raise _NotANumber(name)


def _decode(decoder: json.JSONDecoder, text: str, start: Place, shape: str) -> Any:
    """`shape` is the remedy for a text that holds more or less than one value."""

    def place_of(offset: int) -> Place:
        return Place(start.path, (start.line or 1) + text.count("\n", 0, offset))

    try:
        value = decoder.decode(text)
    except _NotANumber as error:
        tokens = re.finditer(r'"(?:\\.|[^"\\])*"|(NaN|Infinity)', text)
        place = place_of(next(token.start() for token in tokens if token[1]))
        raise UserError(f"invalid JSON: {error} is not a value", "Write null or a number.", place) from error
    except json.JSONDecodeError as error:
        problem = f"invalid JSON at column {error.colno}: {re.sub('( starting)? at$', '', error.msg)}"
        raise UserError(problem, _json_remedy(error, shape), place_of(error.pos)) from error
    except ValueError as error:
        raise UserError(f"invalid JSON: {error}", "Correct the file.", start) from error
    except RecursionError:
        raise too_deep(start) from None
    if text.count("[") + text.count("{") > MOST_NESTING and is_too_deep(value):
        raise too_deep(start)
    # Python accepts half a surrogate pair, but no request can carry it.
    if half := next((escape for escape in _ESCAPE.finditer(text) if escape["half"]), None):
        problem = f"{half[0]} is half of a character, such as an emoji that was cut in two"
        raise UserError(problem, "Remove it.", place_of(half.start()))
    return value


def _json_remedy(error: json.JSONDecodeError, shape: str) -> str:
    if remedy := paste_remedy(error.doc.split("\n")[error.lineno - 1]):
        return remedy
    if error.msg == "Extra data" or (error.pos == len(error.doc) and "\n" not in error.doc):
        return shape
    if error.msg.startswith(("Invalid", "Unterminated")):
        return r"Check the quotes. Inside them, write \n for a line break, \t for a tab, \\ for a backslash."
    return "Check commas and brackets. JSON needs plain double quotes, and no comments or trailing commas."
