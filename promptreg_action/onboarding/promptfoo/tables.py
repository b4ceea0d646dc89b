"""Reads promptfoo's CSV files into tests as its YAML files hold them."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.promptfoo.assertions import TYPES
from promptreg_action.onboarding.promptfoo.source import Located
from promptreg_action.suite.limits import MOST_FILE_BYTES

DEFAULT_THRESHOLD = 0.75
_TYPES = "|".join(sorted(TYPES, key=len, reverse=True))
_ASSERTION = re.compile(rf"((?:not-)?(?:{_TYPES}))(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
_SHORT_NAMES = {"fn": "javascript", "eval": "javascript", "grade": "llm-rubric"}
_CONFIG = re.compile(r"__config:__expected([1-9]\d?)?:threshold")
_SPECIAL = re.compile(
    rf"__(?:expected.*|metadata:.+|description|prefix|suffix|providerOutput|metric|threshold)|{_CONFIG.pattern}"
)
_QUOTES = 'Put the whole cell in quotes, and write "" for each quotation mark inside it.'


def table_tests(text: str, path: str) -> Iterator[Located]:
    rows = _rows(text, path)
    start, header = next(rows, (Place(path, 1), []))
    names = [name.strip() for name in header]
    for name in filter(None, names):
        if names.count(name) > 1:
            raise UserError(f"two columns are called '{name}'", "Rename one.", start)
        if re.match("(?i)__|_expected", name) and not _SPECIAL.fullmatch(name):
            remedy = "promptfoo's own are spelt as __expected, __expected1, __description or __metadata:NAME."
            raise UserError(f"the column '{name}' means nothing to promptfoo", remedy, start)
    for place, cells in rows:
        if len(cells) != len(names) or any(
            cell and not name for name, cell in zip(names, cells, strict=True)
        ):
            problem = f"the row has {len(cells)} cells, and line {start.line} names {sum(map(bool, names))}"
            remedy = "Name every column on the first line, and put quotes around a cell that holds a comma."
            raise UserError(problem, remedy, place)
        test = Located(_test({name: cell for name, cell in zip(names, cells, strict=True) if name}, place))
        test.path, test.line = place
        yield test


def _rows(text: str, path: str) -> Iterator[tuple[Place, list[str]]]:
    csv.field_size_limit(MOST_FILE_BYTES)
    # promptfoo is told of another delimiter through the environment.
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Place(path, line), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError("a cell's quotation marks do not pair up", _QUOTES, Place(path, line)) from error


def _test(row: dict[str, str], place: Place) -> dict[str, Any]:
    filled = {name: cell for name, cell in row.items() if cell.strip()}
    assertions = [_assertion(cell.strip()) for name, cell in filled.items() if name.startswith("__expected")]
    metadata = {}
    for name, cell in filled.items():
        if name.startswith("__metadata:"):
            metadata[name.removeprefix("__metadata:")] = cell
        elif (config := _CONFIG.fullmatch(name)) and (index := int(config[1] or 1) - 1) < len(assertions):
            assertions[index]["threshold"] = _number(name, cell, place)
    return {
        "description": row.get("__description"),
        "vars": {name: cell for name, cell in row.items() if not name.startswith("__")},
        "assert": assertions,
        "metadata": metadata,
        "options": {name: row[f"__{name}"] for name in ("prefix", "suffix") if row.get(f"__{name}")},
        "providerOutput": row.get("__providerOutput"),
        "threshold": _number("__threshold", row["__threshold"], place) if "__threshold" in filled else None,
    }


def _number(name: str, cell: str, place: Place) -> float:
    if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]{1,9}", cell.strip()):
        raise UserError(f"under '{name}', '{cell}' is not a number", "Write it as 0.5.", place)
    return float(cell)


def _assertion(cell: str) -> dict[str, Any]:
    prefix, colon, rest = cell.partition(":")
    if colon and prefix in _SHORT_NAMES:
        return {"type": _SHORT_NAMES[prefix], "value": rest.strip()}
    if cell.startswith("file://") and ".py" in cell:
        return {"type": "python", "value": cell}
    if not (match := _ASSERTION.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = match.groups()
    return {
        "type": kind,
        "value": value and value.strip(),
        "threshold": None if kind in ("javascript", "python") else float(threshold or DEFAULT_THRESHOLD),
    }
