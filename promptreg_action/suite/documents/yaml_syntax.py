"""YAML, in which text stays as it was typed."""

import re
from typing import Any, ClassVar

import yaml

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents.syntax_errors import duplicate_key, paste_remedy, too_deep
from promptreg_action.suite.limits import MOST_ALIASED_VALUES, MOST_NESTING
from promptreg_action.values import Mapping, TypedNumber


class _Loader(yaml.CSafeLoader):
    """Only JSON's spellings are numbers and booleans, so `no`, `007`, `12:30` and dates stay text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    path: str

    def located_mapping(self, node: yaml.MappingNode) -> Mapping:
        if not isinstance(node, yaml.MappingNode):
            raise ValueError("!!map is on a value that is no mapping")
        mapping = Mapping()
        mapping.line, mapping.key_lines = node.start_mark.line + 1, {}
        for key, _ in node.value:
            place = Place(self.path, key.start_mark.line + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise UserError("invalid YAML", "Put quotes around a value that starts with '{'.", place)
            if key.value in mapping.key_lines and key.value != "<<":
                raise duplicate_key(key.value, place)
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
# JSON has no such values, so no request could hold them.
for _tag in ("binary", "set", "timestamp", "omap", "pairs"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.yaml_constructors[None])


def _refuse_oversized(text: str, path: str) -> None:
    """Measure the document by the parser's events, since building too deep a one crashes the interpreter."""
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
            if event.anchor:
                sizes[event.anchor] = 1, MOST_NESTING  # until it ends, an alias to it would nest for ever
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
            remedy = "Use fewer aliases, or split the file."
            raise too_deep(place) if is_deep else UserError(problem, remedy, place)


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
    except (yaml.YAMLError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise UserError(f"invalid YAML: {error}", "Correct the file.", Place(path)) from error


def _invalid_yaml(error: yaml.MarkedYAMLError, text: str, path: str) -> UserError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else None
    problem = f"invalid YAML: {' '.join(filter(None, [error.context, error.problem]))}"
    if "nesting depth" in problem:  # libyaml reads ahead, and may meet its own limit first
        return too_deep(Place(path, line))
    if "single document" in problem:
        return UserError(problem, "Remove this `---`: the file must be one document.", Place(path, line))
    # The parser often notices an error one line late.
    for number, written in list(enumerate(text.split("\n"), 1))[: line or 0][-2:]:
        if remedy := paste_remedy(written):
            return UserError(problem, remedy, Place(path, number))
    if "quoted scalar" in problem and error.context_mark:
        remedy = r"Check the quotes. Inside double quotes, write \\ for a backslash."
        return UserError(problem, remedy, Place(path, error.context_mark.line + 1))
    return UserError(
        problem,
        "Check the indentation (spaces, not tabs), and put quotes around text that holds ': ' or '#' "
        "or starts with a symbol.",
        Place(path, line),
    )
