"""A golden case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from promptreg_action.errors import Place


class Call(NamedTuple):
    name: str
    arguments: Any  # None in an expected call: any


class Rule(NamedTuple):
    """An entry of `checks`."""

    kind: str
    value: Any
    options: Mapping[str, Any]
    negated: bool = False


class CallsMatch(NamedTuple):
    ordered: bool = True
    extra_calls: bool = False
    extra_arguments: bool = False


@dataclass(frozen=True)
class Expectations:
    schema_keys: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    intents: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    answers: tuple[Any, ...] = ()
    plans: tuple[tuple[Call, ...], ...] = ()
    clarification: tuple[bool, ...] = ()
    rules: tuple[Rule, ...] = ()


NO_CHECK = Expectations()


class Reading(NamedTuple):
    """How answers are read, which the suite sets."""

    intent_field: str = "intent"
    calls_match: CallsMatch = CallsMatch()
    clarify_tool: str | None = None
    execute: str | None = None  # path/to/file.py:function


@dataclass(frozen=True)
class Case:
    id: str
    name: str  # the id, or FILE:ID where another file has the same id
    query: str
    category: str
    expects: Expectations
    place: Place
    vars: Mapping[str, Any] = field(default_factory=dict)
    failure_mode: str | None = None
    history: tuple[dict[str, Any], ...] = ()
    reading: Reading = field(default_factory=Reading)
    disputed: str | None = None
    slices: tuple[str, ...] = ()  # each FIELD=VALUE
    twin_of: str | None = None  # the id of the case that this is a noisy form of
    query_name: str | None = "query"  # as templates call it; None if there are only vars, which `query` shows
    written: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def variables(self) -> dict[str, Any]:
        return {"query": self.query, self.query_name or "query": self.query, **self.vars}

    @property
    def address(self) -> str:
        return f"{self.place.path}:{self.id}"

    @property
    def functions(self) -> set[str]:
        """The user's own, which grading it may call."""
        named = {rule.value for rule in self.expects.rules if rule.kind == "python"}
        if self.reading.execute and (self.expects.plans or self.expects.answers):
            named.add(self.reading.execute)
        return named
