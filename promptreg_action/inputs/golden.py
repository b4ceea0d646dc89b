"""Loads a golden set."""

from __future__ import annotations

import difflib
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.inputs import documents
from promptreg_action.inputs.documents import Mapping, as_text
from promptreg_action.inputs.files import Files
from promptreg_action.phrase import Phrase, count
from promptreg_action.scoring.cases import Case, Expectations

FORMAT_VERSION = 1
CHECK_KEYS = ("expected", "expected_intent", "expected_patterns", "expected_schema_keys", "must_not_contain")
KNOWN_KEYS = ("id", "query", "category", "vars", "tags", "failure_mode", *CHECK_KEYS)
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")


@dataclass(frozen=True)
class GoldenSet:
    cases: list[Case]
    warnings: list[Phrase]


def load_golden(files: Files, patterns: Sequence[str], named_at: Place) -> GoldenSet:
    cases: list[Case] = []
    for path in _paths(files, patterns, named_at):
        cases += _load_file(files.text(path, named_at), path)
    _refuse_near_categories(cases)
    uses = Counter(case.id for case in cases)
    cases = [replace(c, name=c.address) if uses[c.id] > 1 else c for c in cases]
    unchecked = Counter(key for case in cases for key in case.metadata if re.match("(?i)expect|must_", key))
    warnings = [
        Phrase("{} is not checked: promptreg has no such check ({}).", key, count(number, "case"))
        for key, number in unchecked.items()
    ]
    return GoldenSet(cases, warnings)


def _paths(files: Files, patterns: Sequence[str], named_at: Place) -> list[str]:
    paths: list[str] = []
    for pattern in patterns:
        if files.exists(pattern):
            paths.append(pattern)
        elif matches := [path for path in files.snapshot.match(pattern) if path.lower().endswith(_SUFFIXES)]:
            paths += matches
        else:
            raise files.missing(pattern, named_at)
    return list(dict.fromkeys(paths))


def _load_file(text: str, path: str) -> list[Case]:
    cases: dict[str, Case] = {}
    for number, (line, row) in enumerate(_rows(text, path), 1):
        if not isinstance(row, Mapping):
            raise UserError(
                f"entry {number} is {'a list, ' if isinstance(row, list) else ''}not a case",
                "Write each case as an object with `id`, `query` and `category`"
                + (", one on each line." if line else "."),
                Place(path, line),
            )
        case = _Row(row, path).case()
        if case.id in cases:
            raise UserError(
                f"the id '{case.id}' is already used on line {cases[case.id].place.line}",
                "Give each case in a file its own id.",
                case.place,
            )
        cases[case.id] = case
    if not cases:
        raise UserError(
            "the golden set is empty", "Add a case: with none, nothing is measured.", Place(path, 1)
        )
    return list(cases.values())


def _rows(text: str, path: str) -> Iterator[tuple[int | None, Any]]:
    suffix = posixpath.splitext(path)[1].lower()
    if suffix not in _SUFFIXES:
        raise UserError("unknown kind of golden set", "Use a .json, .jsonl or .yaml file.", Place(path))
    if suffix in (".jsonl", ".ndjson"):
        yield from documents.parse_json_lines(text, path)
        return
    document = (documents.parse_json if suffix == ".json" else documents.parse_yaml)(text, path)
    if isinstance(document, Mapping) and "cases" in document:
        documents.require_version(document, path, FORMAT_VERSION)
        document = document["cases"]
    if not isinstance(document, list | None):
        raise UserError(
            "a golden set must be a list of cases", "Write a list, or put it under `cases`.", Place(path, 1)
        )
    yield from ((None, row) for row in document or [])


def _refuse_near_categories(cases: list[Case]) -> None:
    first_with: dict[str, Case] = {}
    for case in cases:
        folded = unicodedata.normalize("NFKC", case.category).casefold()
        first = first_with.setdefault(re.sub(r"[\s_-]+", " ", folded).rstrip(".,;"), case)
        if first.category != case.category:
            raise UserError(
                f"the category '{case.category}' is spelt '{first.category}' at {first.place}",
                "Use one spelling, or the category would be scored in two halves.",
                case.place,
            )


@cache
def _misspelt(key: str) -> str | None:
    """The known key that is at most one slip away, apart from letter case and separators."""
    typed = re.sub(r"[\s_-]", "", key).casefold()
    for known in KNOWN_KEYS:
        wanted = known.replace("_", "")
        shared = sum(
            block.size for block in difflib.SequenceMatcher(None, typed, wanted).get_matching_blocks()
        )
        # One other letter turns a short key into a word of its own: `task` is not `tags`, nor `args` `vars`.
        another_word = len(typed) == len(wanted) <= 4 and sorted(typed) != sorted(wanted)
        one_slip = shared >= max(len(typed), len(wanted)) - 1 and not another_word
        if typed == wanted or (known != "id" and one_slip):
            return known
    return None


class _Row:
    def __init__(self, row: Mapping, path: str) -> None:
        self.row = row
        self.path = path

    def case(self) -> Case:
        metadata = {key: value for key, value in self.row.items() if key not in KNOWN_KEYS}
        for key in metadata:
            if (known := _misspelt(key)) and known not in self.row:
                raise self._error(key, f"has the unknown key '{key}'", f"Did you mean '{known}'?")
        case_id = self._label("id")
        return Case(
            id=case_id,
            name=case_id,
            query=self._text("query"),
            category=self._label("category"),
            expects=self._expectations(),
            place=Place(self.path, self.row.line),
            vars=self._vars(),
            tags=self._texts("tags"),
            failure_mode=self._text("failure_mode", required=False) or None,
            metadata=metadata,
        )

    def _expectations(self) -> Expectations:
        expected = self.row.get("expected")
        expects = Expectations(
            schema_keys=self._texts("expected_schema_keys"),
            patterns=self._texts("expected_patterns"),
            intents=self._texts("expected_intent"),
            forbidden=self._texts("must_not_contain"),
            answers=()
            if expected is None
            else tuple(expected)
            if isinstance(expected, list)
            else (expected,),
        )
        if expects == Expectations():
            raise self._error(
                "id", "has no check, so it could never fail", f"Add one of: {', '.join(CHECK_KEYS)}."
            )
        return expects

    def _vars(self) -> dict[str, Any]:
        values = self.row.get("vars") or {}
        if not isinstance(values, dict):
            raise self._error("vars", "has `vars` that are not named", "Write them as `name: value` pairs.")
        if "query" in values:
            raise self._error("vars", "sets `query` in `vars`", "Rename it: `query` is the case's own query.")
        return {name: documents.plain(value) for name, value in values.items()}

    def _text(self, key: str, *, required: bool = True) -> str:
        value = self.row.get(key)
        if value is None and required:
            raise self._error(key, f"has no `{key}`", "Every case needs `id`, `query` and `category`.")
        if (text := "" if value is None else as_text(value)) is None:
            raise self._error(
                key, f"has a `{key}` that is not text", "Write one string; quote it if it holds ': '."
            )
        return text

    def _label(self, key: str) -> str:
        if label := unicodedata.normalize("NFC", self._text(key).strip()):
            return label
        raise self._error(key, f"has an empty `{key}`", "Fill it in.")

    def _texts(self, key: str) -> tuple[str, ...]:
        value = self.row.get(key)
        texts = [as_text(item) for item in (value if isinstance(value, list) else [value])]
        if value is not None and not all(texts):
            raise self._error(
                key,
                f"has an entry in `{key}` that is empty or not text",
                "Write a string or a list of strings.",
            )
        return tuple(filter(None, texts))

    def _error(self, key: str, problem: str, remedy: str) -> UserError:
        case_id = as_text(self.row.get("id"))
        subject = f"case '{case_id}'" if case_id else "this case"
        return UserError(f"{subject} {problem}", remedy, Place(self.path, self.row.line_of(key)))
