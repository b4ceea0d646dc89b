"""Reads earlier turns and tool definitions, written for either maker's API, into OpenAI's form."""

import json
from itertools import count
from typing import Any

from promptreg_action.checks.calls import read_call
from promptreg_action.errors import Complain, suggest
from promptreg_action.suite.documents import as_text, plain
from promptreg_action.values import listed

_ROLES = ("system", "user", "assistant", "tool")
_TURN_KEYS = ("role", "content", "tool_calls", "tool_call_id", "name")


def read_history(written: Any, complain: Complain) -> tuple[dict[str, Any], ...]:
    turns: list[dict[str, Any]] = []
    waiting: list[str] = []  # calls that have had no result; every API refuses to go on without one
    numbers = count(1)
    for turn in plain(listed(written)):
        if not isinstance(turn, dict) or turn.get("role") not in _ROLES:
            raise complain(
                "has a turn in `history` with no valid `role`", f"Use one of: {', '.join(_ROLES)}."
            )
        for key in turn.keys() - _TURN_KEYS:
            raise complain(f"has the unknown key '{key}' in `history`", suggest(key, _TURN_KEYS))
        message = {"role": turn["role"], "content": _content(turn, complain)}
        if turn["role"] == "tool":
            answered = as_text(turn.get("tool_call_id")) or next(iter(waiting), None)
            if answered not in waiting:
                raise complain(
                    "has a tool result in `history` that follows no call", "Put the call before it."
                )
            waiting.remove(answered)
            message["tool_call_id"] = answered
        elif waiting:
            break
        elif calls := listed(turn.get("tool_calls")):
            message["tool_calls"] = [_call(call, next(numbers), complain) for call in calls]
            waiting = [call["id"] for call in message["tool_calls"]]
        turns.append(message)
    if waiting:
        raise complain("has a tool call in `history` with no result", "Follow each call with a `tool` turn.")
    return tuple(turns)


def _content(turn: dict[str, Any], complain: Complain) -> Any:
    content = turn.get("content")
    if content is None and not turn.get("tool_calls"):
        raise complain("has a turn in `history` with no `content`", "Fill it in.")
    has_parts = (
        isinstance(content, list) and content and all(isinstance(p, dict) and "type" in p for p in content)
    )
    if content is None or (has_parts and turn["role"] != "tool"):
        return content
    text = as_text(content)
    return json.dumps(content, ensure_ascii=False) if text is None else text


def _call(written: Any, number: int, complain: Complain) -> dict[str, Any]:
    call = read_call(written)
    if call is None or not isinstance(call.arguments or {}, dict):
        raise complain("has a tool call in `history` that cannot be read", "Give it `name` and `arguments`.")
    function = {"name": call.name, "arguments": json.dumps(call.arguments or {}, ensure_ascii=False)}
    return {"id": as_text(written.get("id")) or f"call{number:05}", "type": "function", "function": function}


def read_tools(written: Any, complain: Complain) -> list[dict[str, Any]]:
    """Read each tool as its `name`, `description` and `parameters`."""
    tools = []
    for tool in plain(listed(written)):
        tool = tool.get("function", tool) if isinstance(tool, dict) else None
        if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
            raise complain(
                "has a tool with no `name`", "Give each tool `name`, `description` and `parameters`."
            )
        for key in tool.keys() - {
            "name",
            "description",
            "parameters",
            "input_schema",
            "strict",
            "type",
            "cache_control",
        }:
            raise complain(
                f"has the unknown key '{key}' in a tool", suggest(key, ["description", "parameters"])
            )
        parameters = (
            tool.get("parameters") or tool.get("input_schema") or {"type": "object", "properties": {}}
        )
        kept = {key: tool[key] for key in ("name", "description", "strict", "cache_control") if key in tool}
        tools.append({**kept, "parameters": parameters})
    return tools
