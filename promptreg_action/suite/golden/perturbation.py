"""Perturbed cases: the same question, typed as people really type it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from promptreg_action.checks.cases import Case
from promptreg_action.digest import digest
from promptreg_action.suite.passages import APOSTROPHES

NOISY = "source=noisy"
_LETTER = rf"[^\W\d_{APOSTROPHES}]"
_WORD = re.compile(rf"(?:\w|[{APOSTROPHES}\u0300-\u036f])+")
_TURKISH = ("tr", "tur", "turkish", "az", "aze", "azerbaijani")
SHORTEST_STEM = 4


class _Query:
    """This splits a query into words and the spaces between them. Only the `free` words may change."""

    def __init__(self, case: Case, protected: Iterable[str]) -> None:
        self.parts = re.split(r"(\s+)", case.query)
        # From the query alone, so that neither the other cases nor a new id can change its perturbation.
        self.seed = int(digest(case.query), 16)
        language = str(case.written.get("language", "")).casefold().partition("-")[0]
        self.is_turkish = language in _TURKISH if language else bool(re.search("[ıİğĞşŞ]", case.query))
        self._values = {word for text in protected for word in _bare_words(text)}
        self.free = [n for n, part in enumerate(self.parts) if part.strip() and not self.carries_value(part)]

    def carries_value(self, part: str) -> bool:
        if any(letter.isnumeric() or letter in "@/_" for letter in part):
            return True
        # A value is often inflected in the query: Ankara'da, Toshkentda, в Москве.
        return any(
            word == value
            or (len(value) >= SHORTEST_STEM - 1 and word.startswith(value))
            or (len(value) >= SHORTEST_STEM and value[: max(SHORTEST_STEM, len(value) - 2)] in word)
            for word in _bare_words(part)
            for value in self._values
        )

    def with_words(self, change: Callable[[str], str]) -> str:
        return "".join(change(part) if n in self.free else part for n, part in enumerate(self.parts))

    def with_one_of(self, choices: Sequence[tuple[int, str]]) -> str:
        parts = list(self.parts)
        if choices:
            index, parts[index] = choices[self.seed // 1000 % len(choices)]
        return "".join(parts)


def _bare_words(text: str) -> Iterator[str]:
    """Yield the words without letter case, accents or apostrophes."""
    for word in _WORD.findall(text.replace("_", " ")):
        letters = unicodedata.normalize("NFKD", word.casefold().replace("ı", "i"))
        if bare := "".join(letter for letter in letters if letter.isalnum() and letter not in APOSTROPHES):
            yield bare


def _without_apostrophes(query: _Query) -> str:
    # At the end of a word it may close a quotation instead.
    has_quotation = any(re.match(rf"\W*?[{APOSTROPHES}]", part) for part in query.parts)
    pattern = rf"(?<={_LETTER})[{APOSTROPHES}]" + (rf"(?={_LETTER})" if has_quotation else "")
    return query.with_words(lambda word: re.sub(pattern, "", word))


def _lower(query: _Query) -> str:
    return query.with_words(
        lambda word: (word.replace("I", "ı") if query.is_turkish else word).replace("İ", "i").lower()
    )


def _upper(query: _Query) -> str:
    return query.with_words(lambda word: (word.replace("i", "İ") if query.is_turkish else word).upper())


def _with_typo(query: _Query) -> str:
    """Two letters inside a word change places."""
    choices = []
    for index in query.free:
        word = query.parts[index]
        for match in re.finditer(rf"(?<={_LETTER})(?=({_LETTER})({_LETTER}){_LETTER})", word):
            slip = word[: match.start()] + match[2] + match[1] + word[match.start() + 2 :]
            if slip != word and not query.carries_value(slip):
                choices.append((index, slip))
    return query.with_one_of(choices)


def _with_doubled_spaces(query: _Query) -> str:
    """Double the spaces, but not between two protected words, which may be one value."""
    parts = query.parts
    inner = (n for n in range(1, len(parts) - 1) if parts[n] == " " and parts[n - 1] and parts[n + 1])
    doubled = {n for n in inner if n - 1 in query.free or n + 1 in query.free}
    return "".join(part * (2 if n in doubled else 1) for n, part in enumerate(parts))


KINDS = {
    "apostrophes": _without_apostrophes,
    "lower": _lower,
    "upper": _upper,
    "typo": _with_typo,
    "spaces": _with_doubled_spaces,
}


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
    elif isinstance(value, str):
        yield value


def perturb(case: Case, kinds: Sequence[str], protect: Sequence[str]) -> Case | None:
    """Make a perturbed copy. Returns None if no kind of perturbation would change the query."""
    expected = [check.literals() for check in case.checks]
    query = _Query(case, [*protect, *_texts_in(expected)])
    forms = [(kind, text) for kind in KINDS if kind in kinds and (text := KINDS[kind](query)) != case.query]
    if not forms:
        return None
    kind, text = forms[query.seed % len(forms)]
    perturbed_id = f"{case.id}~noisy"
    written = {
        **case.written,
        "id": perturbed_id,
        "query": text,
        "source": "noisy",
        "twin_of": case.id,
        "noise": kind,
    }
    if "query" not in case.written and case.script:  # the first of its turns is the one that is perturbed
        first, *later = written["turns"]
        written["turns"] = [
            {**(first if isinstance(first, dict) else {}), "query": written.pop("query")},
            *later,
        ]
    return replace(
        case,
        id=perturbed_id,
        name=perturbed_id,
        query=text,
        slices=(NOISY,),
        perturbed_from=case.id,
        must_pass=False,
        written=written,
    )
