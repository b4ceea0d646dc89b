"""The views for a terminal."""

from collections.abc import Sequence
from itertools import groupby
from typing import TextIO

import rich.table
from rich.text import Text

from promptreg_action.phrase import Phrase
from promptreg_action.report import coverage, details, tables
from promptreg_action.report.calibration import Calibration, calibration_footer, calibration_sections
from promptreg_action.report.history import commit_lines, history_remarks, series_of
from promptreg_action.report.model import History, Report, SuiteCoverage
from promptreg_action.report.ranking import conclusion
from promptreg_action.report.sections import estimates
from promptreg_action.report.terminal_chart import show_chart
from promptreg_action.report.terminal_check import VERBOSE_ANSWER_LENGTH, show_labelled
from promptreg_action.report.terminal_check import show as show
from promptreg_action.report.terminal_parts import (
    console_on,
    indented,
    show_remarks,
    show_table,
    text_of,
    verdict_text,
)
from promptreg_action.report.tried_cases import NOT_A_VERDICT, TriedCases, outcome_line
from promptreg_action.text import visible

MOST_LINES = 8
_STATUS_STYLES = {"tested": "green", "untested": "bold red", "unknown": "yellow"}


def show_comparison(reports: Sequence[Report], stream: TextIO) -> None:
    console = console_on(stream)
    for index, first in enumerate(reports[0].suites):
        console.print(text_of(Phrase("{}: cases passed by each version", first.name), "bold"))
        show_table(console, tables.comparison_table(reports, index))
        for report in reports:
            console.print()
            console.print(verdict_text(report.suites[index], report.candidate.label))
            for line in estimates(report.suites[index]):
                console.print(text_of(line, "dim"))
        show_remarks(console, details.comparison_remarks(reports, index))
        console.print()
        console.print(text_of(conclusion(reports, index), "bold"))
        console.print()
    for line in [*reports[0].notes, details.comparison_footer(reports)]:
        console.print(text_of(line, "dim"))


def show_history(histories: Sequence[History], stream: TextIO) -> None:
    console = console_on(stream)
    for history in histories:
        console.print(text_of(Phrase("{}: today's cases passed at each commit", history.suite), "bold"))
        for series in series_of(history):
            show_chart(console, series)
        console.print(Text("! regressed at this commit; ? answers are missing; - the pin\n", "dim"))
        for number, line in enumerate(commit_lines(history), 1):
            console.print(text_of(Phrase("{}. {}", number, line)))
        show_remarks(console, history_remarks(history))
        console.print()


def show_tried_cases(tried: TriedCases, stream: TextIO) -> None:
    console = console_on(stream)
    for result in tried.results:
        console.print(text_of(outcome_line(result), "bold"))
        show_labelled(console, details.case_lines(result, VERBOSE_ANSWER_LENGTH), most_lines=None)
    show_remarks(console, tried.notes)
    console.print(text_of(NOT_A_VERDICT, "yellow"))
    console.print(Text.assemble("For a verdict: ", (visible(tried.command), "cyan")), soft_wrap=True)


def show_calibration(calibration: Calibration, stream: TextIO) -> None:
    console = console_on(stream)
    for heading, lines in calibration_sections(calibration, most_disagreements=MOST_LINES):
        console.print(text_of(heading, "bold"))
        for line in lines:
            console.print(indented(text_of(line)))
        console.print()
    console.print(text_of(calibration_footer(calibration), "dim"))


def show_coverage(suites: Sequence[SuiteCoverage], stream: TextIO) -> None:
    console = console_on(stream)
    for suite in suites:
        for path, instructions in groupby(suite.instructions, key=lambda each: each.path):
            console.print(text_of(Phrase("{}", path), "bold"))
            grid = rich.table.Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
            grid.add_column(justify="right", style="dim", no_wrap=True)
            grid.add_column(no_wrap=True)
            grid.add_column(overflow="fold")
            for each in instructions:
                why = coverage.explanation(each)
                lines = [
                    text_of(Phrase("{}", each.text)),
                    *([text_of(Phrase("({})", why), "dim")] if why else []),
                ]
                grid.add_row(
                    str(each.line), Text(each.status, _STATUS_STYLES[each.status]), Text("\n").join(lines)
                )
            console.print(grid)
            console.print()
        console.print(text_of(coverage.total(suite), "bold"))
        for line in coverage.closing_lines(suite):
            console.print(text_of(line))
        console.print()
