"""Reads the sheets of an .xlsx file as the text that their cells show."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.golden.tables import Row
from promptreg_action.suite.limits import MOST_CELLS, MOST_FILE_BYTES
from promptreg_action.values import Doubtful

_RETYPE = "Format the column as Text, and type the value again."
_PLAIN_NUMBER = re.compile(r"(0+)(?:\.(0+))?(%?)")


def sheets_in(content: bytes, path: str) -> dict[str, list[Row]]:
    """Read the visible sheets."""
    import openpyxl

    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()) > MOST_FILE_BYTES:
            problem = f"unpacked, the file is larger than the limit of {MOST_FILE_BYTES // 10**6} MB"
            raise UserError(problem, "Split it into several.", Place(path))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only).worksheets
                for data_only in (True, False)
            )
            return {
                sheet.title: list(_rows(sheet, written, path))
                for sheet, written in zip(values, formulas, strict=True)
                if sheet.sheet_state == "visible"
            }
    except UserError:
        raise
    except Exception as error:  # the library has no one error for a damaged file
        remedy = "Save it as an Excel Workbook (.xlsx) with no password, or as CSV UTF-8."
        raise UserError(f"the file is not a readable workbook: {error}", remedy, Place(path)) from error


def _rows(sheet: Any, written: Any, path: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    written.reset_dimensions()
    seen = 0
    for line, (cells, sources) in enumerate(zip(sheet.rows, written.rows, strict=True), 1):
        if (seen := seen + len(cells) + 1) > MOST_CELLS:
            problem = f"the sheet '{sheet.title}' has more than {MOST_CELLS:,} cells"
            raise UserError(problem, "Delete the unused rows and columns.", Place(path))
        texts = [
            "" if source.value is None else _shown(cell, source, Place(path, line))
            for cell, source in zip(cells, sources, strict=True)
        ]
        if any(map(str.strip, texts)):
            yield Row(line, texts)


def _shown(cell: Any, source: Any, place: Place) -> str:
    def doubtful(text: str, problem: str, remedy: str = _RETYPE) -> Doubtful:
        shown = Doubtful(text)
        shown.error = UserError(f"cell {source.coordinate} {problem}", remedy, place)
        return shown

    value = cell.value
    if value is None:
        if source.data_type != "f" or cell.data_type == "str":
            return ""
        remedy = "Open the workbook in a spreadsheet program, and save it."
        return doubtful(str(source.value), "is a formula with no saved result", remedy)
    if cell.data_type == "e":
        return doubtful(value, f"shows {value}", "Correct its formula.")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return re.sub("_x000D_\n?|\r\n?", "\n", value)
    layout = cell.number_format.replace("\\", "").removesuffix(";@")
    if not isinstance(value, int | float):
        text = str(value).removesuffix(" 00:00:00")
        is_as_typed = isinstance(value, datetime.date) and layout.lower() == "yyyy-mm-dd"
        return text if is_as_typed else doubtful(text, f"has been made a date or time ({text})")
    if match := _PLAIN_NUMBER.fullmatch(layout):
        decimals = len(match[2] or "")
        width = len(match[1]) + decimals + bool(decimals)
        return f"{value * (100 if match[3] else 1):0{width}.{decimals}f}{match[3]}"
    text = f"{value:.15g}"
    if layout in ("General", "@") and abs(value) < 1e15:
        return text
    return doubtful(text, f"does not show the number that it holds ({text})")
