"""Finds the messages, tool calls and tool results in any of the three wire formats."""

import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg_action.checks.calls import read_call
from promptreg_action.values import document_text, listed

# They label a request, often at random, and have no say in the reply.
_LABELS = ("user", "metadata", "prompt_cache_key", "safety_identifier")
_TEXTS = ("instructions", "system", "messages", "input", "prompt")


class ToolCall(NamedTuple):
    id: object
    name: str
    arguments: Any


def without_labels(body: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in body.items() if key not in _LABELS}


def described(body: dict[str, Any]) -> dict[str, Any]:
    """A request for people to read: its messages as text, its tools and its settings."""
    system = [("system", body[key]) for key in _TEXTS[:2] if body.get(key)]
    turns = [turn for key in _TEXTS[2:] for item in listed(body.get(key)) for turn in _turns(item)]
    return {
        "messages": [_message(role, said) for role, said in (*system, *turns)],
        "tools": [
            tool.get("function", tool) if isinstance(tool, dict) else tool
            for tool in listed(body.get("tools"))
        ],
        "settings": {
            key: value for key, value in without_labels(body).items() if key not in (*_TEXTS, "tools")
        },
    }


def _message(role: str, said: Any) -> dict[str, Any]:
    """The text of documents is kept apart, because cache keys are made from the content."""
    documents = list(filter(None, map(document_text, listed(said))))
    return {
        "role": role,
        "content": sys.intern(_text(said)),
        **({"documents": documents} if documents else {}),
    }


def _turns(item: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(item, dict):
        yield "user", item
        return
    results = list(_results(item))
    yield from (("tool", result) for _, result in results)
    yield from (("assistant", {call.name: call.arguments}) for call in _calls(item))
    parts = [part for part in listed(item.get("content")) if _kind(part) not in ("tool_use", "tool_result")]
    if any(parts) and item.get("role") not in (None, "tool"):
        yield str(item["role"]), parts


def _kind(part: Any) -> Any:
    return part.get("type") if isinstance(part, dict) else None


def _text(content: Any) -> str:
    if isinstance(content, list) and not all(isinstance(part, int) for part in content):
        return "\n".join(map(_text, content))
    if isinstance(content, dict) and _kind(content):  # an image or a file shows as its kind
        return str(content.get("text", f"[{content['type']}]"))
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _calls(item: Any) -> Iterator[ToolCall]:
    """In a message, or in an item of the Responses API."""
    blocks = (part for part in listed(item.get("content")) if _kind(part) in ("tool_use", "server_tool_use"))
    own = [item] if _kind(item) in ("function_call", "custom_tool_call", "mcp_call") else []
    for written in (*own, *listed(item.get("tool_calls")), *blocks):
        if call := read_call(written):
            yield ToolCall(written.get("call_id") or written.get("id"), call.name, call.arguments or {})
    if not own and str(_kind(item)).endswith("_call"):  # a tool that the vendor runs, such as web search
        yield ToolCall(item.get("call_id"), item["type"].removesuffix("_call"), item.get("action") or {})


def _results(item: dict[str, Any]) -> Iterator[tuple[object, Any]]:
    if item.get("role") == "tool":
        yield item.get("tool_call_id"), item.get("content")
    elif str(_kind(item)).endswith("_call_output"):
        yield item.get("call_id"), item.get("output")
    for part in (part for part in listed(item.get("content")) if _kind(part) == "tool_result"):
        yield part.get("tool_use_id"), part.get("content")


def calls_in_response(response: dict[str, Any]) -> list[ToolCall]:
    messages = [choice.get("message") or {} for choice in listed(response.get("choices"))[:1]]
    return [call for item in (response, *messages, *listed(response.get("output"))) for call in _calls(item)]


def results_in_request(body: dict[str, Any]) -> list[tuple[object, str]]:
    """Each with the id of its call."""
    items = (
        item for key in ("messages", "input") for item in listed(body.get(key)) if isinstance(item, dict)
    )
    return [(call, _text(result)) for item in items for call, result in _results(item)]


def refers_to_stored_replies(body: dict[str, Any]) -> bool:
    return bool(body.get("previous_response_id")) or "item_reference" in map(_kind, listed(body.get("input")))
