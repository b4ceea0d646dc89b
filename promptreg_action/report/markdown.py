"""The report as GitHub-flavoured markdown."""

import re
from collections.abc import Sequence
from itertools import chain

from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.report import coverage, details, tables
from promptreg_action.report.headlines import headline, skipped_line, title
from promptreg_action.report.history import commit_lines, history_remarks, history_table
from promptreg_action.report.model import History, Report, SuiteCoverage, SuiteReport
from promptreg_action.report.next_steps import next_steps
from promptreg_action.report.ranking import conclusion
from promptreg_action.report.sections import sections
from promptreg_action.report.usage import usage_line
from promptreg_action.text import clip, visible
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.verdicts import Verdict

ANSWER_LENGTH = 400
LONGEST_PATCH = 20_000
MOST_LINES_UNFOLDED = 10
ROWS_PER_CASE = 4  # in a shortened report
_ICONS = {Verdict.INCONCLUSIVE: "\N{BLACK QUESTION MARK ORNAMENT}", Verdict.WARNING: "\N{WARNING SIGN}\ufe0f"}


def code(text: str) -> str:
    """Code is the one place where no renderer sees a mention, a link or an image."""
    text = visible(clip(text, 500))
    if text.strip() and not re.search(r"[`|<\\]", text):
        return f"`{text}`"
    # Renderers disagree about these characters in a code span in a table, and agree about entities.
    return "<code>" + re.sub(r"[!-/:-@\[-`{-~]", lambda match: f"&#{ord(match[0])};", text) + "</code>"


def inline(phrase: Phrase) -> str:
    return phrase.render(code, marks="")


def render_within(report: Report, most_bytes: int, where_the_rest_is: str) -> str:
    """Keep the gravest suites, rows and cases that fit."""
    whole = render(report)
    ending = f"\n> Shortened to fit. {where_the_rest_is}\n"
    shorter = (render(report, 2**power // 2) + ending for power in range(12, -1, -1))
    fitting = (text for text in chain([whole], shorter) if len(text.encode()) <= most_bytes)
    return next(fitting, None) or f"### {title(report.judged[0])}\n\nThe report is too long.\n{ending}"


def render_error(error: UserError) -> str:
    icon = _ICONS[Verdict.INCONCLUSIVE]
    return f"### {icon} promptreg gave no verdict\n\n{code(str(error))}\n\n{code(error.remedy)}\n"


def render(report: Report, most_cases: int | None = None) -> str:
    if report.verdict is Verdict.SKIPPED:
        return inline(skipped_line(report)) + "\n"
    blocks = []
    most_rows = None if most_cases is None else 1 + most_cases * ROWS_PER_CASE
    for suite in report.judged[:most_rows]:
        blocks += _verdict(suite, suite.name)
        for decision in suite.decisions:
            blocks += _table(tables.category_table(decision, suite.columns_of(decision), most_rows))
        if suite.decision:
            blocks += [f"<sub>{inline(line)}</sub>"] if (line := usage_line(suite)) else []
            blocks += [*_sections(suite, most_rows), *_cases(suite.decision, most_cases)]
        notes = details.remarks(suite, with_detail=False)
        blocks += _remarks(notes[:most_rows])
        if further := [f"- {inline(e)}" for e in details.remarks(suite) if str(e) not in map(str, notes)]:
            blocks += [
                "<details><summary>Further notes</summary>",
                "\n".join(further[:most_rows]),
                "</details>",
            ]
    if steps := next_steps(report):
        blocks.append("**What to do next**")
        blocks.append(
            "\n".join(f"- {inline(advice)}{f' {code(run)}' if run else ''}" for advice, run, _ in steps)
        )
    blocks += [*_remarks(report.notes), f"<sub>{inline(details.calls_line(report))}</sub>"]
    return "\n\n".join(blocks) + "\n"


def render_comparison(reports: Sequence[Report]) -> str:
    blocks = []
    for index, first in enumerate(reports[0].suites):
        blocks.append(f"## {code(first.name)}: cases passed by each version")
        blocks += [
            *_table(tables.comparison_table(reports, index)),
            f"**{inline(conclusion(reports, index))}**",
        ]
        for report in reports:
            suite = report.suites[index]
            blocks += _verdict(suite, report.candidate.label)
            blocks += [
                *_sections(suite),
                *(_cases(suite.decision) if suite.decision else []),
                *_remarks(details.remarks(suite)),
            ]
    return "\n\n".join([*blocks, *_remarks(reports[0].notes)]) + "\n"


def render_history(histories: Sequence[History]) -> str:
    blocks = []
    for history in histories:
        blocks += [
            f"## {code(history.suite)}: today's cases passed at each commit",
            *_table(history_table(history)),
        ]
        blocks.append(
            "\n".join(f"{number}. {inline(line)}" for number, line in enumerate(commit_lines(history), 1))
        )
        blocks += _remarks(history_remarks(history))
    return "\n\n".join(blocks) + "\n"


def render_coverage(suites: Sequence[SuiteCoverage]) -> str:
    blocks = []
    for suite in suites:
        rows = (
            f"| {code(f'{each.path}:{each.line}')} | {each.status} | {code(each.text)} | "
            f"{inline(coverage.explanation(each) or Phrase(''))} |"
            for each in suite.instructions
        )
        table = "\n".join(["| Place | Status | Instruction | |", "| :-- | :-- | :-- | :-- |", *rows])
        blocks += [f"### {inline(coverage.total(suite))}", table, *map(inline, coverage.closing_lines(suite))]
    return "\n\n".join(blocks) + "\n"


def _verdict(suite: SuiteReport, subject: str) -> list[str]:
    icon = _ICONS.get(
        suite.verdict, "\N{CROSS MARK}" if suite.verdict.exit_code else "\N{WHITE HEAVY CHECK MARK}"
    )
    return [f"### {icon} {title(suite)} ({code(subject)})", inline(headline(suite))]


def _table(table: tables.Table) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    def cell(cell: tables.Cell) -> str:
        text = re.sub(r"^(\d+) +(\d+%)$", r"\1 (\2)", cell.text)
        return f"**{text}**" if text and cell.tone == "bad" else text

    lines = [
        line(["Category", *map(inline, table.headings)]),
        line([":--", *["--:"] * (len(table.headings) - 1), ":--"]),
    ]
    for row in (*table.rows, *table.footer):
        name = f"**{inline(row.name)}**" if row is table.rows[-1] else inline(row.name)
        lines.append(line([name + " (critical)" * row.critical, *map(cell, row.cells)]))
    return ["\n".join(lines), *(["; ".join(table.legend)] if table.legend else [])]


def _sections(suite: SuiteReport, most: int | None = None) -> list[str]:
    blocks = []
    for heading, lines, patch, is_detail in sections(suite):
        items = "\n".join(f"- {inline(line)}" for line in lines[:most])
        if is_detail or len(lines) > MOST_LINES_UNFOLDED:
            blocks += [f"<details><summary>{heading} ({len(lines)})</summary>", items, "</details>"]
        else:
            blocks += [f"**{heading}**", items]
        if patch and most != 1:
            blocks += _patch(patch)
    return blocks


def _patch(patch: str) -> list[str]:
    """A patch cannot be escaped, so one that would not stay text or survive copying is left out."""
    lines = patch.replace("\t", " ").split("\n")
    if len(patch) > LONGEST_PATCH or any(
        visible(line) != line or line.lstrip().startswith("::") for line in lines
    ):
        return []
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", patch))])
    return [f"{fence}diff\n{patch}{fence}"]


def _cases(decision: Decision, most: int | None = None) -> list[str]:
    heading, results = details.cases_to_see(decision)
    if not results:
        return []
    items = [
        "\n".join(
            [
                f"- {inline(details.case_title(result, decision))}",
                *(
                    f"  - {label}: {inline(line)}"
                    for label, line in details.case_lines(result, ANSWER_LENGTH)
                ),
            ]
        )
        for result in results[:most]
    ]
    number = f"{len(items)} of {len(results)}" if len(items) < len(results) else len(results)
    return [f"<details><summary>{heading} ({number})</summary>", "\n".join(items), "</details>"]


def _remarks(remarks: Sequence[Phrase]) -> list[str]:
    return [f"> {inline(remark)}" for remark in remarks]
