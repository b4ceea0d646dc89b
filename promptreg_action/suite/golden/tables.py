"""Reads a table, as people lay one out, into cases."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import Mapping, as_text, parse_json, parse_yaml, plain_name
from promptreg_action.suite.documents.syntax_errors import paste_remedy
from promptreg_action.suite.golden import promptfoo
from promptreg_action.suite.golden.columns import Columns, guess_columns, mapping_hint
from promptreg_action.suite.golden.nested import ABSENT, at_path, with_inputs_unpacked
from promptreg_action.suite.limits import MOST_FILE_BYTES
from promptreg_action.text import readable_json
from promptreg_action.values import Doubtful

ROWS_SEARCHED_FOR_A_HEADER = 20
_LISTS = ("expected_patterns", "must_not_contain", "expected_schema_keys", "tags")
_STRUCTURED = ("vars", "history", "checks", "expected_calls", "calls_match")
_SWITCHES = ("expected_clarification", "expected_refusal", "draft", "disputed")
_QUOTED_LIST = re.compile(r"""\[\s*["']""")  # as JSON or pandas writes one
_MESSAGES = re.compile(r'(\{\s*"messages"\s*:\s*)?\[\s*\{\s*"(role|content)".*"(role|content)"', re.DOTALL)
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


class Row(NamedTuple):
    """A row has its cells, and the line on which it starts."""

    line: int
    cells: Sequence[str]


def delimiter_of(text: str, path: str, columns: Columns) -> str:
    """Pick the delimiter under which a header appears.

    Counting commas would be misled by the queries' own.
    """

    def fitness(delimiter: str) -> tuple[bool, int]:
        with suppress(UserError):
            rows = list(
                islice(delimited_rows(text, path, delimiter, strict=False), ROWS_SEARCHED_FOR_A_HEADER)
            )
            if header := find_header(rows, columns) or likeliest_header(rows):
                return bool(find_header([header], columns)), len(header.cells)
        return False, 0

    return max("\t,;" if path.lower().endswith(".tsv") else ",;\t", key=fitness)


def delimited_rows(text: str, path: str, delimiter: str, *, strict: bool = True) -> Iterator[Row]:
    csv.field_size_limit(MOST_FILE_BYTES)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        remedy = 'Put the whole cell in quotes, and write "" for each quotation mark inside it.'
        raise UserError("a cell's quotation marks do not pair up", remedy, Place(path, line)) from error


def find_header(rows: Sequence[Row], columns: Columns) -> Row | None:
    """Find the row that names most of our columns. The first that names one may be a title."""

    def named(row: Row) -> int:
        keys = {key for cell in row.cells for key in columns.keys_for(cell, ())}
        has_input = keys & {"query", "vars"} or any(map(columns.is_variable, row.cells))
        return len(keys) + 1 if has_input else 0

    best = max(rows[:ROWS_SEARCHED_FOR_A_HEADER], key=named, default=None)
    return best if best and named(best) else None


def likeliest_header(rows: Sequence[Row]) -> Row | None:
    def likelihood(row: Row) -> tuple[bool, int]:
        return "query" in guess_columns(row.cells), min(2, sum(map(bool, row.cells)))

    return max(rows[:ROWS_SEARCHED_FOR_A_HEADER], key=likelihood, default=None)


def table_cases(rows: Sequence[Row], path: str, columns: Columns) -> Iterator[Mapping]:
    promptfoo.refuse_assertions(rows, path)
    header = find_header(rows := _with_nested_cells(rows, columns, path), columns)
    if header is None and (likely := likeliest_header(rows)):
        problem = f"there is no '{columns.theirs.get('query', 'query')}' column"
        below = next((row.cells for row in rows if row.line > likely.line), [])
        example = {
            name.strip(): cell for name, cell in zip_longest(likely.cells, below) if name and name.strip()
        }
        raise UserError(problem, mapping_hint(example), Place(path, likely.line))
    if header is None:
        return
    headings = [cell.strip() for cell in header.cells]
    keys = [columns.keys_for(heading, headings) for heading in headings]
    _check_header(headings, columns, Place(path, header.line))
    for row in rows[rows.index(header) + 1 :]:
        if list(map(str.strip, row.cells)) == headings:  # as where two exports were joined
            continue
        if "".join(row.cells).strip() == "```":
            raise UserError("the row is no case", str(paste_remedy("```")), Place(path, row.line))
        for number, cell in enumerate(row.cells):
            if cell.strip() and number >= len(headings):
                raise UserError(
                    f"the row has {len(row.cells)} cells, and the header has {len(headings)}",
                    "Put quotes around a cell that holds the separator, or name the column.",
                    Place(path, row.line),
                )
        yield _case(row, headings, keys, columns, Place(path, row.line))


def _with_nested_cells(rows: Sequence[Row], columns: Columns, path: str) -> Sequence[Row]:
    """Add a column for each path in `columns` that leads into a cell's JSON, in place of that cell's."""
    for header in rows[:ROWS_SEARCHED_FOR_A_HEADER] if columns.paths else ():
        names = list(map(plain_name, header.cells))
        steps = (
            each.partition(".") for each in dict.fromkeys(columns.paths) if plain_name(each) not in names
        )
        if paths := [
            (names.index(plain_name(root)), rest) for root, _, rest in steps if plain_name(root) in names
        ]:
            break
    else:
        return rows
    kept = [number for number in range(len(names)) if number not in dict(paths)]

    def nested(number: int, cell: str, rest: str, line: int) -> str:
        value = (
            at_path(_parsed(header.cells[number], cell, Place(path, line)), rest) if cell.strip() else None
        )
        return "" if value is ABSENT or value is None else as_text(value) or readable_json(value)

    flat = [
        Row(header.line, [*(header.cells[n] for n in kept), *(f"{header.cells[n]}.{r}" for n, r in paths)])
    ]
    for line, written in rows[rows.index(header) + 1 :]:
        cells = [*written, *[""] * len(names)]
        inner = (nested(number, cells[number], rest, line) for number, rest in paths)
        flat.append(Row(line, [*(cells[n] for n in kept), *inner, *written[len(names) :]]))
    return flat


def _check_header(headings: list[str], columns: Columns, place: Place) -> None:
    names = [plain_name(heading) for heading in headings if heading]
    for heading in headings:
        if names.count(plain_name(heading)) > 1:
            raise UserError(f"two columns are called '{heading}'", "Rename one.", place)
    for ours, theirs in columns.theirs.items():
        if plain_name(theirs) not in names and plain_name(ours) not in names:
            remedy = f"It has {', '.join(filter(None, headings))}."
            raise UserError(f"`columns` names '{theirs}', and there is no such column", remedy, place)


def _case(row: Row, headings: list[str], keys: list[list[str]], columns: Columns, place: Place) -> Mapping:
    case, variables = Mapping(), {}
    case.line = row.line
    cells = [*row.cells, *[""] * len(headings)]
    for heading, own_keys, cell in zip(headings, keys, cells, strict=False):
        for key in own_keys:
            if isinstance(cell, Doubtful) and key not in ("id", "tags", "failure_mode", "source"):
                raise cell.error
            if cell.strip() or key == "category":
                case[key] = _value(key, cell, place)
            elif key == "query":
                raise UserError(
                    f"the row has nothing under '{heading}'", "Fill it in, or delete the row.", place
                )
        if heading and not own_keys:
            name = re.sub(r"[\s-]+", "_", heading.casefold())
            if not columns.keys_for(heading, ()):
                case[name] = cell.strip()
            is_input = columns.variables is None and not re.match("expect|must_|query$", name)
            if is_input or columns.is_variable(heading):
                name = name.rpartition(".")[2] if heading in columns.paths else name
                variables[name] = cell if isinstance(cell, Doubtful) else cell.strip()
    if variables and isinstance(own := case.get("vars", {}), dict):
        case["vars"] = {**variables, **own}
    # Exports keep a conversation as JSON in one cell.
    if _MESSAGES.match(case.get("query", "")):
        case["query"] = _parsed("query", case["query"], place)
    return with_inputs_unpacked(case)


def _value(key: str, cell: str, place: Place) -> Any:
    text = cell.strip()
    is_list = key in (*_LISTS, "expected", "expected_intent") and _QUOTED_LIST.match(text)
    if key in _STRUCTURED or is_list or (key in _LISTS and text == "[]"):
        return _parsed(key, text, place)
    if key in _SWITCHES:
        return _BOOLEANS.get(text.casefold(), text)
    if key in _LISTS:
        separator = "[\n,;]" if key in ("expected_schema_keys", "tags") else "\n"
        return [item.strip() for item in re.split(separator, text) if item.strip()]
    return text


def _parsed(key: str, text: str, place: Place) -> Any:
    with suppress(UserError):  # YAML cannot read an emoji as JSON escapes it
        return _unplaced(parse_json(text, place.path), place.line)
    try:
        return _unplaced(parse_yaml(text, place.path), place.line)
    except UserError as error:
        raise UserError(f"under '{key}', {error.problem}", "Write the cell as JSON.", place) from error


def _unplaced(value: Any, line: int | None) -> Any:
    """Put the row's line in place of the lines within its cell."""
    if isinstance(value, Mapping):
        value = Mapping({key: _unplaced(item, line) for key, item in value.items()})
        value.line = line
    return [_unplaced(item, line) for item in value] if isinstance(value, list) else value
