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
    """None if the path selects nothing. In a stream, or in JSON Lines, what it selects is joined."""
    has_events = is_stream(output) and re.search("(?m)^data:", output)
    events = data_in(output) if has_events else None
    if path is None:
        return output.strip() if events is None else "".join(events)
    if events is None and (value := parse(output)) is not NOT_JSON:
        found = select(path, value)
        return None if not found else show(found[0] if len(found) == 1 else found)
    values: list[Any] = [each for each in map(parse, events or output.splitlines()) if each is not NOT_JSON]
    # A filter such as $[?@.type == 'text'] picks among the events. Any other path applies to each.
    found = (
        select(path, values) if path.startswith("$[") else [v for each in values for v in select(path, each)]
    )
    return "".join(show(each) for each in found if each is not None) if found else None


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
