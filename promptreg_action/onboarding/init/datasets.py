"""Finds files that hold test cases, and guesses which of their columns is which."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from promptreg_action.checks.json_values import parse
from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.init.candidates import own_files
from promptreg_action.suite.documents import as_text, plain_name
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden import tables
from promptreg_action.suite.golden.cases import CHECK_KEYS
from promptreg_action.suite.golden.columns import Columns, guess_columns, mapping_hint
from promptreg_action.suite.golden.nested import at_path
from promptreg_action.suite.golden.rows import SUFFIXES, TABLES, objects_in, split_sheet
from promptreg_action.suite.golden.workbooks import sheets_in

ROWS_LOOKED_AT = 500
MOST_FILES_LOOKED_AT = 200
_LIKELY_NAME = re.compile("(?i)test|eval|golden|case|example|dataset|truth|question|quer")


class Dataset(NamedTuple):
    """A dataset is a file, or a sheet, that may hold cases."""

    address: str  # FILE or FILE:SHEET
    rows: list[dict[str, Any]]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    @property
    def columns(self) -> dict[str, str]:
        """Guess the columns. One that holds objects, as Langfuse and LangSmith export them, gets a path."""
        columns = guess_columns(self.names)
        for ours, theirs in list(columns.items()):
            value = _as_object(self.rows[0].get(theirs))
            keys = list(value) if isinstance(value, dict) and ours in ("query", "expected") else []
            is_wrapper = ours == "query" or len(keys) == 1
            if key := is_wrapper and ("messages" if "messages" in keys else guess_columns(keys).get(ours)):
                columns |= {ours: f"{theirs}.{key}", **({"vars": theirs} if keys[1:] else {})}
        return columns

    @property
    def variables(self) -> list[str]:
        """List the names that a template could be filled from."""
        nested = self.columns.get("vars")
        return [*self.names, *(_as_object(self.rows[0][nested]) if nested else ())]

    def name_for(self, ours: str) -> str | None:
        own = (name for name in self.names if plain_name(name) == plain_name(ours))
        return next(own, None) or self.columns.get(ours)

    @property
    def has_cases(self) -> bool:
        return bool(self.name_for("query")) and any(map(self.name_for, CHECK_KEYS))

    @property
    def answers(self) -> list[str]:
        name = self.name_for("expected") or self.name_for("expected_intent")
        root, _, path = (name, "", "") if name in self.names else (name or "").partition(".")
        values = (
            at_path(_as_object(row.get(root)), path) if path else row.get(root or "") for row in self.rows
        )
        return [text.strip() for value in values if (text := as_text(value)) and text.strip()]


def _as_object(value: Any) -> Any:
    """Read an object, which a table holds as JSON."""
    return parse(value) if isinstance(value, str) else value


def are_labels(answers: list[str]) -> bool:
    """Say whether they come from a short list, so that each can be a category."""
    distinct = {answer.casefold() for answer in answers}
    is_spelt_one_way = len(distinct) == len(set(answers))
    return is_spelt_one_way and 1 < len(distinct) <= len(answers) / 2 and max(map(len, distinct)) <= 40


def find_datasets(files: Files) -> tuple[list[Dataset], list[UserError]]:
    """Find datasets, the likeliest first. Also say why other files that look like one cannot be read."""
    paths = (
        path
        for path in own_files(files.snapshot, SUFFIXES)
        if path.lower().endswith((*TABLES, ".jsonl")) or _LIKELY_NAME.search(path)
        if not re.search("(?i)result|snapshot", path)  # of earlier runs
    )
    found, errors, unclear = [], [], []
    for path in sorted(paths, key=lambda path: not _LIKELY_NAME.search(path))[:MOST_FILES_LOOKED_AT]:
        try:
            datasets = list(_datasets_in(files, path))
        except UserError as error:
            errors += [error] * path.lower().endswith(TABLES)
            continue
        found += [dataset for dataset in datasets if dataset.has_cases]
        unclear += [each for each in datasets if each.rows and path.lower().endswith((*TABLES, ".jsonl"))]
    return found, errors if found else [*errors, *map(_unclear, unclear)]


def _unclear(dataset: Dataset) -> UserError:
    return UserError(
        "it is unclear which columns are the query and the expected answer",
        "If these are your cases, name the file as the suite's `golden`. "
        + mapping_hint(dict.fromkeys(dataset.names)),
        Place(dataset.address),
    )


def dataset_at(files: Files, address: str) -> Dataset:
    path, sheet = split_sheet(address)
    if files.exists(path):
        with suppress(UserError):  # loading the suite will say it
            fitting = [each for each in _datasets_in(files, path) if sheet is None or each.address == address]
            return max(fitting, key=lambda each: each.has_cases, default=Dataset(address, []))
    return Dataset(address, [])


def _datasets_in(files: Files, path: str) -> Iterator[Dataset]:
    if path.lower().endswith(".xlsx"):
        sheets = sheets_in(files.content(path), path)
        for title, rows in sheets.items():
            yield _table(f"{path}:{title}" if len(sheets) > 1 else path, rows)
    elif path.lower().endswith(TABLES):
        text = files.text(path)
        delimiter = tables.delimiter_of(text, path, Columns({}, Place(path)))
        yield _table(path, list(islice(tables.delimited_rows(text, path, delimiter), ROWS_LOOKED_AT)))
    else:
        yield Dataset(path, list(islice(objects_in(files.text(path), path), ROWS_LOOKED_AT)))


def _table(address: str, rows: list[tables.Row]) -> Dataset:
    header = tables.likeliest_header(rows)
    if header is None:
        return Dataset(address, [])
    names, below = [cell.strip() for cell in header.cells], rows[rows.index(header) + 1 :][:ROWS_LOOKED_AT]
    padded = ([*row.cells, *[""] * len(names)] for row in below)
    return Dataset(address, [{n: c for n, c in zip(names, cells, strict=False) if n} for cells in padded])
