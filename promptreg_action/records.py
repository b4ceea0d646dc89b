"""What providers are asked, and what they return."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from promptreg_action.errors import UserError

# "refused": by the model or a content filter. "too_long": the request does not fit the model.
Finish = Literal["stop", "length", "tool_calls", "refused", "too_long"]


@dataclass(frozen=True)
class Attachment:
    """An attachment is an image or a PDF that a request names."""

    name: str  # as it is written: file://PATH
    content: str | None  # the file's fingerprint; None if there is no such file
    data_url: Callable[[], str] = field(compare=False)


@dataclass(frozen=True, slots=True)
class Step:
    """A step is one thing that the tested code did on the way to its answer. See docs/traces.md."""

    kind: str  # retrieval, tool, clock or model
    tool: str
    args: Any
    response: Any = None
    error: str | None = None
    frozen: bool = False
    proxy: bool = False  # the proxy saw it; otherwise the code reported it
    # The engine adds the rest.
    index: int = 0
    response_hash: str = ""
    redacted: bool = False
    created: float = 0

    @property
    def call(self) -> tuple[str, str, Any]:
        return self.kind, self.tool, self.args


@dataclass(frozen=True)
class Request:
    """A request is all that a provider sees of a case: never its id, category or expectations."""

    messages: list[dict[str, Any]]
    vars: Mapping[str, Any]
    tools: list[dict[str, Any]] = field(default_factory=list)  # each with name, description, parameters
    attachments: tuple[Attachment, ...] = ()
    frozen: tuple[Step, ...] = ()  # recorded steps, to be replayed wherever the same call is made
    unrecorded: str = "live"  # or "error"
    fragments: Callable[[], list[dict[str, Any]]] = field(default=list, compare=False)  # for the trace


class Script(NamedTuple):
    """A script holds what the user says after a conversation's first message."""

    later: tuple[str, ...] = ()
    goal: str | None = None  # with one, a model writes the messages that follow those
    max_turns: int = 6


class Turn(NamedTuple):
    """A turn is one message of the user's in a conversation, and the answer to it."""

    query: str
    text: str
    tool_calls: list[dict[str, Any]]
    finish: Finish
    steps: int  # how many of the conversation's steps it took
    limit: str | None = None  # "turns" or "steps", if it would have gone on but for that limit


@dataclass(frozen=True)
class Answer:
    """An answer is what a model or an application returned, and what that took."""

    text: str
    finish: Finish = "stop"
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None  # of the input: read from the provider's prompt cache
    cache_write_tokens: int | None = None  # of the input: written to it
    model_version: str | None = None
    seconds: float | None = None
    steps: Sequence[Step] = ()
    doubt: str | None = None  # an outage that may have spoilt it; if it fails its checks, that is an error
    turns: Sequence[Turn] = ()  # of a conversation; the fields above give its last answer and its totals
    # The engine adds the rest.
    created: float = 0
    run_id: str | None = None
    trace: Callable[[], dict[str, Any]] = field(default=dict, compare=False)
    # Only if redaction altered the answer: the raw one, for this run, and its outcome by each set of checks.
    raw: Answer | None = field(default=None, repr=False)
    outcomes: dict[str, Any] = field(default_factory=dict)

    def proxied(self, kind: str) -> list[Step]:
        """List the steps of one kind that the proxy saw."""
        return [step for step in self.steps if step.proxy and step.kind == kind]

    def in_turn(self, number: int) -> Answer:
        """Give one turn's answer, with its own steps. Turns are numbered from 1."""
        *earlier, turn = turns = self.turns[:number]
        start = sum(each.steps for each in earlier)
        steps = self.steps[start : start + turn.steps]
        return replace(
            self, text=turn.text, tool_calls=turn.tool_calls, finish=turn.finish, steps=steps, turns=turns
        )

    def each_turn(self) -> list[Answer]:
        return [self.in_turn(n) for n in range(1, len(self.turns) + 1)] or [self]

    @property
    def lacks_token_counts(self) -> bool:
        """Say whether an application's model answered, and did not say how many tokens that took."""
        replies = (step.response for step in self.proxied("model"))
        is_written = any(isinstance(each, dict) and any(each.values()) for each in replies)
        return self.input_tokens is None and self.finish not in ("refused", "too_long") and is_written

    def __post_init__(self) -> None:
        # Servers put all sorts of things in these fields, and no verdict depends on them.
        for name in ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens"):
            if (value := getattr(self, name)) is not None and not (
                type(value) is int and 0 <= value < 10**15
            ):
                object.__setattr__(self, name, token_count(value))
        if not isinstance(self.model_version, str):
            object.__setattr__(self, "model_version", None)


def added_up(answers: Sequence[Answer]) -> Answer:
    """Give the last of a run's answers, with the steps, tokens and time of them all."""
    totals: dict[str, Any] = {}
    for name in ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "seconds"):
        known = [value for each in answers if (value := getattr(each, name)) is not None]
        totals[name] = sum(known) if known else None
    if any(each.lacks_token_counts for each in answers):
        totals = dict.fromkeys(totals) | {"seconds": totals["seconds"]}
    return replace(
        answers[-1],
        **totals,
        steps=[step for each in answers for step in each.steps],
        doubt=next((each.doubt for each in answers if each.doubt), None),
        model_version=next((each.model_version for each in answers if each.model_version), None),
        created=min((each.created for each in answers if each.created), default=0),
    )


def conversation_of(queries: Sequence[str], answers: Sequence[Answer], limits: Mapping[int, str]) -> Answer:
    """Join the answers of a conversation's turns. `limits` names what cut a turn short, by its number."""
    turns = [
        Turn(query, answer.text, answer.tool_calls, answer.finish, len(answer.steps), limits.get(number))
        for number, (query, answer) in enumerate(zip(queries, answers, strict=True), 1)
    ]
    return replace(added_up(answers), turns=turns)


def token_count(value: object) -> int | None:
    digits = str(value).removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else None


@dataclass(frozen=True)
class NoAnswer:
    """This stands in for an answer that could not be had, and says why."""

    reason: str
    outage: bool = False  # the provider is down, as opposed to failing on this one request
    raised: bool = False  # the user's function raised an exception
    refusal: UserError | None = None  # the provider will answer no request
    rejection: UserError | None = None  # of this request; what to report if every other is rejected too


class Calls(NamedTuple):
    """This counts a suite's model calls."""

    live: int = 0
    cached: int = 0
    judge_live: int = 0  # of `live`
    judge_cached: int = 0
    user_live: int = 0  # the simulated user's
    user_cached: int = 0


class Refusal(UserError):
    """Retrying cannot fix this error, and any request would get it. A wrong API key is one."""


class MissingKey(Refusal):
    """The API key, or another variable that the config needs, is not set."""


class OutOfCredit(Refusal):
    """The account has no credit left."""
