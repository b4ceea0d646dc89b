"""Takes secrets out of whatever is about to be stored or shown."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from promptreg_action.api_keys import SHORTEST_KEY

MARK = "[redacted]"
# Each pattern, with text that any match must have nearby. Looking for that first is many times quicker.
_CREDENTIALS = {
    r"\b(?:sk|rk|gsk|xai)[-_](?=[\w-]*\d)[\w-]{20,}": ("k-", "k_", "xai"),
    r"\b(?:gh[pousr]_|github_pat_|hf_)[\w-]{20,}": (*(f"gh{kind}_" for kind in "pousr"), "_pat_", "hf_"),
    r"\b(?:glpat-|xox[abprs]-|AIza)[\w-]{20,}": ("glpat-", "xox", "AIza"),
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b": ("AKIA", "ASIA"),
    r"\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]{8,}": ("eyJ",),
    r"(?<=Bearer )[\w.~+/=-]{16,}": ("Bearer ",),
    r"(?<=://)[^\s/:@]{1,100}:[^\s/@]{1,200}(?=@)": ("://",),
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?": ("-----BEGIN",),
}
_FIELDS = (
    "api_key",
    "authorization",
    "password",
    "secret",
    "access_token",
    "refresh_token",
    "private_key",
    "cookie",
)


class Redactor:
    """A redactor replaces known keys, the user's patterns and secret fields with a mark."""

    def __init__(
        self, keys: Iterable[str] = (), patterns: Iterable[str] = (), fields: Iterable[str] = ()
    ) -> None:
        patterns, fields = sorted(set(patterns)), sorted(set(fields))
        self.rules = [patterns, fields]  # part of the cache key, so that a new rule meets no old answer
        known = sorted((key for key in keys if len(key) >= SHORTEST_KEY), key=len, reverse=True)
        self._credentials = "|".join([*map(re.escape, known), *_CREDENTIALS])
        self._signs = [*known, *(sign for signs in _CREDENTIALS.values() for sign in signs)]
        self._patterns = list(map(re.compile, patterns))
        names = "|".join(re.sub(r"\\?[-_]", "[-_]?", re.escape(name)) for name in (*_FIELDS, *fields))
        self._is_secret_field = lru_cache(maxsize=256)(re.compile(rf"(?i)(?:.*[-_])?(?:{names})").fullmatch)
        self._field_in_json = re.compile(
            rf'("(?:[\w-]{{0,40}}[-_])?(?:{names})"\s*:\s*)(?:"(?:[^"\\]|\\.)+"|\d+)', re.IGNORECASE
        )
        self.text = lru_cache(maxsize=64)(self._text)  # every case repeats the system prompt

    def _text(self, text: str) -> str:
        text = self._field_in_json.sub(rf'\1"{MARK}"', text) if '"' in text else text
        if any(map(text.__contains__, self._signs)):
            text = re.sub(self._credentials, MARK, text)
        for pattern in self._patterns:
            text = pattern.sub(lambda match: match[0] and MARK, text)
        return text

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self.text(key): MARK
                if item not in (None, "") and self._is_secret_field(key)
                else self.value(item)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return list(map(self.value, value))
        return self.text(value) if isinstance(value, str) else value
