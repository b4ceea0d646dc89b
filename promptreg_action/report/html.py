"""The report as one page that needs no server and makes no request. Its source is in page/."""

import base64
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from promptreg_action.phrase import Phrase
from promptreg_action.report import coverage, details, tables
from promptreg_action.report.headlines import skipped_line, title
from promptreg_action.report.history import commit_lines, history_remarks, history_table
from promptreg_action.report.model import History, Report, SuiteCoverage
from promptreg_action.report.next_steps import next_steps
from promptreg_action.report.page_data import PageData

_SOURCE = Path(__file__).with_name("page")
_SCRIPTS = ("dom", "diff", "labels", "summary", "answers", "cases", "main")


def render(report: Report) -> str:
    data = PageData()
    runs = [data.run(suite, suite.name, report) for suite in report.judged]
    steps = [[str(advice), command] for advice, command in next_steps(report)]
    heading = title(report.judged[0]) if runs else "Skipped"
    notes = [*report.notes, details.calls_line(report) if runs else skipped_line(report)]
    return _page(heading, data, runs=runs, steps=steps, notes=list(map(str, notes)))


def render_comparison(reports: Sequence[Report]) -> str:
    data, suites = PageData(), reports[0].suites
    overviews = [_overview(each.name, tables.comparison_table(reports, n)) for n, each in enumerate(suites)]
    runs = [
        data.run(suite, f"{suite.name}: " * (len(suites) > 1) + report.candidate.label, report)
        for report in reports
        for suite in report.suites
    ]
    return _page("Comparison", data, overviews=overviews, runs=runs, notes=list(map(str, reports[0].notes)))


def render_history(histories: Sequence[History]) -> str:
    data = PageData()
    overviews = [_overview(each.suite, history_table(each), commit_lines(each)) for each in histories]
    runs = [
        data.run(report.suites[0], f"{each.suite}: {number}. {report.candidate.label}", report)
        for each in histories
        for number, report in enumerate(each.reports, 1)
    ]
    notes = [str(remark) for each in histories for remark in history_remarks(each)]
    return _page("History", data, overviews=overviews, runs=runs, notes=notes)


def render_coverage(suites: Sequence[SuiteCoverage]) -> str:
    found = [
        {
            "total": str(coverage.total(suite)),
            "instructions": [
                [each.path, each.line, each.status, each.text, str(coverage.explanation(each) or "")]
                for each in suite.instructions
            ],
            "notes": list(map(str, coverage.closing_lines(suite))),
        }
        for suite in suites
    ]
    return _page("Prompt coverage", PageData(), coverage=found)


def _overview(name: str, table: tables.Table, lines: Sequence[Phrase] = ()) -> dict[str, Any]:
    return {
        "name": name,
        "headings": ["Category", *map(str, table.headings[:-1])],
        "rows": [[str(row.name), row.critical, row.cells[:-1]] for row in (*table.rows, *table.footer)],
        "legend": table.legend,
        "lines": list(map(str, lines)),
    }


def _page(heading: str, data: PageData, **parts: object) -> str:
    def read(name: str) -> str:
        return (_SOURCE / name).read_text(encoding="utf-8")

    def allowed(source: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"

    style, script = (
        read("page.css") + read("cases.css"),
        '"use strict";\n' + "\n".join(read(f"{name}.js") for name in _SCRIPTS),
    )
    written = json.dumps(
        {"heading": heading, "texts": list(data.texts), **parts}, separators=(",", ":"), default=str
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
