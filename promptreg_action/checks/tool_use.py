"""Checks on the tools that an answer calls."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator

from promptreg_action.checks.base import (
    Check,
    Condition,
    InvalidCheck,
    Observation,
    Span,
    Switch,
    Texts,
    is_number,
)
from promptreg_action.checks.call_matching import follows
from promptreg_action.checks.calls import ARGUMENT_KEYS, Call, as_json, read_call, show_calls
from promptreg_action.checks.expected import unless_same_result
from promptreg_action.checks.json_values import any_of, show
from promptreg_action.checks.replies import Reply
from promptreg_action.phrase import Phrase
from promptreg_action.values import listed, plain

_QUESTION_MARK = re.compile("[?\uff1f\u061f\u037e\u055e](?![a-z]+=)")  # not the one in an address
_CALL_KEYS = {"name", "tool", "id", "type", "function", *ARGUMENT_KEYS}


def _expected_call(written: Any) -> Call:
    if isinstance(written, dict) and "tool_name" in written:  # as Google's ADK writes it
        written = {"name": written["tool_name"], "arguments": written.get("tool_input")}
    call = read_call({"name": written} if isinstance(written, str) else written)
    if call is None or not isinstance(call.arguments, dict | None):
        remedy = "Write each as {name: ..., arguments: {...}}; for several accepted plans, a list of lists."
        raise InvalidCheck("with an entry that is not a call", remedy)
    for key in written.keys() - _CALL_KEYS if isinstance(written, dict) else ():
        raise InvalidCheck(f"with the unknown key '{key}' in a call", "Put arguments under `arguments`.")
    return call


def _plans(written: Any) -> tuple[tuple[Call, ...], ...]:
    entries = listed(plain(written))
    are_alternatives = entries and all(isinstance(entry, list) for entry in entries)
    return tuple(tuple(map(_expected_call, plan)) for plan in (entries if are_alternatives else [entries]))


class ExpectedCalls(Check):
    """The answer's tool calls must follow one of the accepted plans."""

    key = "expected_calls"
    reported_as = "calls"
    sees_every_turn = True
    value: Annotated[tuple[tuple[Call, ...], ...], PlainValidator(_plans)]

    def failure(self, reply: Reply) -> Phrase | None:
        if any(follows(reply.calls, plan, reply.settings.calls_match, reply.tools) for plan in self.value):
            return None
        reason = Phrase("expected {}", Phrase.join(" or ", map(show_calls, self.value)))
        if not reply.calls:
            return Phrase("{}, and there is no call", reason)
        # Making no call, or one with any arguments, has no result.
        runnable = [plan for plan in self.value if plan and all(call.arguments is not None for call in plan)]
        return unless_same_result(reply, reason, as_json(reply.calls), list(map(as_json, runnable)))

    def claim(self) -> str:
        return " or ".join(f"called {show_calls(plan)}" if plan else "called no tool" for plan in self.value)


class ExpectedClarification(Check):
    """The answer must ask a question, and not act."""

    key = "expected_clarification"
    reported_as = "clarification"
    value: Switch

    def failure(self, reply: Reply) -> Phrase | None:
        if acts := [call for call in reply.calls if call.name != reply.settings.clarify_tool]:
            return Phrase("should ask a question, and calls {}", show_calls(acts))
        asks = reply.calls or _QUESTION_MARK.search(show(reply.json or reply.text))
        return None if asks else Phrase("should ask a question")


def _exactly(times: Any) -> Any:
    return {"min": times, "max": times} if is_number(times) else times


class Called(Condition):
    """The tool must be called: in the application's steps, or else in the calls that the answer asks for."""

    key = "called"
    sees_every_turn = True
    value: Texts
    times: Annotated[Span, BeforeValidator(_exactly)] = {}  # noqa: RUF012 (pydantic copies a default)

    def observe(self, reply: Reply) -> Observation:
        names = [call.name for call in reply.steps("retrieval", "tool") or reply.calls]
        found = Phrase("it called {}", Phrase.join(", ", names)) if names else Phrase("it called nothing")
        rest = iter(names)
        if not self.times:
            in_order = all(name in rest for name in self.value)
            return Observation(in_order, Phrase("call {}", Phrase.join(", then ", self.value)), found)
        times = sum(name in self.value or "*" in self.value for name in names)
        holds = self.times.get("min", 0) <= times <= self.times.get("max", times)
        return Observation(holds, Phrase(f"call {{}} {self._how_often}", any_of(self.value)), found)

    @property
    def _how_often(self) -> str:
        least, most = self.times.get("min", 0), self.times.get("max")
        if most not in (None, least):
            return f"{least} to {most} times"
        times = "once" if least == 1 else f"{least} times"
        return f"at least {times}" if most is None else times

    def claim(self) -> str:
        if not self.times:
            return f"{'never ' * self.negated}called {', then '.join(self.value)}"
        tools = " or ".join("any tool" if name == "*" else name for name in self.value)
        if self.times.get("max") == 0:
            return f"{'called' if self.negated else 'never called'} {tools}"
        return f"{'did not call' if self.negated else 'called'} {tools} {self._how_often}"

    def accepts_empty(self, reply: Reply) -> bool:
        """An agent that was asked to act, and did, need not say anything."""
        return not self.negated and self.times.get("min", 0 if self.times else 1) > 0
