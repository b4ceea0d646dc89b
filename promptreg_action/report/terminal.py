"""The report for a terminal. Its own text is ASCII, so it reads the same in any code page."""

from collections.abc import Sequence
from itertools import groupby
from typing import TextIO

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from promptreg_action.phrase import Phrase
from promptreg_action.report import coverage, details, tables
from promptreg_action.report.calibration import Calibration, calibration_footer, calibration_sections
from promptreg_action.report.headlines import headline, title
from promptreg_action.report.history import commit_lines, history_remarks, history_table
from promptreg_action.report.model import History, Report, SuiteCoverage, SuiteReport
from promptreg_action.report.sections import estimates, sections
from promptreg_action.report.usage import usage_line
from promptreg_action.text import clip, visible
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.verdicts import Verdict

MOST_CASES = 4
MOST_LINES = 8
ANSWER_LENGTH = 136  # two lines at 80 columns
_STYLES = {"bad": "bold red", "doubtful": "yellow", "good": "green", "plain": "", "quiet": "dim"}
_STATUS_STYLES = {"tested": "green", "untested": "bold red", "unknown": "yellow"}
_RULES = box.Box("    \n    \n -- \n    \n -- \n    \n    \n    \n", ascii=True)


def show(report: Report, stream: TextIO) -> None:
    console = _console(stream)
    for suite in report.judged:
        console.print(_verdict(suite, Phrase("{}", suite.name)))
        for decision in suite.decisions:
            _show_table(console, tables.category_table(decision))
        if suite.decision:
            if line := usage_line(suite):
                console.print(_text(line, "dim"))
            _show_sections(console, suite)
            _show_cases(console, suite.decision, MOST_CASES if suite.verdict.exit_code else MOST_CASES // 2)
        _show_remarks(console, details.remarks(suite))
        console.print()
    if steps := details.next_steps(report):
        console.print(Text("What to do next", "bold"))
        for advice, command in steps:
            console.print(Padding(_text(advice), (0, 0, 0, 2), expand=False))
            if command:  # never wrapped, so that it can be copied
                console.print(Text(f"    {visible(command)}", "cyan"), soft_wrap=True)
        console.print()
    for line in [*report.notes, details.calls_line(report)]:
        console.print(_text(line, "dim"))


def show_comparison(reports: Sequence[Report], stream: TextIO) -> None:
    console = _console(stream)
    for index, first in enumerate(reports[0].suites):
        console.print(_text(Phrase("{}: cases passed by each version", first.name), "bold"))
        _show_table(console, tables.comparison_table(reports, index))
        for report in reports:
            console.print()
            console.print(_verdict(report.suites[index], Phrase("{}", report.candidate.label)))
            for line in estimates(report.suites[index]):
                console.print(_text(line, "dim"))
        _show_remarks(console, details.comparison_remarks(reports, index))
        console.print()
    for line in [*reports[0].notes, details.comparison_footer(reports)]:
        console.print(_text(line, "dim"))


def show_history(histories: Sequence[History], stream: TextIO) -> None:
    console = _console(stream)
    for history in histories:
        console.print(_text(Phrase("{}: today's cases passed at each commit", history.suite), "bold"))
        _show_table(console, history_table(history))
        console.print()
        for number, line in enumerate(commit_lines(history), 1):
            console.print(_text(Phrase("{}. {}", number, line)))
        _show_remarks(console, history_remarks(history))
        console.print()


def show_calibration(calibration: Calibration, stream: TextIO) -> None:
    console = _console(stream)
    for heading, lines in calibration_sections(calibration, most_disagreements=MOST_LINES):
        console.print(_text(heading, "bold"))
        for line in lines:
            console.print(Padding(_text(line), (0, 0, 0, 2), expand=False))
        console.print()
    console.print(_text(calibration_footer(calibration), "dim"))


def show_coverage(suites: Sequence[SuiteCoverage], stream: TextIO) -> None:
    console = _console(stream)
    for suite in suites:
        for path, instructions in groupby(suite.instructions, key=lambda each: each.path):
            console.print(_text(Phrase("{}", path), "bold"))
            grid = rich.table.Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
            grid.add_column(justify="right", style="dim", no_wrap=True)
            grid.add_column(no_wrap=True)
            grid.add_column(overflow="fold")
            for each in instructions:
                why = coverage.explanation(each)
                lines = [
                    _text(Phrase("{}", each.text)),
                    *([_text(Phrase("({})", why), "dim")] if why else []),
                ]
                grid.add_row(
                    str(each.line), Text(each.status, _STATUS_STYLES[each.status]), Text("\n").join(lines)
                )
            console.print(grid)
            console.print()
        console.print(_text(coverage.total(suite), "bold"))
        for line in coverage.closing_lines(suite):
            console.print(_text(line))
        console.print()


def _console(stream: TextIO) -> Console:
    return Console(file=stream, markup=False, emoji=False, highlight=False)


def _text(phrase: Phrase, style: str = "", quote: str = "") -> Text:
    return Text(phrase.render(lambda value: quote + visible(clip(value, 500)) + quote), style)


def _verdict(suite: SuiteReport, subject: Phrase) -> Text:
    doubtful = suite.verdict in (Verdict.INCONCLUSIVE, Verdict.WARNING, Verdict.ACCEPTED)
    colour = "red" if suite.verdict.exit_code == 1 else "yellow" if doubtful else "green"
    heading = _text(Phrase(f"{title(suite).upper()} ({{}})", subject), f"bold {colour}")
    return Text("\n").join([heading, _text(headline(suite))])


def _show_table(console: Console, table: tables.Table) -> None:
    grid = rich.table.Table(box=_RULES, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    grid.add_column("Category", overflow="fold")
    for heading in table.headings[:-1]:
        grid.add_column(_text(heading), justify="right", overflow="fold", no_wrap=not heading.values)
    has_remarks = any(row.cells[-1].text for row in table.rows)
    if has_remarks:
        grid.add_column(no_wrap=True)
    for row in (*table.rows, *table.footer):
        name = _text(Phrase("{} *" if row.critical else "{}", row.name), _STYLES[row.cells[0].tone])
        cells = [
            Text(cell.text, _STYLES[cell.tone]) for cell in (row.cells if has_remarks else row.cells[:-1])
        ]
        grid.add_row(
            name, *cells, end_section=any(row is each for each in table.rows[-2:]) or row.ends_section
        )
    console.print()
    console.print(grid)
    if marks := ["* critical"] * any(row.critical for row in table.rows) + list(table.legend):
        console.print(Text("   ".join(marks), "dim"))


def _show_sections(console: Console, suite: SuiteReport) -> None:
    for heading, lines, _ in sections(suite):
        console.print(Text(f"\n{heading}", "bold"))
        rest = [Phrase("and {} more; --format markdown lists all", len(lines) - MOST_LINES)]
        for line in [*lines[:MOST_LINES], *(rest if lines[MOST_LINES:] else [])]:
            console.print(Padding(_text(line), (0, 0, 0, 2), expand=False))


def _show_cases(console: Console, decision: Decision, most: int) -> None:
    heading, results = details.cases_to_see(decision)
    if not results:
        return
    partly = f" ({most} of {len(results)}; --format markdown lists all)" if len(results) > most else ""
    console.print(Text.assemble("\n", (heading, "bold"), (partly, "dim")))
    for result in results[:most]:
        console.print(Text.assemble("  ", _text(details.case_title(result, decision), "bold")))
        for label, line in details.case_lines(result, ANSWER_LENGTH):
            text = _text(line, quote='"' if label == "failed" else "")
            for number, part in enumerate(text.wrap(console, max(console.width - 12, 20))):
                part.rstrip()
                console.print(
                    Text.assemble((f"    {'' if number else label:<8}", "dim"), part), soft_wrap=True
                )


def _show_remarks(console: Console, remarks: Sequence[Phrase]) -> None:
    if remarks:
        console.print()
    for remark in {str(remark): remark for remark in remarks}.values():
        console.print(Text.assemble(("Note: ", "yellow"), _text(remark)))
