"""Draws a category over time in a terminal. The numbers below the chart are those of the commits."""

from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from promptreg_action.phrase import Phrase
from promptreg_action.report.history import Point, Series
from promptreg_action.report.terminal_parts import text_of

MOST_ROWS = 12
_Row = tuple[str, Sequence[float | None]]  # its label, and the values that it stands for


def show_chart(console: Console, series: Series) -> None:
    values = {point.value for point in series.points}
    name = Phrase("{} (critical)" if series.critical else "{}", series.name)
    pin = "" if series.pin is None else f"; pinned at {series.pin:g}"
    if len(values) == 1 and None not in values and not any(point.fell for point in series.points):
        console.print(text_of(Phrase(f"{{}}: {values.pop()} {series.unit} at every commit{pin}", name)))
        return
    console.print(text_of(Phrase(f"{{}}, {series.unit}{pin}", name), "bold"))
    rows = list(_rows(sorted({v for v in (*values, series.pin) if v is not None}, reverse=True)))
    rows += [("", [None])] * (None in values)
    margin = 3 + max(len(label) for label, _ in rows)
    room = max(console.width - margin - 2, 10)
    step = max(1, min(4, room // len(series.points)))
    for start in range(0, len(series.points), room // step):
        points = series.points[start : start + room // step]
        for label, own in rows:
            filler = "-" if series.pin is not None and series.pin in own else " "
            line = Text(f"{label} ".rjust(margin), "dim")
            for point in points:
                line.append_text(_mark(point) if point.value in own else Text(filler))
                line.append(filler * (step - 1))
            line.rstrip()
            console.print(line, soft_wrap=True)
        console.print(Text(" " * margin + _axis(start + 1, len(points), step), "dim"), soft_wrap=True)


def _rows(levels: Sequence[float]) -> Iterator[_Row]:
    size = -(-len(levels) // MOST_ROWS) or 1
    for own in (levels[start : start + size] for start in range(0, len(levels), size)):
        yield f"{own[-1]:g} to {own[0]:g}" if own[1:] else f"{own[0]:g}", own


def _mark(point: Point) -> Text:
    if point.value is None:
        return Text("?", "not dim yellow")
    return Text("!", "not dim bold red") if point.fell else Text("o", "not dim")


def _axis(first: int, number: int, step: int) -> str:
    """Number each commit for which there is room."""
    axis = ""
    for position in range(number):
        if not axis or len(axis) < position * step:
            axis = axis.ljust(position * step) + str(first + position)
    return axis
