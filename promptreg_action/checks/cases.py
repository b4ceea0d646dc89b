"""A golden case."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from promptreg_action.checks.base import Check
from promptreg_action.checks.expected import Expected
from promptreg_action.checks.judged import JudgedCheck
from promptreg_action.checks.replies import CheckSettings
from promptreg_action.checks.tool_use import ExpectedCalls
from promptreg_action.errors import Place
from promptreg_action.records import Attachment, Script

_Kind = TypeVar("_Kind", bound=Check)


@dataclass(frozen=True)
class Case:
    """A case is one query, with the checks that its answer must pass."""

    id: str
    name: str  # the id, or FILE:ID where another file has the same id
    query: str
    category: str
    checks: tuple[Check, ...]
    place: Place
    vars: Mapping[str, Any] = field(default_factory=dict)
    failure_mode: str | None = None
    history: tuple[dict[str, Any], ...] = ()
    settings: CheckSettings = field(default_factory=CheckSettings)
    disputed: str | None = None
    must_pass: bool = False
    slices: tuple[str, ...] = ()  # each FIELD=VALUE
    perturbed_from: str | None = None  # the id of the case that this one is a perturbation of
    query_name: str | None = "query"  # as templates call it; None if there are only vars, which `query` shows
    attachments: tuple[Attachment, ...] = ()  # the images and PDFs that its variables name
    file_texts: Mapping[str, str] = field(default_factory=dict)  # of variables that name a text file
    script: Script | None = None  # if it is a conversation; `query` is then its first message
    stubs: Mapping[str, Any] = field(default_factory=dict)  # results in place of those of the suite's stubs
    written: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def further_inputs(self) -> list[Any]:
        """List its later messages and its stubs, if it has either. Stored hashes hold this."""
        return [self.script, sorted(self.stubs.items())] if self.script or self.stubs else []

    def by_turn(self) -> list["Case"]:
        """Split it into cases whose checks all grade the same thing: one turn, or the whole."""
        turns = dict.fromkeys(check.turn for check in self.checks)
        return [replace(self, checks=tuple(c for c in self.checks if c.turn == turn)) for turn in turns]

    @property
    def variables(self) -> dict[str, Any]:
        return {"query": self.query, self.query_name or "query": self.query, **self.vars}

    def with_files_read(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.file_texts.get(name, value) for name, value in variables.items()}

    @property
    def address(self) -> str:
        return f"{self.place.path}:{self.id}"

    def checks_of(self, kind: type[_Kind]) -> list[_Kind]:
        return [check for check in self.checks if isinstance(check, kind)]

    @cached_property
    def judged_checks(self) -> list[JudgedCheck]:
        return [check for check in self.checks if isinstance(check, JudgedCheck)]

    @cached_property
    def functions(self) -> set[str]:
        """List the user's own functions that grading the case may call."""
        named = {name for check in self.checks for name in check.functions}
        if self.settings.execute and any(
            isinstance(check, Expected | ExpectedCalls) for check in self.checks
        ):
            named.add(self.settings.execute)
        return named

    @property
    def code(self) -> set[str]:
        return self.functions | {code for check in self.checks for code in check.code}
