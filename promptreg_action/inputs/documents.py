"""Parses YAML, JSON, JSON Lines and TOML into plain values that remember their lines."""

from __future__ import annotations

import json
import json.decoder
import json.scanner
import re
import sys
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, ClassVar, NoReturn

import yaml

from promptreg_action.errors import Place, UserError
from promptreg_action.inputs.limits import MOST_ALIASED_VALUES, MOST_NESTING

_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(?P<half>u[dD][89a-fA-F]..)|.)")


class Mapping(dict[str, Any]):
    line: int | None = None
    key_lines: dict[str, int] | None = None
    block_lines: dict[str, int] | None = None  # where each YAML `|` block's text starts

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


def plain(value: Any) -> Any:
    """Without the line numbers, which a template's `order.line` would find before the key."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


@cache
def plain_name(name: str) -> str:
    """What is left of a column's or variable's name, however it is typed."""
    return re.sub(r"[\s_\u200b\ufeff-]", "", unicodedata.normalize("NFKC", name).casefold())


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


def _paste_remedy(line: str) -> str | None:
    """For what copying from a chat or a web page leaves on the line that does not parse."""
    if line.lstrip().startswith("```"):
        return "Remove the ``` lines: they are Markdown, and no part of the data."
    if re.search(r"(^\s*|[:-])\xa0", line):
        return "The line has a no-break space, which only looks like a space. Retype it."
    return None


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
        mapping.block_lines = {}
        for key, value in node.value:
            mapping[key.value] = self.construct_object(value, deep=True)
            if getattr(value, "style", None) == "|":
                mapping.block_lines[key.value] = value.start_mark.line + 2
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


def _too_deep(place: Place) -> UserError:
    return UserError(f"the data is nested more than {MOST_NESTING} deep", "Flatten it.", place)


def _refuse_oversized(text: str, path: str) -> None:
    """From the parser's events: building too deep a document crashes the interpreter."""
    sizes: dict[str | None, tuple[int, int]] = {}  # of each anchor: its values, and its depth
    opened: list[list[Any]] = []
    total = aliased = 0
    for event in iter(_Loader(text).get_event, None):
        size, depth = (1 + len(event.value) // 50, 0) if isinstance(event, yaml.ScalarEvent) else (1, 0)
        if isinstance(event, yaml.AliasEvent):
            size, depth = sizes.get(event.anchor, (1, 0))
            aliased += size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, total, 0])
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, inner = opened.pop()
            sizes[anchor] = total - before, (depth := inner + 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = size, 0
        total += size
        if depth and opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if (is_deep := len(opened) + depth > MOST_NESTING) or aliased > MOST_ALIASED_VALUES:
            place = Place(path, event.start_mark.line + 1 if event.start_mark else None)
            problem = f"its aliases expand to more than {MOST_ALIASED_VALUES:,} values"
            raise _too_deep(place) if is_deep else UserError(problem, "Repeat less.", place)


def parse_document(text: str, path: str) -> Any:
    suffix = path.rpartition(".")[2].lower()
    return {"json": parse_json, "toml": _parse_toml}.get(suffix, parse_yaml)(text, path)


def _parse_toml(text: str, path: str) -> Any:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        document = tomllib.loads(text)
        if _is_too_deep(document):
            raise _too_deep(Place(path))
    except ValueError as error:
        raise UserError(f"invalid TOML: {error}", "Correct the file.", Place(path)) from error
    except RecursionError:
        raise _too_deep(Place(path)) from None
    return json.loads(json.dumps(document, default=str), object_hook=Mapping)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        inner = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    return bool(level)


def parse_yaml(text: str, path: str) -> Any:
    try:
        _refuse_oversized(text, path)
        loader = _Loader(text)
        loader.path = path
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        raise _invalid_yaml(error, text, path) from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1  # libyaml counts bytes
        raise UserError(
            f"invalid YAML: {error.reason}",
            f'Remove the character, or write it as "\\u{error.character:04x}" inside double quotes.',
            Place(path, line),
        ) from error
    except (yaml.YAMLError, ValueError, KeyError, RecursionError) as error:
        raise UserError(f"invalid YAML: {error}", "Correct the file.", Place(path)) from error


def _invalid_yaml(error: yaml.MarkedYAMLError, text: str, path: str) -> UserError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else None
    problem = f"invalid YAML: {' '.join(filter(None, [error.context, error.problem]))}"
    if "single document" in problem:
        return UserError(problem, "Remove this `---`: the file must be one document.", Place(path, line))
    # The parser often notices a fault one line late.
    for number, written in list(enumerate(text.split("\n"), 1))[: line or 0][-2:]:
        if remedy := _paste_remedy(written):
            return UserError(problem, remedy, Place(path, number))
    if "quoted scalar" in problem and error.context_mark:
        remedy = r"Check the quotes. Inside double quotes, write \\ for a backslash."
        return UserError(problem, remedy, Place(path, error.context_mark.line + 1))
    return UserError(
        problem,
        "Check the indentation (spaces, not tabs), and put quotes round text that holds ': ' or '#' "
        "or starts with a symbol.",
        Place(path, line),
    )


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
    """Each line's number and value."""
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
        raise _duplicate_key(key, Place(place.path, mapping.line_of(key)))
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
        raise _too_deep(start) from None
    if text.count("[") + text.count("{") > MOST_NESTING and _is_too_deep(value):
        raise _too_deep(start)
    # Python accepts half a surrogate pair, but no request can carry it.
    if half := next((escape for escape in _ESCAPE.finditer(text) if escape["half"]), None):
        problem = f"{half[0]} is half of a character, such as an emoji that was cut in two"
        raise UserError(problem, "Remove it.", place_of(half.start()))
    return value


def _json_remedy(error: json.JSONDecodeError, shape: str) -> str:
    if remedy := _paste_remedy(error.doc.split("\n")[error.lineno - 1]):
        return remedy
    if error.msg == "Extra data" or (error.pos == len(error.doc) and "\n" not in error.doc):
        return shape
    if error.msg.startswith(("Invalid", "Unterminated")):
        return r"Check the quotes. Inside them, write \n for a line break, \t for a tab, \\ for a backslash."
    return "Check commas and brackets. JSON needs plain double quotes, and no comments or trailing commas."


def require_version(document: Mapping, path: str, supported: int) -> None:
    version = as_text(document.get("version", 1)) or ""
    if version.removesuffix(".0") not in map(str, range(1, supported + 1)):
        raise UserError(
            f"the file has format version '{version}', and this promptreg reads up to {supported}",
            "Upgrade promptreg, or correct `version`: it names the file's format, not its revision.",
            Place(path, document.line_of("version")),
        )
