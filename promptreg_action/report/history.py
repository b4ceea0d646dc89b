"""A suite's past as a table, and the commits that its columns stand for."""

from promptreg_action.phrase import Phrase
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


def history_table(history: History) -> Table:
    def cell(score: Score, decision: Decision) -> Cell:
        if any(result.after == "error" for result in score.results):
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
