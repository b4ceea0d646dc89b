"""What the page is told about one run of a suite. Its scripts turn this into elements."""

from collections.abc import Sequence
from typing import Any

from promptreg_action.report import details, tables
from promptreg_action.report.headlines import headline, title, tone_of
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.report.page_cases import PageCases
from promptreg_action.report.page_files import diffs
from promptreg_action.report.sections import sections
from promptreg_action.report.traces import describe_divergence, telling_divergences
from promptreg_action.report.usage import usage_line
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.findings import Column
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.statistics import wilson_interval

MOST_TRACES = 200


def run_data(cases: PageCases, suite: SuiteReport, name: str, report: Report) -> dict[str, Any]:
    notes = [*details.remarks(suite), *filter(None, [usage_line(suite)])]
    return {
        "name": name,
        "title": title(suite),
        "tone": tone_of(suite),
        "headline": str(headline(suite)),
        "sides": [report.baseline.label, report.candidate.label],
        "charts": [_chart(each, suite.columns_of(each)) for each in suite.decisions],
        "sections": [[each.heading, list(map(str, each.lines)), each.is_detail] for each in sections(suite)],
        "notes": list(dict.fromkeys(map(str, notes))),
        "patch": suite.patch_to_show,
        "files": list(diffs(suite)),
        "cases": _cases(cases, suite) if suite.decision else [],
    }


def _cases(cases: PageCases, suite: SuiteReport) -> list[dict[str, Any]]:
    first, last = suite.decisions[0], suite.decisions[-1]
    # Those that the other reports name come first, here too.
    order = {each.case.address: n for n, each in enumerate(details.cases_to_see(suite.decision or first)[1])}
    pairs = sorted(
        zip(first.results, last.results, strict=True),
        key=lambda pair: (order.get(pair[0].case.address, len(order)), not pair[0].fixed),
    )
    shown, has_flaky_cases = [], details.wording_of(first).has_flaky_cases
    for number, (result, compared) in enumerate(pairs):
        has_trace = number < MOST_TRACES
        found = cases.case(result, suite.redact, has_trace=has_trace) | {
            "broken": result.loss.least > 0 or result.broke or compared.broke,
            "fixed": result.fixed or compared.fixed,
            "flaky": result.is_flaky and has_flaky_cases,
            "known": first.policy.is_known_failure(result.case),
            "diverges": has_trace
            and result.broke
            and [str(describe_divergence(d)) for d in telling_divergences(result)],
        }
        if compared is not result:
            sides = (compared.candidate, compared.baseline)
            found["preference"] = next((j.reason for side in sides for j in side[0].judged if j.reason), None)
        shown.append({key: value for key, value in found.items() if value or key == "query"})
    return shown


def _chart(decision: Decision, columns: Sequence[Column]) -> dict[str, Any]:
    def row(score: Score) -> dict[str, Any]:
        name, is_critical = tables.row_name(score, decision)
        counts = [score.baseline, score.candidate]
        lowest = [(score.baseline or 0) / score.total - float(score.threshold)] * (score.baseline is not None)
        return {
            "name": str(name),
            "critical": is_critical,
            "isOverall": score is decision.overall,
            "total": score.total,
            "passed": counts,
            "intervals": [None if n is None else wilson_interval(n, score.total) for n in counts],
            # Where another rule has marked the row, this limit is not the one that matters.
            "limit": 0 if score.mark else max([*lowest, float(score.min_score or 0)]),
            "moves": [score.fixed, score.broken],
            "errors": score.unanswered,
            "tone": tables.tone(score),
            "remark": tables.remark(score, decision),
            "further": [each.cells.get(score.name, "-").split()[0] for each in columns],
        }

    return {
        "byPreference": tables.layout_of(decision).in_one_cell is not None,
        "further": [each.heading for each in columns],
        "rows": list(map(row, decision.scores)),
    }
