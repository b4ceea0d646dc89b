"""Finds the conversation in a log record, in any of the formats that docs/coverage.md lists."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptreg_action.values import listed

_ROLES = {
    **dict.fromkeys(("user", "human", "HumanMessage"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "AIMessage", "AIMessageChunk"), "assistant"),
}
_QUERY_KEYS = ("query", "question", "input", "message", "prompt", "text")
_LISTS_OF_TURNS = ("messages", "contents", "new_message", "body")
_INPUT_KEYS = ("messages", "contents", "input", "inputs", "body", "request")
_SPAN_INPUTS = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt"),
    *("gcp.vertex.agent.llm_request", "ai.prompt.messages", "ai.prompt"),
)
# Frameworks that put the user's words into a template: smolagents and CrewAI.
_TEMPLATE = re.compile(r"(?s)New task:\n(.+)|\s*Current Task: (.+?)\n\nThis is the expected criteria.*")
_NO_CONVERSATION = ("tool", "retriever", "embedding", "parser", "reranker", "event")
# Spans hold a list of messages as numbered attributes: OpenInference's, and OpenTelemetry's older ones.
_NUMBERED = re.compile(
    r"(?:llm\.(input|output)_messages|gen_ai\.(prompt|completion))\.(\d{1,6})\.(?:message\.)?"
    r"(role|content|contents\.\d+\.message_content\.text)"
)
Turn = dict[str, str]


class Conversation(NamedTuple):
    """A conversation is a user's query from a log, with its history and its answer."""

    query: str
    history: list[Turn]
    answer: str


def has_a_known_layout(record: Any) -> bool:
    return isinstance(record, dict) and (_is_a_span(record) or not record.keys().isdisjoint(_INPUT_KEYS))


def _is_a_span(record: dict[str, Any]) -> bool:
    return not record.keys().isdisjoint(("attributes", "operationName", "spanId"))


def conversation_in(record: Any, *, is_inner: bool = False) -> Conversation | None:
    """Read up to the user's last message, without the application's system prompts and tool calls.

    An inner step of a trace may be given any text, so there, only a chain's or an agent's counts.
    """
    if not isinstance(record, dict):
        return None
    asked, answered = _of_a_span(record) if _is_a_span(record) else _of_a_call(record)
    takes_text = not is_inner or _kind_of(record) in ("chain", "agent")
    turns = [each for each in _turns(asked, "user" if takes_text else "") if each["role"]]
    if not (said := [n for n, turn in enumerate(turns) if turn["role"] == "user"]):
        return None
    answers = (turn["content"] for turn in _turns(answered, "assistant") if turn["role"] == "assistant")
    answer = "".join([*answers][-1:])
    if task := next(filter(None, (_TEMPLATE.fullmatch(turns[n]["content"]) for n in reversed(said))), None):
        return Conversation((task[1] or task[2]).strip() or task[0], [], answer)
    query = turns[said[-1]]["content"]
    is_a_prompt = is_inner and re.match(r"\s*You are (an?|the) ", query)
    return None if is_a_prompt else Conversation(query, turns[: said[-1]], answer)


def _kind_of(record: dict[str, Any]) -> str:
    of_a_span = dict(_attributes(record.get("attributes") or record.get("tags"))).get(
        "openinference.span.kind"
    )
    return str(of_a_span or record.get("run_type") or record.get("type")).lower()


def _of_a_call(record: dict[str, Any]) -> tuple[Any, Any]:
    """Langfuse has `input` and `output`, and LangSmith `inputs` and `outputs`."""
    if _kind_of(record) in _NO_CONVERSATION:
        return None, None
    asked = _first(record, *_INPUT_KEYS)
    return asked, _first(record, "output", "outputs", "response")


def _of_a_span(span: dict[str, Any]) -> tuple[Any, Any]:
    events = (event.get("attributes") for event in listed(span.get("events")) if isinstance(event, dict))
    attributes = {
        key: value
        for each in (*events, span.get("attributes") or span.get("tags"))
        for key, value in _attributes(each)
    }
    numbered: defaultdict[tuple[bool, int], dict[str, Any]] = defaultdict(lambda: {"content": []})
    for key, value in attributes.items():
        if match := _NUMBERED.fullmatch(key):
            message = numbered[(match[1] or match[2]) in ("input", "prompt"), int(match[3])]
            message |= {"role": value} if match[4] == "role" else {"content": [*message["content"], value]}
    asked, answered = ([numbered[k] for k in sorted(numbered) if k[0] == side] for side in (True, False))
    is_a_call = str(attributes.get("openinference.span.kind")).lower() not in ("none", *_NO_CONVERSATION)
    return (
        asked or _first(attributes, *_SPAN_INPUTS, *["input.value"] * is_a_call),
        answered
        or _first(
            attributes,
            "gen_ai.output.messages",
            "llm.output_messages",
            "gen_ai.completion",
            "output.value",
            "gen_ai.output",
        ),
    )


def _attributes(written: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """OTLP has a list of keys and typed values. Other exports have an object, which may be nested."""
    pairs = _plain({"kvlistValue": {"values": written}}) if isinstance(written, list) else _parsed(written)
    for key, value in pairs.items() if isinstance(pairs, dict) else ():
        yield from (
            _attributes(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]
        )


def _plain(value: Any) -> Any:
    match value:
        case {"arrayValue": {"values": list(items)}}:
            return list(map(_plain, items))
        case {"kvlistValue": {"values": list(pairs)}}:
            return {
                str(each.get("key")): _plain(each.get("value")) for each in pairs if isinstance(each, dict)
            }
    return value.get("stringValue") if isinstance(value, dict) else value


def _first(values: dict[str, Any], *keys: str) -> Any:
    return next((values[key] for key in keys if values.get(key)), None)


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{", '"'):
        with suppress(ValueError):
            return _parsed(json.loads(value))  # some exports encode it twice
    return value


def _turns(value: Any, role: str) -> Iterator[Turn]:
    """`role` is that of bare text."""
    match _parsed(value):
        case str(text) if text.strip():
            yield {"role": role, "content": text}
        case [str(name), str(text)] if name in (*_ROLES, "system"):  # LangChain's short form
            yield from _turns({"role": name, "content": text}, role)
        case list(items):
            yield from (turn for item in items for turn in _turns(item, role))
        case {"lc": _, "id": [*_, name], "kwargs": dict(fields)}:
            yield from _turns({**fields, "role": fields.get("role") or name}, role)
        case {"type": name, "data": dict(fields)}:
            yield from _turns({**fields, "role": name}, role)
        case dict(fields) if name := _first(fields, "role", "message.role") or (
            "content" in fields and fields.get("type")
        ):
            text = _text(_first(fields, "content", "parts", "contents", "message.content"))
            yield from (
                [{"role": _ROLES[str(name)], "content": text}] if text.strip() and str(name) in _ROLES else []
            )
        case {"args": [str(text)]}:  # of a traced function
            yield from _turns(text, role)
        case dict(fields):
            outputs = ("choices", "generations", "output", "answer") if role == "assistant" else ()
            yield from _turns(_first(fields, *_LISTS_OF_TURNS, "parts", *outputs, *_QUERY_KEYS), role)


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text, content)))
    if isinstance(content, dict) and content.get("type") in (None, "text", "input_text", "output_text"):
        return _text(_first(content, "text", "content", "message_content"))
    return content if isinstance(content, str) else ""
