"""A suite's past: each category over time, and the commits that it passed through."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from promptreg_action.phrase import Phrase, count
from promptreg_action.report.details import remarks
from promptreg_action.report.headlines import falls
from promptreg_action.report.model import History
from promptreg_action.report.tables import (
    Cell,
    Table,
    TableRow,
    cell_legends,
    layout_of,
    row_name,
    tone,
)
from promptreg_action.report.traces import rates_line
from promptreg_action.text import clip
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.scores import Score

SUBJECT_LENGTH = 68


def _decisions(history: History) -> list[Decision]:
    return [decision for report in history.reports if (decision := report.suites[0].decision)]


def _fell(score: Score) -> bool:
    return score.baseline is not None and score.status in ("regressed", "below_floor")


class Point(NamedTuple):
    """A point is a category's score at one commit."""

    value: int | None  # None if answers are missing
    fell: bool


class Series(NamedTuple):
    """A series is a category's score over time."""

    name: Phrase
    critical: bool
    unit: str  # what the values count
    points: list[Point]
    pin: float | None = None


def series_of(history: History) -> Iterator[Series]:
    suites = [report.suites[0] for report in history.reports]
    checked, compared = (
        [
            next((d for d in suite.decisions if bool(layout_of(d).in_one_cell) is by_judge), None)
            for suite in suites
        ]
        for by_judge in (False, True)
    )
    if len(tables := list(filter(None, checked))) == len(suites):
        for scores in zip(*(each.scores for each in tables), strict=True):
            points = [Point(None if _has_gaps(each) else each.candidate, _fell(each)) for each in scores]
            unit = f"of {count(scores[0].total, 'case')}"
            yield Series(*row_name(scores[0], tables[0]), unit, points, _pinned(scores[0], history))
    first = next(filter(None, compared), None)
    for number, lead in enumerate(first.scores) if first else ():
        points, net = [], 0
        for score in (each and each.scores[number] for each in compared):
            net += score.fixed - score.broken if score else 0
            points.append(Point(None if score and score.unanswered else net, bool(score and _fell(score))))
        assert first
        yield Series(*row_name(lead, first), "wins less losses by the judge, added up", points)


def _has_gaps(score: Score) -> bool:
    return any(result.after == "error" for result in score.results)


def _pinned(score: Score, history: History) -> float | None:
    """Give the pin's score in cases. If some are not pinned, the share of the others stands for them."""
    shares = [history.pinned[r.case.address] for r in score.results if r.case.address in history.pinned]
    return round(fmean(shares) * score.total, 1) if shares else None


def history_table(history: History) -> Table:
    def cell(score: Score, decision: Decision) -> Cell:
        if _has_gaps(score):
            return Cell("?", "doubtful")
        figure = own(score) if (own := layout_of(decision).in_one_cell) else score.candidate
        return Cell(f"{'! ' * _fell(score)}{figure}", tone(score))

    decisions = _decisions(history)
    rows = [
        TableRow(
            *row_name(scores[0], decisions[0]),
            [Cell(str(scores[0].total)), *map(cell, scores, decisions), Cell("")],
        )
        for scores in zip(*(decision.scores for decision in decisions), strict=True)
    ]
    legend = ["! regressed at this commit"]
    legend += ["? answers are missing"] * any(cell.text == "?" for row in rows for cell in row.cells)
    legend += cell_legends(decisions)
    numbers = [Phrase("{}.", number) for number in range(1, len(decisions) + 1)]
    return Table([Phrase("Cases"), *numbers, Phrase("")], rows, legend)


def commit_lines(history: History) -> list[Phrase]:
    lines = []
    for report, subject, decision in zip(history.reports, history.subjects, _decisions(history), strict=True):
        line = Phrase("{} {}", report.candidate.label, clip(subject, SUBJECT_LENGTH))
        fallen = list(filter(_fell, decision.groups))
        line = Phrase("{}: {}.", line, falls(decision, fallen)) if fallen else line
        lines.append(Phrase("{} {}", line, rates) if (rates := rates_line(decision)) else line)
    return lines


def history_remarks(history: History) -> list[Phrase]:
    failed = (
        r.suites[0] for r, j in zip(history.reports, _decisions(history), strict=True) if j.overall.unanswered
    )
    return [*history.remarks, *(remark for suite in failed for remark in remarks(suite))]
