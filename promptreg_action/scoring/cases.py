"""A golden case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from promptreg_action.errors import Place


@dataclass(frozen=True)
class Expectations:
    schema_keys: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()
    intents: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()
    answers: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Case:
    id: str
    name: str  # the id, or FILE:ID where another file has the same id
    query: str
    category: str
    expects: Expectations
    place: Place
    vars: Mapping[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    failure_mode: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def variables(self) -> dict[str, Any]:
        return {"query": self.query, **self.vars}

    @property
    def address(self) -> str:
        return f"{self.place.path}:{self.id}"
