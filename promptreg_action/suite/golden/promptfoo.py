"""What a golden set may have that comes from promptfoo's tests."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from promptreg_action.change.paths import join_inside
from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.attachments import is_attachment
from promptreg_action.suite.files import Files
from promptreg_action.text import clip

_ASSERTION = re.compile(r"[a-z][a-z-]+(\([\d.]+\))?:|(not-)?(is|contains)-[a-z-]+$")


class Row(Protocol):
    """A row has its cells, and the line on which it starts."""

    @property
    def line(self) -> int: ...
    @property
    def cells(self) -> Sequence[str]: ...


def refuse_assertions(rows: Sequence[Row], path: str) -> None:
    """In promptfoo's tables, `contains:billing` is a check, and would be taken here for the answer."""
    for number, heading in enumerate(map(str.strip, rows[0].cells) if rows else ()):
        cells = ((row.line, cell) for row in rows[1:] for cell in row.cells[number : number + 1])
        for line, cell in cells if heading.startswith("__expected") else ():
            if _ASSERTION.match(cell.strip()) or (heading != "__expected" and cell.strip()):
                problem = f"'{clip(cell, 60)}' under {heading} is a promptfoo assertion"
                remedy = "Convert the table with its config: `promptreg import promptfoo CONFIG`."
                raise UserError(problem, remedy, Place(path, line))


def with_file_texts(case: Case, files: Files, folder: str) -> Case:
    """In promptfoo, code and judges get the text of a file that a variable names, as the template does."""
    texts = {}
    for name, value in case.variables.items() if case.functions or case.judged_checks else ():
        is_file = isinstance(value, str) and value.startswith("file://") and not is_attachment(value)
        if is_file and (path := join_inside(folder, value.removeprefix("file://"))):
            texts[name] = files.text(path, case.place).strip()
    return replace(case, file_texts=texts) if texts else case
