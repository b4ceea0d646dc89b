"""What the page is told about files: an edit with its marks, or a prompt with its instructions."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, NamedTuple

from promptreg_action.report.coverage import COVERAGE_LABELS
from promptreg_action.report.model import Covered, SuiteReport
from promptreg_action.report.page_cases import LONGEST_TEXT
from promptreg_action.text import clip

MOST_DIFF_LINES = 2000
LINES_OF_CONTEXT = 4
_Piece = tuple[str, Any]  # a stretch of text, and what marks it


class _Mark(NamedTuple):
    path: str
    line: int
    kind: str  # of the lines that it may be on: + or -
    text: str
    label: str
    tone: str
    lead: str = ""  # stands before the text on its line

    def span_on(self, number: int, line: str) -> tuple[int, int] | None:
        """Words that were removed have no exact line. A sentence may run over several."""
        is_added = self.kind == "+"
        if not self.text.strip():
            return (0, 0) if is_added and number == self.line else None
        first, *later = filter(None, map(str.strip, self.text.split("\n")))
        if number == self.line or not is_added:
            lead = line.find(self.lead)
            start = line.find(first, lead + len(self.lead)) if lead >= 0 else -1
            if start >= 0:
                return start, start + len(first)
            if is_added:
                return _span_of(first, line) or (0, 0)
        if is_added and not 0 < number - self.line <= self.text.count("\n"):
            return None
        return next(filter(None, (_span_of(piece, line) for piece in later)), None)


def _span_of(text: str, line: str) -> tuple[int, int] | None:
    return (start, start + len(text)) if (start := line.find(text)) >= 0 else None


def _marks(suite: SuiteReport) -> Iterator[_Mark]:
    for culprit in suite.blame.culprits if suite.blame else ():
        for path, line, old, new, lead in (*culprit.words, *culprit.partners):
            label = f"{'Breaks' if new else 'Removing this breaks'} {culprit.category}"
            yield _Mark(path, line, "+" if new else "-", new or old, label, "bad", lead)
    for each in suite.changed_instructions:
        if label := COVERAGE_LABELS.get(each.status, ""):
            yield _Mark(
                each.path, each.line, "-" if each.change == "deleted" else "+", each.text, label, "doubtful"
            )


def diffs(suite: SuiteReport) -> Iterator[dict[str, Any]]:
    for path, old, new in suite.edited_files():
        before, after = (
            text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else [] for text in (old, new)
        )
        marks = [mark for mark in _marks(suite) if mark.path == path]
        groups = SequenceMatcher(None, before, after).get_grouped_opcodes(2)
        yield {
            "path": path,
            "hunks": [list(islice(_lines(g, before, after, marks), MOST_DIFF_LINES)) for g in groups],
        }


def _lines(
    group: Sequence[Any], before: list[str], after: list[str], marks: list[_Mark]
) -> Iterator[list[Any]]:
    """Give each line's kind, its number on its own side, its text in pieces, and the labels of its marks."""
    for change, i, j, k, m in group:
        removed = [("-", n + 1, before[n]) for n in range(i, j) if change != "equal"]
        kept = [(" " if change == "equal" else "+", n + 1, after[n]) for n in range(k, m)]
        for kind, number, line in (*removed, *kept):
            text = clip(line, LONGEST_TEXT)
            found = [
                (span, mark) for mark in marks if mark.kind == kind and (span := mark.span_on(number, text))
            ]
            labels = {mark.label: mark.tone for _, mark in found}
            yield [
                kind,
                number,
                _pieces(text, [(*span, mark.tone) for span, mark in found]),
                [*labels.items()],
            ]


def _pieces(text: str, spans: Sequence[tuple[int, int, Any]]) -> list[_Piece]:
    pieces: list[_Piece] = []
    position = 0
    for start, end, mark in sorted(spans):
        if end > (start := max(start, position)):
            pieces += (text[position:start], None), (text[start:end], mark)
            position = end
    return [*pieces, (text[position:], None)]


def as_written(text: str, instructions: Sequence[tuple[int, Covered]]) -> list[_Piece]:
    """Cut a file into its instructions, each with its number, and the text between them."""
    text, spans, lost, position = text.replace("\r\n", "\n"), [], [], 0
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    for number, each in instructions:
        # Redaction has changed the offsets, and may have removed lines.
        written, on_its_line = each.written.replace("\r\n", "\n"), starts[min(each.line, len(starts)) - 1]
        start = text.find(written, max(position, on_its_line))
        if (start := start if start >= 0 else text.find(written, position)) < 0:
            lost += [("\n", None), (each.text, number)]
        else:
            spans.append((start, position := start + len(written), number))
    return [
        (piece if mark is not None else _shortened(piece), mark)
        for piece, mark in (*_pieces(text, spans), *lost)
    ]


def _shortened(text: str) -> str:
    """Leave out the middle of a long stretch with no instruction, such as code."""
    lines = text.split("\n")
    if (hidden := len(lines) - 2 * LINES_OF_CONTEXT) > 2 * LINES_OF_CONTEXT:
        lines[LINES_OF_CONTEXT:-LINES_OF_CONTEXT] = [f"[{hidden:,} lines with no instruction]"]
    return clip("\n".join(lines), LONGEST_TEXT)
