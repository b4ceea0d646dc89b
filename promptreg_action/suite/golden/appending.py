"""Adds a case to a golden file's text, leaving every other character as it is."""

import csv
import io
import json
import re
import textwrap
from collections.abc import Sequence
from typing import Any

import yaml

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import parse_yaml, plain_name
from promptreg_action.suite.golden import tables
from promptreg_action.suite.golden.columns import Columns
from promptreg_action.text import readable_json


def with_cases(text: str, path: str, cases: Sequence[dict[str, Any]]) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    suffix = path.rpartition(".")[2].lower()
    if suffix in ("jsonl", "ndjson"):
        at, addition = len(text), _on_a_new_line(text, "".join(f"{readable_json(case)}\n" for case in cases))
    elif suffix == "json":
        at, addition = _in_brackets(text, *_json_list(text), cases)
    else:
        at, addition = _in_yaml(text, cases)
    return text[:at] + addition.replace("\n", newline) + text[at:]


def with_row(text: str, path: str, case: dict[str, Any], columns: Columns) -> str:
    """`source` is left out where the table has no such column."""
    delimiter = tables.delimiter_of(text, path, columns)
    header = tables.find_header(list(tables.delimited_rows(text, path, delimiter)), columns)
    headings = header.cells if header else []
    fields = {**case.get("vars", {}), **{key: value for key, value in case.items() if key != "vars"}}
    by_plain = {plain_name(key): key for key in fields}
    keys = [
        next((k for k in (*columns.keys_for(h, headings), by_plain.get(plain_name(h))) if k in fields), None)
        for h in headings
    ]
    filled = {key for heading in headings for key in columns.keys_for(heading, headings)}
    for key in fields.keys() - {*keys, *filled, "source"}:
        raise UserError(f"the table has no column for '{key}'", "Add the column first.", Place(path))
    cells = [_cell(fields[key]) if key else "" for key in keys]
    for cell in cells:
        if cell.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+][\d.,]+", cell):
            problem = f"a spreadsheet would run '{cell[:40]}' as a formula"
            raise UserError(problem, "Add this case to a JSON Lines or YAML file.", Place(path))
    row, newline = io.StringIO(), "\r\n" if "\r\n" in text else "\n"
    csv.writer(row, delimiter=delimiter, lineterminator=newline).writerow(cells)
    return text + ("" if text.endswith("\n") else newline) + row.getvalue()


def _cell(value: Any) -> str:
    return value if isinstance(value, str) else readable_json(value)


def _on_a_new_line(before: str, addition: str) -> str:
    return addition if not before or before.endswith("\n") else f"\n{addition}"


def _json_list(text: str) -> tuple[int, int]:
    """Find where the list's last item starts and ends."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,:]*")

    def values_from(bracket: int) -> list[tuple[Any, int, int]]:
        found, position = [], bracket + 1
        while text[position := gap.match(text, position).end()] not in "]}":  # type: ignore[union-attr]
            value, end = decoder.raw_decode(text, position)
            found.append((value, position, position := end))
        return found

    opening = len(text) - len(text.lstrip())
    if text[opening] == "{":
        members = values_from(opening)
        opening = next(
            value[1] for key, value in zip(members[::2], members[1::2], strict=True) if key[0] == "cases"
        )
    return values_from(opening)[-1][1:]


def _in_brackets(text: str, start: int, end: int, cases: Sequence[dict[str, Any]]) -> tuple[int, str]:
    """Give the place after the last item, and the new cases laid out like that item."""
    margin = text[text.rfind("\n", 0, start) + 1 : start]
    if margin.strip():
        return end, "".join(f", {readable_json(case)}" for case in cases)
    inner = re.search(r"\n([ \t]*)\S", text[start:end])
    indent = inner[1].removeprefix(margin) if inner else None
    return end, "".join(",\n" + textwrap.indent(readable_json(case, indent), margin) for case in cases)


def _in_yaml(text: str, cases: Sequence[dict[str, Any]]) -> tuple[int, str]:
    node: Any = yaml.compose(text, Loader=yaml.SafeLoader)  # whose marks count characters
    if isinstance(node, yaml.MappingNode):
        node = next(value for key, value in node.value if key.value == "cases")
    last = node.value[-1]
    if node.flow_style:
        return _in_brackets(text, last.start_mark.index, last.end_mark.index, cases)
    first_line = text[text.rfind("\n", 0, node.start_mark.index) + 1 :]
    dash = re.match(r" *- +", first_line) or re.search(r"(?m)^ *- +", first_line)
    lead = dash[0] if dash else "- "

    def item(case: dict[str, Any]) -> str:
        lines = [f"{_scalar(key)}: {_scalar(value)}\n" for key, value in case.items()]
        return f"{lead}{readable_json(case)}\n" if last.flow_style else lead + (" " * len(lead)).join(lines)

    at = node.end_mark.index
    if at < len(text):  # a comment just above the next key belongs to that key
        at = re.search(r"(?m)(?:^#.*\n)* *\Z", text[:at]).start()  # type: ignore[union-attr]
    return at, _on_a_new_line(text[:at], "".join(map(item, cases)))


def _scalar(value: Any) -> str:
    """Write a value bare only if every YAML reader would take it for the same text."""
    is_plain = isinstance(value, str) and re.fullmatch(r"[^\W\d_][\w ,.?!'()-]*", value)
    is_same = is_plain and yaml.safe_load(value) == value == parse_yaml(value, "")
    return value if is_same else readable_json(value)
