"""What providers are asked, and what they return."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from promptreg_action.errors import UserError

# "refused": by the model or a content filter. "too_long": the request does not fit the model.
Finish = Literal["stop", "length", "tool_calls", "refused", "too_long"]


@dataclass(frozen=True)
class Attachment:
    name: str  # as it is written: file://PATH
    content: str | None  # the file's fingerprint; None if there is no such file
    data_url: Callable[[], str] = field(compare=False)


@dataclass(frozen=True)
class Request:
    """All that a provider sees of a case: never its id, category or expectations."""

    messages: list[dict[str, Any]]
    vars: Mapping[str, Any]
    tools: list[dict[str, Any]] = field(default_factory=list)  # each with name, description, parameters
    attachments: tuple[Attachment, ...] = ()
    frozen: tuple[dict[str, Any], ...] = ()  # recorded steps, to be replayed wherever the same call is made
    unrecorded: str = "live"  # or "error"
    fragments: Callable[[], list[dict[str, Any]]] = field(default=list, compare=False)  # for the trace
    model_calls: Any = field(default=None, compare=False)  # for an application: see providers.base.ModelCalls


@dataclass(frozen=True)
class Answer:
    text: str
    finish: Finish = "stop"
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None  # of the input: read from the provider's prompt cache
    cache_write_tokens: int | None = None  # of the input: written to it
    model_version: str | None = None
    seconds: float | None = None
    steps: list[Any] = field(default_factory=list)  # what the application did on the way, if it recorded that
    # The engine adds the rest.
    created: float = 0
    run_id: str | None = None
    trace: Callable[[], dict[str, Any]] = field(default=dict, compare=False)
    # Only if redaction altered the answer: the raw one, for this run, and its outcome by each set of checks.
    raw: Answer | None = field(default=None, repr=False)
    outcomes: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Servers put all sorts of things in these fields, and no verdict depends on them.
        for name in ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"):
            if (value := getattr(self, name)) is not None and not (
                type(value) is int and 0 <= value < 10**15
            ):
                object.__setattr__(self, name, token_count(value))
        if not isinstance(self.model_version, str):
            object.__setattr__(self, "model_version", None)


def token_count(value: object) -> int | None:
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


@dataclass(frozen=True)
class NoAnswer:
    reason: str
    outage: bool = False  # the provider is down, as opposed to failing on this one request
    raised: bool = False  # the user's function raised an exception
    refusal: UserError | None = None  # the provider will answer no request
    rejection: UserError | None = None  # of this request; what to report if every other is rejected too


class Calls(NamedTuple):
    live: int = 0
    cached: int = 0
    judge_live: int = 0  # of `live`
    judge_cached: int = 0


class Refusal(UserError):
    """An error that retrying cannot fix and that any request would get, such as a wrong API key."""


class MissingKey(Refusal):
    pass


class OutOfCredit(Refusal):
    pass
