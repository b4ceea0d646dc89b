"""Tool calls, whether the model made them natively or wrote them as a JSON plan."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from promptreg_action.checks.json_values import NOT_JSON, parse

_PLAN_KEYS = ("tool_calls", "calls", "plan", "steps")
_NAME_KEYS = ("name", "tool")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")


class Call(NamedTuple):
    """A call is a tool's name and its arguments."""

    name: str
    arguments: Any  # None in an expected call: any


class CallsMatch(NamedTuple):
    """These settings say how closely calls must match the expected ones."""

    ordered: bool = True
    extra_calls: bool = False
    extra_arguments: bool = False


def read_call(written: Any) -> Call | None:
    if isinstance(written, dict) and isinstance(written.get("function"), dict):
        written = written["function"]
    name = (
        next((written[key] for key in _NAME_KEYS if key in written), None)
        if isinstance(written, dict)
        else None
    )
    if not isinstance(name, str):
        return None
    arguments = next((written[key] for key in ARGUMENT_KEYS if key in written), None)
    if isinstance(arguments, str) and (parsed := parse(arguments or "{}")) is not NOT_JSON:
        arguments = parsed
    return Call(name, arguments)


def calls_in(native: Sequence[Any], value: Any) -> list[Call]:
    steps = native or value
    if isinstance(steps, dict):
        listed = next((steps[key] for key in _PLAN_KEYS if isinstance(steps.get(key), list)), None)
        # An object that merely has a name is an answer, not a call.
        is_call = not steps.keys().isdisjoint(("tool", "function", *ARGUMENT_KEYS))
        steps = [steps] * is_call if listed is None else listed
    calls = list(map(read_call, steps)) if isinstance(steps, list) else []
    if not any(calls):
        return []
    known = (call or Call("(not a call)", step) for call, step in zip(calls, steps, strict=True))
    return [Call(call.name, {} if call.arguments is None else call.arguments) for call in known]


def unparsable(native: Sequence[Any]) -> list[str]:
    """Name the calls whose `arguments` are text that is no JSON. No program could make those."""
    texts = ((call, call.get("arguments")) for call in native if isinstance(call, dict))
    return [
        str(c.get("name"))
        for c, text in texts
        if isinstance(text, str) and parse(text.strip() or "{}") is NOT_JSON
    ]


def never_parsed(seen: Sequence[dict[str, Any]]) -> list[str]:
    """Name the tools to which every call had broken JSON. A tool that takes free text has none."""
    broken = [call for call in seen if unparsable([call]) and call["arguments"].lstrip().startswith("{")]
    return [
        call["name"]
        for call in broken
        if all(each in broken for each in seen if each["name"] == call["name"])
    ]


def as_json(calls: Sequence[Call]) -> list[dict[str, Any]]:
    return [{"name": call.name, "arguments": call.arguments or {}} for call in calls]


def show_calls(calls: Sequence[Call]) -> str:
    def arguments(given: Any) -> str:
        if isinstance(given, dict):
            return ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items())
        return "..." if given is None else str(given)

    return "; ".join(f"{call.name}({arguments(call.arguments)})" for call in calls) or "no call"
