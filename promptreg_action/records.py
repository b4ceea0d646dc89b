"""What providers are asked, and what they return."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from promptreg_action.errors import UserError

# "refused": by the model or a content filter. "too_long": the request does not fit the model.
Finish = Literal["stop", "length", "tool_calls", "refused", "too_long"]


@dataclass(frozen=True)
class Request:
    """All that a provider sees of a case: never its id, category or expectations."""

    messages: list[dict[str, Any]]
    vars: Mapping[str, Any]
    tools: list[dict[str, Any]] = field(default_factory=list)  # each with name, description, parameters
    frozen: tuple[dict[str, Any], ...] = ()  # recorded steps, to be replayed wherever the same call is made
    unrecorded: str = "live"  # or "error"
    fragments: Callable[[], list[dict[str, Any]]] = field(default=list, compare=False)  # for the trace


@dataclass(frozen=True)
class Answer:
    text: str
    finish: Finish = "stop"
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    input_tokens: int | None = None
    output_tokens: int | None = None
    model_version: str | None = None
    seconds: float | None = None
    trace: Any = None
    # Only if redaction altered the answer: the raw one's outcome, under the hash of each set of checks.
    outcomes: dict[str, Any] = field(default_factory=dict)
    created: float = 0  # when it arrived


@dataclass(frozen=True)
class NoAnswer:
    reason: str
    outage: bool = False  # the provider is at fault, not this one request


class Refusal(UserError):
    """An error that retrying cannot fix and that any request would get, such as a wrong API key."""


class MissingKey(Refusal):
    pass


class OutOfCredit(Refusal):
    pass
