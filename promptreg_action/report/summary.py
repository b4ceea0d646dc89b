"""The report as JSON of a few kilobytes, for a program that has to act on it."""

from collections.abc import Sequence
from typing import Any

from promptreg_action.phrase import Phrase
from promptreg_action.report import details, json_report
from promptreg_action.report.headlines import headline
from promptreg_action.report.json_text import SCHEMA, dump
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.report.sections import sections
from promptreg_action.report.tried_cases import TriedCases, as_json
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import Score

MOST_ITEMS = 5  # of each list
TEXT_LENGTH = 200
LONGEST_PATCH = 2000


def render(report: Report) -> str:
    return _dump(_report(report))


def render_comparison(reports: Sequence[Report]) -> str:
    return _dump(json_report.comparison(reports, _report))


def render_tried_cases(tried: TriedCases) -> str:
    return _dump({"schema": SCHEMA, **as_json(tried, _case)})


def _dump(value: object) -> str:
    return dump(value, indent=None)


def _report(report: Report) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "verdict": report.verdict.value,
        "exit_code": report.verdict.exit_code,
        "baseline": report.baseline._asdict(),
        "candidate": report.candidate._asdict(),
        "suites": [_suite(suite) for suite in report.judged],
        "skipped": report.skipped,
        "next_steps": json_report.steps_of(report),
        "notes": _lines(report.notes),
    }


def _suite(suite: SuiteReport) -> dict[str, Any]:
    decision, patch = suite.decision, suite.patch_to_show
    results = details.cases_to_see(decision)[1] if decision else []
    blame = [
        {
            key: clip(value, TEXT_LENGTH) if isinstance(value, str) else value
            for key, value in entry.items()
            if key != "text"
        }
        for entry in json_report.blame_entries(suite)[:MOST_ITEMS]
    ]
    return {
        "name": suite.name,
        "verdict": suite.verdict.value,
        "summary": _line(headline(suite)),
        "overall": _score(decision.overall) if decision else None,
        "categories": _fallen(decision) if decision else [],
        "not_run": len(suite.not_run),
        "findings": [
            {"heading": each.heading, "lines": _lines(each.lines)}
            for each in sections(suite)
            if not each.is_detail
        ],
        "blame": blame,
        "patch": patch if patch and len(patch) <= LONGEST_PATCH else None,
        "case_count": len(results),
        "cases": [_case(result) for result in results[:MOST_ITEMS]],
        "notes": _lines(details.remarks(suite, with_detail=False)),
    }


def _score(score: Score) -> dict[str, Any]:
    return {key: getattr(score, key) for key in ("total", "baseline", "candidate", "unanswered", "status")}


def _fallen(decision: Decision) -> list[dict[str, Any]]:
    fallen = (each for each in decision.groups if each.blocks or each.might_block or each.change < 0)
    worst_first = sorted(fallen, key=lambda each: (not each.blocks, each.change))
    return [
        {"name": each.name, "critical": each.critical, **_score(each)} for each in worst_first[:MOST_ITEMS]
    ]


def _case(result: CaseResult) -> dict[str, Any]:
    lines = details.case_lines(result, TEXT_LENGTH, with_trace=False)
    first = {label: _line(line) for label, line in reversed(lines)}
    return {
        "id": result.case.name,
        "category": result.case.category,
        "outcome": result.after,
        **{label: first.get(label) for label in ("query", "before", "after")},
        "failed": _lines([line for label, line in lines if label == "failed"]),
        "error": result.candidate[0].error,
    }


def _line(line: Phrase) -> str:
    return line.render(lambda text: clip(text, TEXT_LENGTH))


def _lines(lines: Sequence[Phrase]) -> list[str]:
    more = [f"... and {len(lines) - MOST_ITEMS} more"] * (len(lines) > MOST_ITEMS)
    return [*map(_line, lines[:MOST_ITEMS]), *more]
