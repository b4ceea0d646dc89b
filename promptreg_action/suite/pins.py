"""Reads and writes a suite's pin: how each case did at one time. docs/pins.md gives the format."""

import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, TypeVar
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.cases import Case
from promptreg_action.digest import digest
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.config import Origin
from promptreg_action.suite.files import Files
from promptreg_action.verdict.falls import PIN_SAMPLES

FORMAT_VERSION = 1
_REMEDY = "Restore the file from git, or delete it and run `promptreg pin`."
_Line = TypeVar("_Line", bound=BaseModel)


class NewerPin(UserError):
    """A later release wrote the pin, so this one can neither read it nor safely replace it."""


class Entry(NamedTuple):
    """An entry records how often one case passed."""

    id: str
    fingerprint: str
    passes: int  # of PIN_SAMPLES


@dataclass(frozen=True)
class Pin:
    """A pin records how each of a suite's cases did at one time."""

    commit: str | None
    date: str
    model: str
    model_version: str | None
    files: Mapping[str, str]  # the fingerprints of what shaped the answers
    entries: tuple[Entry, ...]

    def passes_of(self, cases: Sequence[Case]) -> dict[int, int]:
        """Find the cases that are pinned and unchanged, by their index. A new id or category is no change."""
        by_content = {entry.fingerprint: entry.passes for entry in self.entries}
        by_id = {entry[:2]: entry.passes for entry in self.entries}
        own = ((index, case.id, fingerprint_of(case)) for index, case in enumerate(cases))
        return {
            index: by_id.get((name, key), by_content[key]) for index, name, key in own if key in by_content
        }

    def lowered(self, passes: Mapping[str, int]) -> "Pin":
        """Lower the cases with these fingerprints to so many passes. Nothing is raised."""
        entries = (
            e._replace(passes=min(e.passes, passes.get(e.fingerprint, e.passes))) for e in self.entries
        )
        return replace(self, entries=tuple(entries))


def fingerprint_of(case: Case) -> str:
    """Hash what makes a case the same.

    Pins hold this, so its input must keep the layout of their version 1.
    """
    checks = sorted(digest(check.described_with_turn()) for check in case.checks)
    settings = case.settings.intent_field, case.settings.calls_match, case.settings.clarify_tool
    return digest(
        [case.query, sorted(case.vars.items()), case.history, checks, settings, *case.further_inputs]
    )[:16]


def pin_path(origin: Origin) -> str:
    folder, name = posixpath.split(origin.config_path)
    own = "pinned" if name == "promptreg.yaml" else f"pinned-{name}"
    return posixpath.join(folder, ".promptreg", own, f"{quote(origin.name, safe='')}.jsonl")


class _Version(BaseModel, defer_build=True):
    format: Annotated[int, Field(strict=True, ge=1)]


class _Header(_Version):
    commit: str | None
    date: str
    model: str
    model_version: str | None
    files: dict[str, str]


class _Case(BaseModel, defer_build=True):
    id: str
    fingerprint: str
    passes: Annotated[int, Field(strict=True, ge=0, le=PIN_SAMPLES)]


def read_pin(snapshot: Snapshot, origin: Origin) -> Pin | None:
    path = pin_path(origin)
    return parse_pin(Files(snapshot).text(path), path) if snapshot.exists(path) else None


def parse_pin(text: str, path: str) -> Pin:
    lines = [(Place(path, number), line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if lines and (version := _parsed(_Version, *lines[0]).format) > FORMAT_VERSION:
        raise NewerPin(f"the pin is in format {version}, which is newer", "Upgrade promptreg.", lines[0][0])
    if len(lines) < 2:
        raise UserError("the pin holds no case", _REMEDY, Place(path, 1))
    header = _parsed(_Header, *lines[0])
    entries = (Entry(**vars(_parsed(_Case, *each))) for each in lines[1:])
    return Pin(**header.model_dump(exclude={"format"}), entries=tuple(entries))


def _parsed(kind: type[_Line], place: Place, line: str) -> _Line:
    if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        raise UserError("the pin has a merge conflict", "Keep either version, or run `promptreg pin`.", place)
    try:
        return kind.model_validate_json(line)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = "".join(f"`{part}`: " for part in error["loc"][:1])
        raise UserError(f"this line of the pin is damaged ({key}{error['msg']})", _REMEDY, place) from None


def pin_text(pin: Pin) -> str:
    header = {"format": FORMAT_VERSION, **vars(pin), "files": dict(sorted(pin.files.items()))}
    del header["entries"]
    lines = [header, *(entry._asdict() for entry in sorted(pin.entries))]
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
