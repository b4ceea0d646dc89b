"""The cells of the category tables, which the terminal and markdown lay out in their own ways."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import singledispatch
from typing import Literal, NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.report.headlines import percent
from promptreg_action.report.model import Report
from promptreg_action.report.usage import usage_rows
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.findings import Column
from promptreg_action.verdict.scores import Score

Tone = Literal["bad", "doubtful", "good", "plain", "quiet"]
_REMARKS = {
    "regressed": "regressed",
    "below_floor": "below minimum",
    "undecided": "undecided",
    "unconfirmed": "unconfirmed",
    "noise": "noise",
    "known_failure": "known failure",
    "disputed": "disputed",
}


class Cell(NamedTuple):
    """A cell holds a figure or a remark, and the tone in which it is shown."""

    text: str  # our own wording and numbers only
    tone: Tone = "plain"


class TableRow(NamedTuple):
    """A row holds one category's cells."""

    name: Phrase
    critical: bool
    cells: list[Cell]
    ends_section: bool = False


class Table(NamedTuple):
    """A table holds the rows that every view lays out in its own way."""

    headings: list[Phrase]  # after the name's column; the last one is for remarks
    rows: list[TableRow]  # the last is the overall row
    legend: Sequence[str] = ()
    footer: Sequence[TableRow] = ()  # cost and speed


def tone(score: Score) -> Tone:
    if score.blocks:
        return "bad"
    tones: dict[str, Tone] = {
        "regressed": "doubtful",
        "undecided": "doubtful",
        "unconfirmed": "doubtful",
        **({score.mark.status: "doubtful"} if score.mark else {}),
        "improved": "good",
        "known_failure": "quiet",
    }
    return tones.get(score.status, "plain")


def row_name(score: Score, decision: Decision) -> tuple[Phrase, bool]:
    return (
        (Phrase("Overall"), False)
        if score is decision.overall
        else (Phrase("{}", score.name), score.critical)
    )


def _passed(passed: int | None, score: Score, side: str) -> str:
    errors = score.unanswered and sum(getattr(result, side) == "error" for result in score.results)
    if passed is None or errors == score.total:
        return "-"
    return (
        f"{passed} ({errors} err)" if errors else f"{passed} {percent(Fraction(passed, score.total), 0):>4}"
    )


def remark(score: Score, decision: Decision) -> str:
    if score.mark and score.status == score.mark.status:
        return score.mark.remark
    if score.status in _REMARKS or score is decision.overall:
        return _REMARKS.get(score.status, "")
    disputed = sum(bool(result.case.disputed) for result in score.results)
    known = score.total - len(score.counted) - disputed
    return f"{known} known" if known else f"{disputed} disputed" if disputed else ""


class Layout(NamedTuple):
    """A layout says how a kind of decision fills a table."""

    headings: Sequence[str]
    figures: Callable[[Score], list[str]]
    legend: Sequence[str] = ()
    # For a table with one column for each version: a cell in place of the cases passed, and its legend.
    in_one_cell: Callable[[Score], str] | None = None
    cell_legend: Sequence[str] = ()


@singledispatch
def layout_of(decision: Decision) -> Layout:
    judged = sum(bool(result.case.judged_checks) for result in decision.overall.results)
    legend = [f"a judge grades {judged} of the {decision.overall.total} cases"] if judged else []
    return Layout(["Baseline", "Candidate", "Change", "Fixed", "Broke"], _figures, legend)


def cell_legends(decisions: Sequence[Decision]) -> list[str]:
    return list(dict.fromkeys(line for each in decisions for line in layout_of(each).cell_legend))


def _figures(score: Score) -> list[str]:
    comparable = score.baseline is not None and score.unanswered < score.total
    change = f"{float(score.change):+.0%}" if score.change else "0"
    return [
        _passed(score.baseline, score, "before"),
        _passed(score.candidate, score, "after"),
        *((change, str(score.fixed), str(score.broken)) if comparable else "---"),
    ]


def category_table(
    decision: Decision,
    columns: Sequence[Column] = (),
    most_rows: int | None = None,
    *,
    only_moved: bool = False,
) -> Table:
    layout = layout_of(decision)
    if columns and decision.overall.baseline is None:  # those columns are then what it is compared with
        layout = layout._replace(
            headings=["Now"], figures=lambda score: [_passed(score.candidate, score, "after")]
        )

    def row(score: Score) -> TableRow:
        further = (column.cells.get(score.name, "-") for column in columns)
        cells = [str(score.total), *further, *layout.figures(score), remark(score, decision)]
        return TableRow(
            *row_name(score, decision),
            [Cell(text, tone(score)) for text in cells],
            score is decision.categories[-1],
        )

    headings = ["Cases", *(column.heading for column in columns), *layout.headings, ""]
    scores, legend = decision.groups, list(layout.legend)
    if most_rows is not None and len(scores) > most_rows:
        everything = len(scores)
        scores = sorted(scores, key=lambda score: (not score.blocks, not score.might_block, score.change))
        if only_moved:
            scores = [s for s in scores if s.fixed or s.broken or s.unanswered or s.blocks or s.mark]
        hidden = everything - len(scores[:most_rows])
        kind = "unchanged" if only_moved and len(scores) <= most_rows else "more"
        legend += [f"{hidden} {kind} {'category' if hidden == 1 else 'categories'} not shown"]
    return Table(list(map(Phrase, headings)), [*map(row, scores[:most_rows]), row(decision.overall)], legend)


def comparison_table(reports: Sequence[Report], suite_index: int) -> Table:
    """Tabulate the cases that each version passed. A `!` marks a score that regressed against the first."""
    decisions = [decision for report in reports if (decision := report.suites[suite_index].decision)]
    first = decisions[0]

    def cell(passed: int | None, score: Score, side: str, is_overall: bool) -> str:
        if passed is None or any(getattr(result, side) == "error" for result in score.results):
            return _passed(passed, score, side)
        return percent(Fraction(passed, score.total)) if is_overall else str(passed)

    rows = []
    for scores in zip(*(decision.scores for decision in decisions), strict=True):
        lead, is_overall = scores[0], scores[0] is first.overall
        passed_at_first = None if layout_of(first).in_one_cell else lead.baseline
        cells = [Cell(str(lead.total)), Cell(cell(passed_at_first, lead, "before", is_overall))]
        for score, decision in zip(scores, decisions, strict=True):
            mark = "! " if score.status in ("regressed", "below_floor") else ""
            own = layout_of(decision).in_one_cell
            figure = own(score) if own else cell(score.candidate, score, "after", is_overall)
            cells.append(Cell(mark + figure, tone(score)))
        name, critical = row_name(lead, first)
        rows.append(TableRow(name if lead.counted else Phrase("{} ~", name), critical, [*cells, Cell("")]))
    labels = [reports[0].baseline.label, *(report.candidate.label for report in reports)]
    legend = ["! regressed against the first"]
    legend += cell_legends(decisions)
    if not all(score.counted for score in first.categories):
        legend.append("~ known failure")
    usages = usage_rows([report.suites[suite_index] for report in reports])
    footer = [TableRow(Phrase(name), False, list(map(Cell, ["", *figures, ""]))) for name, figures in usages]
    return Table(
        [Phrase("Cases"), *(Phrase("{}", label) for label in labels), Phrase("")], rows, legend, footer
    )
