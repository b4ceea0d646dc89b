"""What every view for a terminal is made of. Its own text is ASCII, so it reads the same in any code page."""

from collections.abc import Sequence
from typing import TextIO

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from promptreg_action.phrase import Phrase, Setting
from promptreg_action.report import tables
from promptreg_action.report.headlines import headline, title, tone_of
from promptreg_action.report.model import SuiteReport
from promptreg_action.text import clip, visible

_STYLES = {"bad": "bold red", "doubtful": "yellow", "good": "green", "plain": "", "quiet": "dim"}
_RULES = box.Box("    \n    \n -- \n    \n -- \n    \n    \n    \n", ascii=True)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1 here, which means that the change is blocked."""
        raise BrokenPipeError


def console_on(stream: TextIO, width: int | None = None) -> Console:
    return _Console(file=stream, markup=False, emoji=False, highlight=False, width=width)


def text_of(phrase: Phrase, style: str = "", quote: str = "", longest: int = 500) -> Text:
    def shown(value: str) -> str:
        return quote + visible(value if isinstance(value, Setting) else clip(value, longest)) + quote

    return Text(phrase.render(shown), style)


def indented(text: Text) -> Padding:
    return Padding(text, (0, 0, 0, 2), expand=False)


def verdict_text(suite: SuiteReport, subject: str) -> Text:
    heading = text_of(Phrase(f"{title(suite).upper()} ({{}})", subject), f"bold {_STYLES[tone_of(suite)]}")
    return Text("\n").join([heading, text_of(headline(suite))])


def show_table(console: Console, table: tables.Table, *, has_rules: bool = True) -> None:
    marks = ["(* critical)"] * any(row.critical for row in table.rows)
    grid = rich.table.Table(
        box=_RULES if has_rules else None,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1 if has_rules else 2, 0, 0),
    )
    grid.add_column("Category", overflow="fold")
    for heading in table.headings[:-1]:
        grid.add_column(text_of(heading), justify="right", overflow="fold", no_wrap=not heading.values)
    last = marks.pop() if marks and not has_rules else ""  # which saves a line
    has_remarks = last or any(row.cells[-1].text for row in table.rows)
    if has_remarks:
        grid.add_column(Text(last, "not bold dim"), no_wrap=True)
    for row in (*table.rows, *table.footer):
        name = text_of(Phrase("{} *" if row.critical else "{}", row.name), _STYLES[row.cells[0].tone])
        cells = [
            Text(cell.text, _STYLES[cell.tone]) for cell in (row.cells if has_remarks else row.cells[:-1])
        ]
        grid.add_row(
            name, *cells, end_section=row.ends_section or any(row is each for each in table.rows[-2:])
        )
    console.print(grid)
    if marks := [*marks, *table.legend]:
        console.print(Text("; ".join(marks), "dim"))


def show_remarks(console: Console, remarks: Sequence[Phrase], longest: int = 500) -> None:
    for remark in {str(remark): remark for remark in remarks}.values():
        console.print(Text.assemble(("Note: ", "yellow"), text_of(remark, longest=longest)))
