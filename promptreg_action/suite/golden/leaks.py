"""Finds golden queries, or nearly them, in other texts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place
from promptreg_action.suite.passages import Passage, words_of
from promptreg_action.text import edit_distances

FEWEST_WORDS_INSIDE_TEXT = 4  # a shorter query occurs by chance, and counts only where it stands alone
WORDS_PER_EDIT = 6
LEAST_LIKENESS_WHEN_SHORT = 0.9
LONGEST_GRAM = 3
_FIELD_END = re.compile(r'[\n\t":=>|→“”«»]')
Gram = tuple[str, ...]


class Leak(NamedTuple):
    """A leak is a case whose query stands in another text."""

    case: Case
    place: Place
    is_exact: bool  # apart from letter case and punctuation


def newly_leaked(
    cases: Sequence[Case], baseline: Sequence[Passage], candidate: Sequence[Passage]
) -> set[tuple[str, str]]:
    """Give the file and id of each case whose query the change put into the prompt."""
    leaks = find_leaks([case for case in cases if not case.perturbed_from], candidate)
    leaked = [leak.case for leak in leaks]
    earlier = find_leaks(leaked, baseline) if leaked else []
    now, before = (
        {(case.place.path, case.id) for case in group} for group in (leaked, [e.case for e in earlier])
    )
    return now - before


def find_leaks(cases: Sequence[Case], passages: Sequence[Passage]) -> list[Leak]:
    queries = [words_of(case.query) for case in cases]
    corpus = _Corpus(passages, queries)
    found = ((case, corpus.find(words)) for case, words in zip(cases, queries, strict=True))
    return [Leak(case, *hit) for case, hit in found if hit]


def _grams(words: Sequence[str]) -> Iterator[tuple[int, Gram]]:
    for size in range(1, LONGEST_GRAM + 1):
        yield from enumerate(zip(*(words[offset:] for offset in range(size)), strict=False))


class _Corpus:
    """A text within k edits of a query holds one of any k + 1 separate stretches of it unchanged.

    Looking only where the rarest of them occur keeps the time about linear, even if texts share a template.
    """

    def __init__(self, passages: Sequence[Passage], queries: Sequence[list[str]]) -> None:
        self._passages = passages
        self._words = [words_of(passage.text) for passage in passages]
        vocabulary = {word for words in self._words for word in words}
        self._vocabulary = vocabulary
        wanted = {gram for words in queries if self._might_occur(words) for _, gram in _grams(words)}
        self._places: defaultdict[Gram, list[tuple[int, int]]] = defaultdict(list)
        for number, words in enumerate(self._words if wanted else ()):
            for position, gram in _grams(words):
                if gram in wanted:
                    self._places[gram].append((number, position))
        short = {tuple(words) for words in queries if 1 < len(words) < FEWEST_WORDS_INSIDE_TEXT}
        self._fields: dict[Gram, tuple[int, int]] = {}
        for number, passage in enumerate(passages if short else ()):
            position = 0
            for field in map(words_of, _FIELD_END.split(passage.text)):
                if tuple(field) in short:
                    self._fields.setdefault(tuple(field), (number, position))
                position += len(field)

    def _might_occur(self, words: list[str]) -> bool:
        absent = sum(word not in self._vocabulary for word in words)
        return len(words) >= FEWEST_WORDS_INSIDE_TEXT and absent <= _edits_allowed(words)

    def find(self, words: list[str]) -> tuple[Place, bool] | None:
        if hit := self._fields.get(tuple(words)):
            return self._passages[hit[0]].place_of(hit[1]), True
        for edits in (0, _edits_allowed(words)) if self._might_occur(words) else ():
            for offset, gram in self._rarest_stretches(words, edits + 1):
                for number, position in self._places.get(gram, ()):
                    start = position - offset
                    window = self._words[number][max(0, start - edits) : start + len(words) + edits]
                    if _is_near(words, window, edits):
                        return self._passages[number].place_of(max(0, start)), edits == 0
        return None

    def _rarest_stretches(self, words: list[str], count: int) -> tuple[tuple[int, Gram], ...]:
        """Pick stretches of the query that do not overlap, with the fewest occurrences in all."""
        best: list[tuple[float, tuple[tuple[int, Gram], ...]]] = [(0, ())] * (len(words) + 1)
        for _ in range(count):
            row: list[tuple[float, tuple[tuple[int, Gram], ...]]] = [(float("inf"), ())]
            for end in range(1, len(words) + 1):
                choice = row[-1]
                for start in range(max(0, end - LONGEST_GRAM), end):
                    gram = tuple(words[start:end])
                    if (cost := best[start][0] + len(self._places.get(gram, ()))) < choice[0]:
                        choice = cost, (*best[start][1], (start, gram))
                row.append(choice)
            best = row
        return best[-1][1]


def _edits_allowed(words: Sequence[str]) -> int:
    return min(max(1, len(words) // WORDS_PER_EDIT), 5)


def _is_near(words: list[str], window: list[str], edits: int) -> bool:
    if edits == 0:
        return window == words
    if len(set(words).difference(window)) > edits:
        return False
    if min(edit_distances(words, window, start_anywhere=True)) > edits:
        return False
    # Another word makes a short query another question; only a misspelling leaves it the same.
    spans = (" ".join(window[start : start + len(words)]) for start in range(len(window) - len(words) + 1))
    likenesses = (SequenceMatcher(None, " ".join(words), span).ratio() for span in spans)
    return len(words) >= WORDS_PER_EDIT or max(likenesses, default=0) >= LEAST_LIKENESS_WHEN_SHORT
