"""Reads a golden file, whatever its format, into one mapping for each case."""

import re
from collections.abc import Iterator
from typing import Any

from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.suite import documents
from promptreg_action.suite.documents import Mapping
from promptreg_action.suite.files import Files
from promptreg_action.suite.golden import tables
from promptreg_action.suite.golden.columns import Columns
from promptreg_action.suite.golden.evaluators import cases_of_prompt_file
from promptreg_action.suite.golden.workbooks import sheets_in
from promptreg_action.suite.prompts.github_models import is_prompt_file

FORMAT_VERSION = 1
TABLES = (".csv", ".tsv", ".xlsx")
SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", *TABLES)
QUERY_LIST = ".txt"  # read only where it is named: a golden folder may hold notes


def split_sheet(written: str) -> tuple[str, str | None]:
    match = re.fullmatch(r"(?i)(.+\.xlsx):(.+)", written)
    return (match[1], match[2]) if match else (written, None)


def read_rows(files: Files, path: str, sheet: str | None, columns: Columns, named_at: Place) -> list[Mapping]:
    name = path.lower()
    if name.endswith(QUERY_LIST):
        text = files.text(path, named_at)
        if re.match(r'\s*\{.*"query"\s*:', text):
            remedy = "Rename it to .jsonl. In a .txt file, each whole line is a query."
            raise UserError("this looks like cases in JSON", remedy, Place(path))
        lines = enumerate(text.split("\n"), 1)
        return [_query_alone(line.strip(), number) for number, line in lines if line.strip()]
    if not name.endswith(SUFFIXES):
        remedy = "Use a .json, .jsonl, .yaml, .csv, .tsv or .xlsx file, or a .txt file of queries."
        raise UserError("unknown kind of golden set", remedy, Place(path))
    if name.endswith(".xlsx"):
        rows = _sheet(sheets_in(files.content(path, named_at), path), sheet, columns, path)
        return list(tables.table_cases(rows, path, columns))
    text = files.text(path, named_at)
    if name.endswith(TABLES):
        rows = list(tables.delimited_rows(text, path, tables.delimiter_of(text, path, columns)))
        return list(tables.table_cases(rows, path, columns))
    if is_prompt_file(path, text):
        return list(cases_of_prompt_file(text, path, columns))
    entries = _entries(text, path)
    if entries and all(isinstance(entry, str) for _, entry in entries):
        return [_query_alone(query, line) for line, query in entries]
    return [columns.applied(row) for row in _objects(entries, path)]


def _query_alone(query: str, line: int | None) -> Mapping:
    row = Mapping(query=query)
    row.line = line
    return row


def _sheet(
    sheets: dict[str, list[tables.Row]], name: str | None, columns: Columns, path: str
) -> list[tables.Row]:
    if name is not None:
        if name not in sheets:
            raise UserError(f"there is no visible sheet called '{name}'", suggest(name, sheets), Place(path))
        return sheets[name]
    fitting = [title for title, rows in sheets.items() if tables.find_header(rows, columns)]
    if len(fitting) > 1:
        problem = f"several sheets hold cases: {', '.join(fitting)}"
        raise UserError(problem, f"List the ones to use, each as {path}:{fitting[0]}", Place(path))
    return sheets[fitting[0]] if fitting else max(sheets.values(), key=len, default=[])


def objects_in(text: str, path: str) -> Iterator[Mapping]:
    return _objects(_entries(text, path), path)


def _objects(entries: list[tuple[int | None, Any]], path: str) -> Iterator[Mapping]:
    for number, (line, row) in enumerate(entries, 1):
        if not isinstance(row, Mapping):
            raise UserError(
                f"entry {number} is {'a list, ' if isinstance(row, list) else ''}not a case",
                "Write each case as an object with `query` and a check"
                + (", one on each line." if line else "."),
                Place(path, line),
            )
        yield row


def _entries(text: str, path: str) -> list[tuple[int | None, Any]]:
    if path.lower().endswith((".jsonl", ".ndjson")):
        return list(documents.parse_json_lines(text, path))
    document = documents.parse_document(text, path)
    if isinstance(document, Mapping) and "cases" in document:
        documents.require_version(document, path, FORMAT_VERSION)
        document = document["cases"]
    if isinstance(document, Mapping) and ("eval_cases" in document or "evalCases" in document):
        remedy = (
            "Write each of its `eval_cases` as a case with `turns`. In a turn, `query` is the text of "
            "`user_content`, and `expected_calls` are the `tool_uses`. See docs/conversations.md."
        )
        raise UserError("this is an eval set of Google's ADK, which is not read", remedy, Place(path, 1))
    if not isinstance(document, list | None):
        raise UserError(
            "a golden set must be a list of cases", "Write a list, or put it under `cases`.", Place(path, 1)
        )
    return [(None, row) for row in document or []]
