"""Picks the answer out of what an application returned."""

import json
import re
from typing import Any

from promptreg_action.checks.json_values import NOT_JSON, parse, show
from promptreg_action.checks.selection import select
from promptreg_action.protocols.streams import data_in, is_stream

_INPUT_KEYS = ("input", "query", "question")
_OUTPUT_KEYS = {"output", "result", "answer", "text", "response", "generation"}


def answer_in(output: str, path: str | None) -> str | None:
    """Select the answer, or None if the path selects nothing.

    In a stream or JSON Lines, the parts are joined.
    """
    events = _server_sent(output)
    if path is None:
        if (parts := _ai_sdk_parts(output)) is not None:
            has_failed = any(each["type"] == "error" for each in parts)
            return (
                None
                if has_failed
                else "".join(p.get("delta", "") for p in parts if p["type"] == "text-delta")
            )
        return output.strip() if events is None else "".join(events)
    if not (found := _selected(output, path)):
        return None
    if events is None and parse(output) is not NOT_JSON:
        return show(found[0] if len(found) == 1 else found)
    return "".join(show(each) for each in found if each is not None)


def first_value_in(output: str, path: str) -> Any:
    return next((each for each in _selected(output, path) if each is not None), None)


def events_of(output: str) -> list[Any]:
    """List the JSON values in a stream, or in JSON Lines."""
    values = map(parse, _server_sent(output) or output.split("\n"))
    return _ai_sdk_parts(output) or [each for each in values if each is not NOT_JSON]


def _server_sent(output: str) -> list[str] | None:
    return data_in(output) if is_stream(output) and re.search("(?m)^data:", output) else None


def _selected(output: str, path: str) -> list[Any]:
    if _server_sent(output) is None and (value := parse(output)) is not NOT_JSON:
        return select(path, value)
    values = events_of(output)
    # A filter such as $[?@.type == 'text'] picks among the events. Any other path applies to each.
    return select(path, values) if path.startswith("$[") else [v for e in values for v in select(path, e)]


def _ai_sdk_parts(output: str) -> list[dict[str, Any]] | None:
    """Read the AI SDK's stream. The lines of its older form, such as 0:"text", become parts of the newer."""
    if events := _server_sent(output):
        parts = list(map(parse, events))
        is_typed = all(isinstance(each, dict) and "type" in each for each in parts)
        kinds = {str(each["type"]) for each in parts} if is_typed else set()
        return parts if kinds & {"start-step", "text-start"} or kinds == {"start", "error"} else None
    lines = [(line[:2], parse(line[2:])) for line in output.split("\n") if line]
    is_framed = all(re.fullmatch("[0-9a-k]:", code) and isinstance(v, str | dict | list) for code, v in lines)
    if not (is_framed and output.endswith("\n") and {code for code, _ in lines} & {"0:", "3:", "d:"}):
        return None
    names = {"0:": "text-delta", "3:": "error"}
    return [{"type": names.get(code, code[0]), "delta" if code == "0:" else "value": v} for code, v in lines]


def without_the_query(output: str, query: str) -> str:
    """Keep the query out of a framework's result, or a check would find its words there.

    LangGraph returns the whole conversation, and LangChain's chains return their input beside their output.
    """
    value = parse(output) if output.startswith(("{", "[")) else None
    messages = value.get("messages") if isinstance(value, dict) else value
    # A bare list of strings may be the answer itself, such as a query and its rewordings.
    has_roles = isinstance(value, dict) or (
        isinstance(value, list) and all(isinstance(m, dict) and "role" in m for m in value)
    )
    if has_roles and isinstance(messages, list) and _is_a_conversation(messages, query):
        if not isinstance(value, dict) or value.keys() == {"messages"}:
            return _text_of(messages[-1])
        value = value | {"messages": messages[-1:]}
    elif not (isinstance(value, dict) and not _OUTPUT_KEYS.isdisjoint(value) and _echoes(value, query)):
        return output
    return json.dumps(value | dict.fromkeys(_echoes(value, query), ""), ensure_ascii=False)


def _echoes(result: dict[str, Any], query: str) -> list[str]:
    return [key for key in _INPUT_KEYS if result.get(key) == query]


def _is_a_conversation(messages: list[Any], query: str) -> bool:
    return any(_text_of(each).strip() == query.strip() for each in messages[:-1])


def _text_of(message: Any) -> str:
    if isinstance(message, dict):  # LangChain.js writes a message's fields under `kwargs`
        fields = message["kwargs"] if isinstance(message.get("kwargs"), dict) else message
        return _text_of(next((fields[key] for key in ("content", "text", "parts") if key in fields), ""))
    if isinstance(message, list):
        is_a_pair = len(message) == 2 and message[0] in ("user", "human", "assistant", "ai")
        return "".join(map(_text_of, message[is_a_pair:]))
    return message if isinstance(message, str) else ""
