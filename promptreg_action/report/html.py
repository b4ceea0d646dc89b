"""The report as one page that needs no server and makes no request. Its source is in page/."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from promptreg_action.report import coverage, details, tables
from promptreg_action.report.headlines import skipped_line, title
from promptreg_action.report.history import commit_lines, history_remarks, series_of
from promptreg_action.report.model import History, Report, SuiteCoverage
from promptreg_action.report.next_steps import next_steps
from promptreg_action.report.page_cases import PageCases
from promptreg_action.report.page_data import run_data
from promptreg_action.report.page_files import as_written
from promptreg_action.report.ranking import best_version, conclusion

_SOURCE = Path(__file__).with_name("page")
_STYLES = ("page", "cases", "overviews")
_SCRIPTS = (
    "dom",
    "diff",
    "labels",
    "summary",
    "edit",
    "checks",
    "answers",
    "cases",
    "overviews",
    "coverage",
    "main",
)


def render(report: Report) -> str:
    cases = PageCases()
    runs = [run_data(cases, suite, suite.name, report) for suite in report.judged]
    steps = [[str(advice), command] for advice, command, _ in next_steps(report)]
    heading = title(report.judged[0]) if runs else "Skipped"
    notes = [*report.notes, details.calls_line(report) if runs else skipped_line(report)]
    return _page(heading, cases, runs=runs, steps=steps, notes=list(map(str, notes)))


def render_comparison(reports: Sequence[Report]) -> str:
    cases, suites = PageCases(), reports[0].suites
    runs: list[dict[str, Any]] = []
    comparisons = []
    for index, first in enumerate(suites):
        table, best, start = tables.comparison_table(reports, index), best_version(reports, index), len(runs)
        for report in reports:
            name = f"{first.name}: " * (len(suites) > 1) + report.candidate.label
            while any(run["name"] == name for run in runs):  # a link names its run
                name += " (again)"
            runs.append(
                run_data(cases, report.suites[index], name, report) | {"isFirstShown": report is best}
            )
        comparisons.append(
            {
                "name": first.name,
                "conclusion": str(conclusion(reports, index)),
                "runs": list(range(start, len(runs))),
                "headings": ["Category", *map(str, table.headings[:-1])],
                "rows": [
                    [str(row.name), row.critical, row.cells[:-1]] for row in (*table.rows, *table.footer)
                ],
                "legend": table.legend,
            }
        )
    return _page(
        "Comparison", cases, comparisons=comparisons, runs=runs, notes=list(map(str, reports[0].notes))
    )


def render_history(histories: Sequence[History]) -> str:
    cases = PageCases()
    runs: list[dict[str, Any]] = []
    charts = []
    for each in histories:
        commits = [[len(runs) + number, str(line)] for number, line in enumerate(commit_lines(each))]
        series = [{**own._asdict(), "name": str(own.name)} for own in series_of(each)]
        charts.append({"name": each.suite, "series": series, "commits": commits})
        runs += (
            run_data(cases, report.suites[0], f"{each.suite}: {report.candidate.label}", report)
            | {"isFirstShown": report is each.reports[-1]}
            for report in each.reports
        )
    notes = [str(remark) for each in histories for remark in history_remarks(each)]
    return _page("History", cases, histories=charts, runs=runs, notes=notes)


def render_coverage(suites: Sequence[SuiteCoverage]) -> str:
    cases = PageCases()
    return _page("Prompt coverage", cases, coverage=[_coverage(cases, suite) for suite in suites])


def _coverage(cases: PageCases, suite: SuiteCoverage) -> dict[str, Any]:
    numbered = list(enumerate(suite.instructions))
    return {
        "total": str(coverage.total(suite)),
        "files": [
            [path, as_written(text, [pair for pair in numbered if pair[1].path == path])]
            for path, text in suite.files.items()
        ],
        "instructions": [
            {
                "place": f"{each.path}:{each.line}",
                "status": each.status,
                "why": str(coverage.explanation(each) or ""),
                "cases": [cases.case(result, suite.redact, has_trace=False) for result in each.witnesses],
            }
            for each in suite.instructions
        ],
        "notes": list(map(str, coverage.closing_lines(suite))),
    }


def _page(heading: str, cases: PageCases, **parts: object) -> str:
    def read(name: str) -> str:
        return (_SOURCE / name).read_text(encoding="utf-8")

    def allowed(source: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

    style = "".join(read(f"{name}.css") for name in _STYLES)
    script = '"use strict";\n' + "\n".join(read(f"{name}.js") for name in _SCRIPTS)
    written = json.dumps(
        {"heading": heading, "texts": list(cases.texts), **parts}, separators=(",", ":"), default=str
    )
    return Template(read("page.html")).substitute(
        title=heading,
        policy=f"default-src 'none'; script-src {allowed(script)}; style-src {allowed(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'",
        style=style,
        script=script,
        # Nothing may end the element, or be a command to a CI runner.
        data=written.replace("<", "\\u003c").replace("##[", "#\\u0023["),
    )
