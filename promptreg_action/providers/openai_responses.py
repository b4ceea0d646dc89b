"""Writes requests for OpenAI's Responses API, by translating those for Chat Completions."""

from typing import Any

from promptreg_action.protocols.openai_responses import RESPONSES
from promptreg_action.providers.openai_chat import OpenAIProvider
from promptreg_action.records import Request
from promptreg_action.suite.attachments import with_file_contents


class ResponsesProvider(OpenAIProvider):
    """This provider speaks the Responses API."""

    format = RESPONSES
    path = "/responses"

    def identity(self) -> list[object]:
        return [*super().identity(), "responses"]

    def body(self, request: Request) -> dict[str, Any]:
        items = [item for message in with_file_contents(request) for item in _items(message)]
        tools = {"tools": [{"function": tool} for tool in request.tools]} if request.tools else {}
        return {"model": self.settings.name, "input": items, **_translated(tools | self.settings.params)}


def _items(message: dict[str, Any]) -> list[dict[str, Any]]:
    role, content = message["role"], message.get("content")
    if role == "tool":
        return [{"type": "function_call_output", "call_id": message.get("tool_call_id"), "output": content}]
    calls = [
        {"type": "function_call", "call_id": call.get("id"), **call.get("function", {})}
        for call in message.get("tool_calls") or []
    ]
    if isinstance(content, list):
        content = [_part(part, role) for part in content]
    # OpenAI can tell the type of an earlier reply by itself, and llama.cpp cannot.
    item = {**({"type": "message"} if role == "assistant" else {}), "role": role, "content": content}
    return [item, *calls] if content or not calls else calls


def _part(part: dict[str, Any], role: str) -> dict[str, Any]:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "output_text" if role == "assistant" else "input_text", "text": text}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file", "file": dict() as file}:
            return {"type": "input_file", **file}
    return part


def _translated(params: dict[str, Any]) -> dict[str, Any]:
    params = dict(params)
    for name in ("max_completion_tokens", "max_tokens"):
        if name in params:
            params.setdefault("max_output_tokens", params.pop(name))
    if isinstance(form := params.get("response_format"), dict):
        params["response_format"] = {"type": form.get("type"), **form.get("json_schema", {})}
    moves = {"response_format": ("text", "format"), "verbosity": ("text", "verbosity")}
    for name, (section, key) in (moves | {"reasoning_effort": ("reasoning", "effort")}).items():
        if name in params:
            params[section] = {key: params.pop(name), **params.get(section, {})}
    if isinstance(params.get("tools"), list):  # here a tool is strict unless it says otherwise
        params["tools"] = [_flat(tool, strict=False) for tool in params["tools"]]
    if "tool_choice" in params:
        params["tool_choice"] = _flat(params["tool_choice"])
    return params


def _flat(entry: Any, **defaults: object) -> Any:
    is_nested = isinstance(entry, dict) and isinstance(entry.get("function"), dict)
    return {"type": "function", **defaults, **entry["function"]} if is_nested else entry
