"""Tool calls, whether the model made them natively or wrote them as a JSON plan."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from promptreg_action.scoring.cases import Call, CallsMatch
from promptreg_action.scoring.values import NOT_JSON, parse, same_json

_PLAN_KEYS = ("tool_calls", "calls", "plan", "steps")
_NAME_KEYS = ("name", "tool")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "input")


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


def follows(made: Sequence[Call], plan: Sequence[Call], match: CallsMatch) -> bool:
    def fits(call: Call, wanted: Call) -> bool:
        given = call.arguments
        if match.extra_arguments and isinstance(given, dict) and isinstance(wanted.arguments, dict):
            given = {key: value for key, value in given.items() if key in wanted.arguments}
        return call.name == wanted.name and (wanted.arguments is None or same_json(given, wanted.arguments))

    if len(made) < len(plan) or (len(made) > len(plan) and not (match.extra_calls and plan)):
        return False
    if match.ordered:
        rest = iter(made)
        return all(any(fits(call, wanted) for call in rest) for wanted in plan)

    # A loose expectation must not use up the only call that suits a strict one.
    taken_by: dict[int, Call] = {}

    def place(wanted: Call, tried: set[int]) -> bool:
        for index, call in enumerate(made):
            if index not in tried and fits(call, wanted):
                tried.add(index)
                if index not in taken_by or place(taken_by[index], tried):
                    taken_by[index] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in plan)


def as_json(calls: Sequence[Call]) -> list[dict[str, Any]]:
    return [{"name": call.name, "arguments": call.arguments or {}} for call in calls]


def show_calls(calls: Sequence[Call]) -> str:
    def arguments(given: Any) -> str:
        if isinstance(given, dict):
            return ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items())
        return "..." if given is None else str(given)

    return "; ".join(f"{call.name}({arguments(call.arguments)})" for call in calls) or "no call"
