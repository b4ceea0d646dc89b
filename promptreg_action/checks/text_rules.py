"""When two texts count as the same: accents, typography and letter case."""

import operator
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

PLAIN_FORMS = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u02bb\u02bc", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u201f\u2033", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    **dict.fromkeys("\u00a0\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B))), " "),
    **dict.fromkeys("\u00ad\u200b\u2060\ufeff", ""),  # a soft hyphen, and spaces of no width
    "\u2026": "...",
}
_TO_PLAIN = str.maketrans(PLAIN_FORMS)
_DOTLESS_I = "\u0131"
_GREEK_CAPITALS = re.compile("[\u0391-\u03a9]{2}")
_GREEK_ACCENTS = re.compile("(?<=[\u03b1-\u03c9])[\u0300-\u0342]+")


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def plain_typography(text: str) -> str:
    return text if text.isascii() else composed(text).translate(_TO_PLAIN)


def is_about_typography(pattern: str) -> bool:
    """Say whether it has typographic characters and no words: then it is meant to find those characters."""
    others = [character for character in pattern if character not in PLAIN_FORMS]
    return len(others) < len(pattern) and not any(map(str.isalnum, others))


def fold_case(text: str) -> str:
    # The capital of the Turkish i has a dot, which casefold leaves behind as an accent.
    return composed(unicodedata.normalize("NFD", text).casefold().replace("i\u0307", "i"))


def _case_foldings(both: str) -> Iterator[Callable[[str], str]]:
    """Yield Unicode's default folding, and that of each other language that the texts show signs of."""
    yield fold_case
    if _DOTLESS_I in both:
        yield lambda text: fold_case(text.replace("I", _DOTLESS_I))
    if _GREEK_CAPITALS.search(both):  # which are written without accents
        yield lambda text: _GREEK_ACCENTS.sub("", unicodedata.normalize("NFD", fold_case(text)))


class TextRules(NamedTuple):
    """These rules say which differences between two texts are ignored."""

    ignore_case: bool = False
    raw: bool = False  # character for character, but for `ignore_case`
    keep_typography: bool = False

    def holds(self, relation: Callable[[str, str], bool], text: str, pattern: str) -> bool:
        """Say whether `relation(text, pattern)` is true of the two in their normal forms."""
        if not self.raw and not (text.isascii() and pattern.isascii()):
            normal = composed if self.keep_typography or is_about_typography(pattern) else plain_typography
            text, pattern = normal(text), normal(pattern)
            if self.ignore_case:
                return any(relation(fold(text), fold(pattern)) for fold in _case_foldings(text + pattern))
        return relation(text.lower(), pattern.lower()) if self.ignore_case else relation(text, pattern)

    def same(self, text: str, pattern: str) -> bool:
        return self.holds(operator.eq, text, pattern)

    def contains(self, text: str, pattern: str) -> bool:
        return self.holds(operator.contains, text, pattern)

    def key(self, name: str) -> str:
        """Give a JSON object's key, in the form in which it is looked up."""
        return name if self.raw else composed(name)


ANY_CASE = TextRules(ignore_case=True)
SAME_CASE = TextRules()
FOR_A_PROGRAM = TextRules(keep_typography=True)  # a tool's argument, or a result: a curly quote matters there
