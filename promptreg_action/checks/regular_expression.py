"""`regex`. It runs on the `regex` package, which unlike `re` can be given a time limit."""

import re
from typing import Any

from pydantic import field_validator

from promptreg_action.checks.base import Condition, InvalidCheck, Observation, Text
from promptreg_action.checks.replies import Reply, Unchecked
from promptreg_action.checks.text_rules import PLAIN_FORMS, composed, is_about_typography, plain_typography
from promptreg_action.phrase import Phrase

MOST_SECONDS = 1
MOST_REPEATS = 1_000_000
_ESCAPE = re.compile(r"\\.|\{[\d,]*\}|\(\?[a-zA-Z]+\)", re.DOTALL)
# A pattern that names characters by their codes or classes tells typographic ones from plain ones.
_NAMES_CHARACTERS = re.compile(r"\\[xuUN]|\\[pP]\{(?![LMN])|\[:|[ !]-~")
_MATCHES_ONLY_EMPTY = re.compile(r"(?:\^|\\A)(?:\\s\*)?(?:\$|\\[Zz])")
_MATCHES_ANY_TEXT = re.compile(r"(?:\.|\\S|\\w)\+?")


def _plain_pattern(pattern: str) -> str:
    def plain(match: re.Match[str]) -> str:
        character = match[0][-1]
        if character not in PLAIN_FORMS:
            return match[0]
        return re.escape(PLAIN_FORMS[character]) or character

    return re.sub(r"\\?.", plain, pattern)


def _most_repeats(pattern: str) -> int:
    """Compiling a pattern writes out each required repeat, with no limit on time or memory."""
    sizes, last = [0], 1
    for token in re.findall(r"\\.|\[(?:\\.|[^\]\\])*\]|\{\d{1,12}(?:,\d*)?\}|.", pattern, re.DOTALL):
        if token == "(":
            sizes.append(0)
        elif token == ")" and len(sizes) > 1:
            last = sizes.pop()
            sizes[-1] += last
        elif token.startswith("{") and token != "{":
            sizes[-1] += last * (int(re.split("[,}]", token[1:])[0]) - 1) if token[1] != "0" else 0
        else:
            last, sizes[-1] = 1, sizes[-1] + 1
    return sum(sizes)


class Regex(Condition):
    """The answer must match a regular expression."""

    key = "regex"
    value: Text
    raw: bool = False

    @field_validator("value")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        import regex

        if "\b" in pattern:
            raise InvalidCheck("with a backspace in it", "Between double quotes, write \\b as \\\\b.")
        if _most_repeats(pattern) > len(pattern) + MOST_REPEATS:
            raise InvalidCheck(f"that needs over {MOST_REPEATS:,} repeats", "Use a `length` check for that.")
        try:
            regex.compile(pattern)
        except Exception as error:  # the package raises several kinds for a malformed pattern
            raise InvalidCheck(f"that is invalid: {error}", "Write it in Python's syntax.") from error
        return pattern

    def observe(self, reply: Reply) -> Observation:
        import regex

        searches = [(self.value, reply.text, 0)]
        if not self.raw:
            pattern, text = composed(self.value), composed(reply.text)
            searches = [(pattern, text, regex.FULLCASE)]
            is_exact = _NAMES_CHARACTERS.search(pattern) or is_about_typography(_ESCAPE.sub("", pattern))
            if not (is_exact or (pattern.isascii() and text.isascii())):
                searches.append((_plain_pattern(pattern), plain_typography(text), regex.FULLCASE))
        try:
            holds = any(regex.search(*search, timeout=MOST_SECONDS) for search in searches)
        except (TimeoutError, MemoryError) as error:
            raise Unchecked(f"the regex {self.value[:60]} ran for over {MOST_SECONDS} s") from error
        except regex.error as error:
            raise Unchecked(f"the regex {self.value[:60]} cannot be applied: {error}") from error
        return Observation(holds, Phrase("match {}", self.value))

    def literals(self) -> Any:
        return re.sub(r"\\[a-zA-Z]", " ", self.value)

    def accepts_empty(self, reply: Reply) -> bool:
        return bool((_MATCHES_ANY_TEXT if self.negated else _MATCHES_ONLY_EMPTY).fullmatch(self.value))
