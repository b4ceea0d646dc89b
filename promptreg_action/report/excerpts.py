"""Picks the part of two long answers that shows why a case broke."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice, takewhile

from promptreg_action.checks.base import Check
from promptreg_action.checks.json_values import leaves
from promptreg_action.text import clip

MOST_WORDS_COMPARED = 400
_WORD = re.compile(r"\S+")


def excerpts(before: str, after: str, failed: Sequence[Check], limit: int) -> tuple[str, str]:
    """Cut both around a banned text that appeared, a required one that went, or else the largest change."""
    if max(len(before), len(after)) <= limit:
        return before, after
    changes = list(_changes(before, after)) or [(0, 0, 0, 0)]
    old, _, new, _ = max(changes, key=lambda c: c[1] - c[0] + c[3] - c[2])
    for check in failed:
        has_it, lacks_it = (after, before) if check.forbids else (before, after)
        found = (
            re.search(re.escape(text), has_it, re.IGNORECASE) for text in leaves(check.literals()) if text
        )
        if match := next((each for each in found if each and each[0] not in lacks_it), None):
            side = 2 * check.forbids
            nearest = min(changes, key=lambda c: max(c[side] - match.end(), match.start() - c[side + 1]))
            old, new = (nearest[0], match.start()) if check.forbids else (match.start(), nearest[2])
            break
    return _around(before, old, limit), _around(after, new, limit)


def _changes(before: str, after: str) -> Iterator[tuple[int, int, int, int]]:
    """Yield where each change starts and ends, in the one text and in the other."""
    shared = len(list(takewhile(bool, map(str.__eq__, before, after))))
    shared = before.rfind(" ", max(0, shared - 20), shared) + 1 or shared
    old, new = (list(islice(_WORD.finditer(text, shared), MOST_WORDS_COMPARED)) for text in (before, after))
    starts = [
        [*(word.start() for word in words), words[-1].end() if words else shared] for words in (old, new)
    ]
    matcher = SequenceMatcher(None, [word[0] for word in old], [word[0] for word in new], autojunk=False)
    for kind, i, j, k, m in matcher.get_opcodes():
        yield from [(starts[0][i], starts[0][j], starts[1][k], starts[1][m])] if kind != "equal" else []


def _around(text: str, position: int, limit: int) -> str:
    start = max(0, min(position - limit // 4, len(text) - limit + 3))
    return clip(f"...{text[start:]}" if start > 3 else text, limit)
