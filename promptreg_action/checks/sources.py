"""Turns what a model was given into the source that a judge reads."""

import json
import re
from collections.abc import Iterator
from typing import Any

from promptreg_action.checks.json_values import NOT_JSON, parse, show, unwrap
from promptreg_action.records import Answer, Step
from promptreg_action.values import document_text, listed

SHORTEST_DRAFT = 20  # characters; a shorter reply, such as a label, may be a word of the source too
_UNICODE_ESCAPES = re.compile(r"(?<!\\)(?:\\u[0-9a-fA-F]{4})+")
_ESCAPE = re.compile(r'\\[nrt"\\/]')


def as_prose(value: Any) -> str:
    if isinstance(value, list):
        return "\n\n".join(map(as_prose, value))
    return str(value["text"]) if isinstance(value, dict) and value.get("type") == "text" else show(value)


def transcript(messages: Any) -> str:
    turns = (each for each in messages if isinstance(each, dict))
    return "\n".join(
        f"{t.get('role')}: {as_prose(t.get('content') or t.get('tool_calls', ''))}" for t in turns
    )


def readable(source: Any) -> str:
    """Write a source out as a person would read it: with no escapes, and with nothing in place of null."""
    if isinstance(source, list):
        return "\n\n".join(map(readable, source))
    if source is None or source == {}:
        return ""
    text = document_text(source) or as_prose(source)
    if "\\" not in text:
        return text
    text = _UNICODE_ESCAPES.sub(lambda match: _decoded(match[0]).encode(errors="replace").decode(), text)
    is_json = not isinstance(source, str) or parse(source) is not NOT_JSON
    return _ESCAPE.sub(lambda match: _decoded(match[0]), text) if is_json else text


def _decoded(escapes: str) -> str:
    return str(json.loads(f'"{escapes}"'))


def everything_sent(answer: Answer) -> list[Any]:
    """List the requests and what the code recorded. What a model wrote is no source, even if it is sent
    on."""
    drafts: list[str] = []
    if not (requests := answer.proxied("model")):
        messages = answer.trace().get("prompt", {}).get("assembled", ())
        messages = [
            m for m in messages if isinstance(m, dict) and not (answer.turns and m["role"] == "assistant")
        ]
        found = ["\n".join(map(_turn, messages))]
        for step in answer.steps:
            if given := step.args if step.kind == "model" else step.response:
                found.append(_without(drafts, readable(given)) if step.kind == "model" else given)
            drafts += _drafts_in(step)
        return found
    turns: dict[str, str] = {}
    for step in requests:
        for turn in (_turn(each) for each in step.args["messages"] if each["role"] != "assistant"):
            turns.setdefault(turn, _without(drafts, turn))
        drafts += _drafts_in(step)
    return list(turns.values())


def _turn(message: dict[str, Any]) -> str:
    parts = [*listed(message.get("content") or message.get("tool_calls", "")), *message.get("documents", ())]
    return f"{message.get('role')}: {readable(parts)}"


def _drafts_in(step: Step) -> list[str]:
    """List a reply whole and in parts, since an application may pass on only some of its lines or fields."""
    reply = step.response.get("text") if isinstance(step.response, dict) else step.response
    if step.kind != "model" or not isinstance(reply, str):
        return []
    parts = [reply, *_strings_in(parse(unwrap(reply))), *reply.splitlines()]
    return [readable(part.strip()) for part in parts if len(part.strip()) >= SHORTEST_DRAFT]


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _without(drafts: list[str], text: str) -> str:
    for draft in drafts:
        text = text.replace(draft, "[an earlier reply of the model]")
    return text


def as_released(answer: Answer) -> list[Any]:
    """Give what the second release took for everything that was sent. Its recordings hold this."""
    if requests := answer.proxied("model"):
        sent = (message for step in requests for message in step.args["messages"])
        return list(dict.fromkeys(transcript([each]) for each in sent if each["role"] != "assistant"))
    steps = (step.args if step.kind == "model" else step.response for step in answer.steps)
    return [transcript(answer.trace().get("prompt", {}).get("assembled", ())), *filter(None, steps)]
