"""Loads a golden set."""

from __future__ import annotations

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.inputs import documents
from promptreg_action.inputs.cases import KNOWN_KEYS, CaseReader, Defaults, read_calls_match
from promptreg_action.inputs.config import Origin
from promptreg_action.inputs.documents import Mapping
from promptreg_action.inputs.files import Files
from promptreg_action.inputs.rules import Complain, RuleReader, at
from promptreg_action.inputs.settings import NoiseSettings, SideSettings
from promptreg_action.inputs.twins import NOISY, twin_of
from promptreg_action.phrase import Phrase, count
from promptreg_action.scoring.cases import CallsMatch, Case, Reading

FORMAT_VERSION = 1
SOURCES = ("clean", "noisy", "real")
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml")


@dataclass(frozen=True)
class GoldenSet:
    cases: list[Case]
    warnings: list[Phrase]


def load_golden(files: Files, patterns: Sequence[str], settings: SideSettings, origin: Origin) -> GoldenSet:
    named_at = origin.place("golden")
    rows = {path: list(_rows(files.text(path, named_at), path)) for path in _paths(files, patterns, named_at)}
    # Hand-picked clean cases flatter a prompt, so wherever there are others each source shows its own score.
    has_sources = settings.noise or any(
        isinstance(row, dict) and (row.get("source") in SOURCES or "twin_of" in row)
        for each in rows.values()
        for _, row in each
    )
    defaults = _defaults(files, settings, origin, [*settings.slices, *["source"] * bool(has_sources)])
    cases = [case for path, each in rows.items() for case in _cases(each, path, defaults)]
    _refuse_near_names(cases)
    for name in settings.slices:
        if not any(label.startswith(f"{name}=") for case in cases for label in case.slices):
            fields = {key for case in cases for key in (*case.written, *case.vars)}
            raise UserError(
                f"`slices` names '{name}', which no case has", suggest(name, fields), origin.place("slices")
            )
    if all(case.twin_of for case in cases):
        raise UserError("every case is a noisy twin", "Add the cases that they came from.", named_at)
    if settings.noise:
        cases += twins_of(cases, settings.noise)
    uses = Counter(case.id for case in cases)
    cases = [replace(c, name=c.address) if uses[c.id] > 1 else c for c in cases]
    unchecked = Counter(
        key
        for case in cases
        if not case.twin_of
        for key in case.written
        if key not in KNOWN_KEYS and re.match("(?i)expect|must_", key)
    )
    warnings = [
        Phrase("{} is not checked: promptreg has no such check ({}).", key, count(number, "case"))
        for key, number in unchecked.items()
    ]
    return GoldenSet(cases, warnings)


def twins_of(cases: Sequence[Case], noise: NoiseSettings) -> list[Case]:
    """For the cases that are neither noisy already nor have a twin written out."""
    done = {case.twin_of for case in cases}
    plain_cases = (case for case in cases if NOISY not in case.slices and case.id not in done)
    return [twin for case in plain_cases if (twin := twin_of(case, noise.kinds, noise.protect))]


def _defaults(files: Files, settings: SideSettings, origin: Origin, sliced_fields: list[str]) -> Defaults:
    def complain(key: str) -> Complain:
        return at(origin.place(key), "the suite")

    reader = RuleReader(files, origin.folder)
    reading = Reading(
        settings.intent_field,
        read_calls_match(settings.calls_match, CallsMatch(), complain("calls_match")),
        settings.clarify_tool,
        settings.execute
        and reader.function(settings.execute, at(origin.place("execute"), "there is an `execute`")),
    )
    return Defaults(reader, reader.rules(settings.checks, complain("checks")), reading, sliced_fields)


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


def _cases(rows: list[tuple[int | None, Any]], path: str, defaults: Defaults) -> list[Case]:
    cases: dict[str, Case] = {}
    for number, (line, row) in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise UserError(
                f"entry {number} is {'a list, ' if isinstance(row, list) else ''}not a case",
                "Write each case as an object with `id`, `query` and `category`"
                + (", one on each line." if line else "."),
                Place(path, line),
            )
        case = CaseReader(row, path, defaults).case()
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


def _refuse_near_names(cases: list[Case]) -> None:
    first_with: dict[tuple[str, str], tuple[str, Case]] = {}
    seen: set[tuple[str, str]] = set()
    for case in cases:
        for kind, name in {("category", case.category), *(("slice", label) for label in case.slices)} - seen:
            seen.add((kind, name))
            folded = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).rstrip(".,;")
            spelling, first = first_with.setdefault((kind, folded), (name, case))
            if spelling != name:
                raise UserError(
                    f"the {kind} '{name}' is spelt '{spelling}' at {first.place}",
                    f"Use one spelling, or the {kind} would be scored in two halves.",
                    case.place,
                )
