"""Parses YAML, JSON and JSON Lines into plain values that remember their lines."""

from __future__ import annotations

import json
import json.decoder
import json.scanner
import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, ClassVar

import yaml

from promptreg_action.errors import Place, UserError


class Mapping(dict[str, Any]):
    line: int | None = None
    key_lines: dict[str, int] | None = None

    def line_of(self, key: str) -> int | None:
        return (self.key_lines or {}).get(key, self.line)


class TypedNumber(float):
    """Keeps its spelling, so that version 1.10 is not read as 1.1 where text is meant."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __str__(self) -> str:
        return self.spelling


def as_text(value: object) -> str | None:
    """A scalar as it was typed; None for anything else."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value) if isinstance(value, str | int | float) else None


def line_at(document: object, keys: Iterable[object]) -> int | None:
    """The line of the deepest of `keys` that the document has."""
    line = None
    for key in keys:
        if not isinstance(document, Mapping) or str(key) not in document:
            break
        line, document = document.line_of(str(key)), document[str(key)]
    return line


def _duplicate_key(key: str, place: Place) -> UserError:
    return UserError(f"the key '{key}' appears twice", "Keep one: the second would hide the first.", place)


class _Loader(yaml.CSafeLoader):
    """Only JSON's spellings are numbers and booleans, so `no`, `007`, `12:30` and dates stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    path: str

    def located_mapping(self, node: yaml.MappingNode) -> Mapping:
        mapping = Mapping()
        mapping.line, mapping.key_lines = node.start_mark.line + 1, {}
        for key, _ in node.value:
            place = Place(self.path, key.start_mark.line + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise UserError("invalid YAML", "Put quotes round a value that starts with '{'.", place)
            if key.value in mapping.key_lines and key.value != "<<":
                raise _duplicate_key(key.value, place)
            mapping.key_lines[key.value] = key.start_mark.line + 1
        self.flatten_mapping(node)
        for key, value in node.value:
            mapping[key.value] = self.construct_object(value, deep=True)
        return mapping


for _tag, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|True|TRUE|false|False|FALSE", list("tTfF")),
    ("int", r"-?(0|[1-9][0-9]{0,99})", list("-0123456789")),
    ("float", r"-?(\.[0-9]+|(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?)", list("-.0123456789")),
    ("merge", r"<<", ["<"]),
):
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), _first)
_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.located_mapping)
_Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: TypedNumber(node.value))
for _tag in ("binary", "set", "timestamp"):  # JSON has no such values, so no request could hold them
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.yaml_constructors[None])


def parse_yaml(text: str, path: str) -> Any:
    try:
        loader = _Loader(text)
        loader.path = path
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise UserError(
            f"invalid YAML: {' '.join(filter(None, [error.context, error.problem]))}",
            "Check the indentation (spaces, not tabs), and put quotes round text that holds ': ' or '#'.",
            Place(path, mark.line + 1 if mark else None),
        ) from error
    except (yaml.YAMLError, ValueError, KeyError, RecursionError) as error:
        raise UserError(f"invalid YAML: {error}", "Correct the file.", Place(path)) from error


def parse_json(text: str, path: str) -> Any:
    newlines = [match.start() for match in re.finditer("\n", text)]

    def parse_object(text_and_offset: tuple[str, int], *rest: Any) -> tuple[Mapping, int]:
        pairs, end = json.decoder.JSONObject(text_and_offset, *rest)  # type: ignore[attr-defined]
        return _mapping(pairs, Place(path, bisect_left(newlines, text_and_offset[1]) + 1)), end

    # Only the scanner written in Python tells where an object starts.
    decoder = json.JSONDecoder(parse_float=TypedNumber, object_pairs_hook=list)
    decoder.parse_object = parse_object  # type: ignore[attr-defined]
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return _decode(decoder, text, Place(path, 1), "Correct it: JSON has no comments or trailing commas.")


def parse_json_lines(text: str, path: str) -> list[tuple[int, Any]]:
    """Each line's number and value."""
    place = Place(path)
    decoder = json.JSONDecoder(
        parse_float=TypedNumber, object_pairs_hook=lambda pairs: _mapping(pairs, place)
    )
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = Place(path, number)
            values.append(
                (number, _decode(decoder, line, place, "Write one whole JSON object on each line."))
            )
    return values


def _mapping(pairs: list[tuple[str, Any]], place: Place) -> Mapping:
    mapping = Mapping(pairs)
    mapping.line = place.line
    if len(mapping) < len(pairs):
        keys = [key for key, _ in pairs]
        raise _duplicate_key(next(key for key in keys if keys.count(key) > 1), place)
    return mapping


def _decode(decoder: json.JSONDecoder, text: str, start: Place, remedy: str) -> Any:
    try:
        return decoder.decode(text)
    except json.JSONDecodeError as error:
        place = Place(start.path, (start.line or 1) + error.lineno - 1)
        raise UserError(f"invalid JSON at column {error.colno}: {error.msg}", remedy, place) from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"invalid JSON: {error}", remedy, start) from error


def require_version(document: Mapping, path: str, supported: int) -> None:
    version = document.get("version", 1)
    if str(version) not in map(str, range(1, supported + 1)):
        raise UserError(
            f"the file has format version {version}, and this promptreg reads up to {supported}",
            "Upgrade promptreg, or correct `version`: it names the file's format, not its revision.",
            Place(path, document.line_of("version")),
        )
