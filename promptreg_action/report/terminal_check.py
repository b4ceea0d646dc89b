"""The report of a check for a terminal, with as much detail as fits on one screen."""

import io
from collections.abc import Sequence
from typing import NamedTuple, TextIO

from rich.console import Console
from rich.text import Text

from promptreg_action.phrase import Phrase, count
from promptreg_action.report import details, tables
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.report.next_steps import next_steps
from promptreg_action.report.sections import sections
from promptreg_action.report.terminal_parts import (
    console_on,
    indented,
    show_remarks,
    show_table,
    text_of,
    verdict_text,
)
from promptreg_action.report.usage import usage_line
from promptreg_action.text import visible
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.findings import Section
from promptreg_action.verdict.results import CaseResult

WIDTH, BLOCKED_LINES, PASSED_LINES = 80, 40, 15
LINES_THAT_PRE_COMMIT_ADDS = 6
VERBOSE_ANSWER_LENGTH = 400


class _Detail(NamedTuple):
    """A level of detail gives the most of each thing to show."""

    rows: int | None
    cases: int | None
    lines: int | None  # of a section, and notes
    longest: int = 500  # of someone else's text within a sentence
    has_gaps: bool = False
    has_rules: bool = False


_EVERYTHING = _Detail(None, 100, None, has_gaps=True, has_rules=True)
_ROOMY, _LEAST = _Detail(12, 3, 6, has_gaps=True, has_rules=True), _Detail(0, 0, 1, 40)
_WHEN_STOPPED = (
    _ROOMY,
    _Detail(8, 3, 4),
    _Detail(8, 2, 3, 200),
    _Detail(6, 1, 2, 120),
    _Detail(3, 1, 1, 60),
    _LEAST,
)
# In a pass, what was not tested matters more than the cases that broke.
_WHEN_PASSED = (
    _ROOMY,
    _Detail(8, 2, 6, has_rules=True),
    _Detail(8, 2, 6),
    _Detail(8, 0, 4),
    _Detail(6, 0, 2, 120),
    _Detail(6, 0, 1, 60),
    _Detail(3, 0, 1, 60),
    _LEAST,
)


class _Suite(NamedTuple):
    """This holds what there is to say of one suite.

    It is worked out once, and may be laid out several times.
    """

    report: SuiteReport
    usage: Phrase | None
    sections: list[Section]
    cases: tuple[str, list[CaseResult]]
    remarks: list[Phrase]

    @staticmethod
    def of(suite: SuiteReport, *, is_verbose: bool) -> "_Suite":
        return _Suite(
            suite,
            usage_line(suite, only_rises=not is_verbose),
            [each for each in sections(suite) if suite.decision and (is_verbose or not each.is_detail)],
            details.cases_to_see(suite.decision) if suite.decision else ("", []),
            details.remarks(suite, with_detail=is_verbose),
        )

    def least_lines(self, detail: _Detail) -> int:
        """Counting is much faster than laying out."""
        rows = (len(each.groups) for each in self.report.decisions)
        blocks = [2 + 2 * detail.has_rules + (n if n <= (detail.rows or 0) else 0) for n in rows]
        blocks += [1 + len(each.lines[: detail.lines]) for each in self.sections]
        blocks += filter(None, (2 * len(self.cases[1][: detail.cases]), len(self.remarks[: detail.lines])))
        return 3 + sum(blocks) + detail.has_gaps * (1 + len(blocks))


def show(report: Report, stream: TextIO) -> None:
    is_hook, is_verbose = report.invocation.place in ("commit", "push"), report.invocation.verbose
    most = BLOCKED_LINES - LINES_THAT_PRE_COMMIT_ADDS * is_hook if report.verdict.exit_code else PASSED_LINES
    suites = [_Suite.of(each, is_verbose=is_verbose) for each in report.judged]

    def fits(detail: _Detail) -> bool:
        if any(first.least_lines(detail) > most for first in suites[:1]):
            return False
        _show(console_on(trial := io.StringIO(), WIDTH), report, suites, detail)
        return trial.getvalue().count("\n") <= most

    fitting = filter(fits, _WHEN_STOPPED if report.verdict.exit_code else _WHEN_PASSED)
    _show(console_on(stream), report, suites, _EVERYTHING if is_verbose else next(fitting, _LEAST))


def _show(console: Console, report: Report, suites: Sequence[_Suite], detail: _Detail) -> None:
    for suite in suites:
        console.print(verdict_text(suite.report, suite.report.name))
        # When room is short, a suite that is not the reason for stopping gets only its verdict.
        if detail.has_rules or suite.report.verdict.exit_code or not report.verdict.exit_code:
            _show_suite(console, suite, detail)
        _gap(console, detail)
    if steps := next_steps(report, is_brief=detail is not _EVERYTHING):
        console.print(Text("What to do next", "bold"))
    for advice, command, _ in steps:
        line = text_of(advice)
        if not command:
            console.print(indented(line))
            continue
        # A command is never wrapped, so that it can be copied.
        gap = " " if len(line) + len(command) + 3 <= console.width else "\n    "
        console.print(Text.assemble("  ", line, gap, (visible(command), "cyan")), soft_wrap=True)
    for note in [*report.notes, details.calls_line(report, is_brief=detail is not _EVERYTHING)]:
        console.print(text_of(note, "dim"))
    if report.invocation.has_page and (report.verdict.exit_code or detail.has_gaps):
        console.print(Text.assemble("Read every answer in your browser: ", ("promptreg view", "cyan")))


def _gap(console: Console, detail: _Detail) -> None:
    if detail.has_gaps:
        console.print()


def _show_suite(console: Console, suite: _Suite, detail: _Detail) -> None:
    for decision in suite.report.decisions:
        _gap(console, detail)
        table = tables.category_table(
            decision, suite.report.columns_of(decision), detail.rows, only_moved=True
        )
        show_table(console, table, has_rules=detail.has_rules)
    if suite.usage:
        console.print(text_of(suite.usage, "dim"))
    for section in suite.sections:
        _gap(console, detail)
        hidden = len(section.lines) - len(shown := section.lines[: detail.lines])
        console.print(
            Text.assemble((section.heading, "bold"), (f" ({hidden} more: -v)" * bool(hidden), "dim"))
        )
        for line in shown:
            console.print(indented(text_of(line, longest=detail.longest)))
    if suite.report.decision:
        _show_cases(console, suite.report.decision, suite.cases, detail)
    remarks = suite.remarks
    if remarks:
        _gap(console, detail)
    show_remarks(console, remarks[: detail.lines], detail.longest)
    if hidden := len(remarks) - len(remarks[: detail.lines]):
        console.print(text_of(Phrase("--verbose shows {} more.", count(hidden, "note")), "dim"))


def _show_cases(
    console: Console, decision: Decision, cases: tuple[str, list[CaseResult]], detail: _Detail
) -> None:
    heading, results = cases
    if not (shown := results[: detail.cases]):
        return
    _gap(console, detail)
    partly = f" ({len(shown)} of {len(results)})" * (len(shown) < len(results))
    console.print(Text.assemble((heading, "bold"), (partly, "dim")))
    for result in shown:
        if detail is _EVERYTHING:
            console.print(Text.assemble("  ", text_of(details.case_title(result, decision), "bold")))
            show_labelled(console, details.case_lines(result, VERBOSE_ANSWER_LENGTH), most_lines=None)
        else:
            _show_briefly(console, result, decision)


def _show_briefly(console: Console, result: CaseResult, decision: Decision) -> None:
    lines = details.case_lines(result, console.width - 12, with_trace=False)
    first = {label: text_of(line, quote='"' * (label == "failed")) for label, line in reversed(lines)}
    top = Text.assemble("  ", text_of(details.case_title(result, decision), "bold"), "  ", first["query"])
    console.print(_one_line(top, console.width), soft_wrap=True)
    sides = (
        Text.assemble((f"{label}: ", "dim"), first[label]) for label in ("before", "after") if label in first
    )
    answers = Text("  ").join(sides)
    why = Text.assemble(" (", first["failed"], ")", style="dim") if "failed" in first else ""
    whole = Text.assemble("    ", answers, why)
    if whole.cell_len <= console.width:
        console.print(whole, soft_wrap=True)
    else:
        failed = [each for each in lines if each[0] == "failed"][:1]
        show_labelled(
            console, [*(each for each in lines if each[0] in ("before", "after")), *failed], most_lines=2
        )


def _one_line(text: Text, width: int) -> Text:
    if text.cell_len > width:
        text.truncate(width - 3)
        text.append("...")
    return text


def show_labelled(console: Console, lines: Sequence[tuple[str, Phrase]], most_lines: int | None) -> None:
    for label, line in lines:
        parts = text_of(line, quote='"' * (label == "failed")).wrap(console, max(console.width - 12, 20))
        for number, part in enumerate(list(parts)[:most_lines]):
            part.rstrip()
            console.print(Text.assemble((f"    {'' if number else label:<8}", "dim"), part), soft_wrap=True)
