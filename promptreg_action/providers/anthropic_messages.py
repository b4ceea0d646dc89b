"""Writes requests for Anthropic's Messages API."""

import re
from typing import Any

from promptreg_action.checks.calls import read_call
from promptreg_action.protocols.anthropic import ANTHROPIC, MESSAGES
from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Request
from promptreg_action.suite.attachments import with_file_contents

DEFAULT_MAX_TOKENS = 4096  # the API takes no request without a limit
VERSION = "2026-10-21"
VERSION_WITH_SAMPLING = "2023-06-01"  # the later one rejects these parameters
_SAMPLING = {"temperature", "top_p", "top_k"}


class AnthropicProvider(HostedProvider):
    """This provider speaks the Messages API."""

    protocol = ANTHROPIC
    format = MESSAGES
    path = "/v1/messages"

    def usual_headers(self) -> dict[str, str]:
        sampling = sorted(_SAMPLING.intersection(self.settings.params))
        own = super().usual_headers()
        version = (own | self.access.headers()).get("anthropic-version")
        if sampling and version and version >= VERSION:
            problem = f"Anthropic's API version {version} rejects `{sampling[0]}`"
            raise self.refusal(problem, "Remove it from `params`, or leave out that header.", "params")
        version = version or (VERSION_WITH_SAMPLING if sampling else VERSION)
        self._params()  # so that one with no translation is reported before any call
        has_old_login = version < VERSION and self.access.key and self.access.key_name != self.key_names[1]
        return {
            "anthropic-version": version,
            **({"x-api-key": self.access.key} if has_old_login else {}),
            **own,
        }

    def _params(self) -> dict[str, Any]:
        """Give parameters that were written for OpenAI under Anthropic's names."""
        params = dict(self.settings.params)
        if "max_completion_tokens" in params:
            params.setdefault("max_tokens", params.pop("max_completion_tokens"))
        if stop := params.pop("stop", None):
            params.setdefault("stop_sequences", stop)
        if isinstance(params.get("stop_sequences"), str):
            params["stop_sequences"] = [params["stop_sequences"]]
        match params.get("tool_choice"):
            case "auto" | "none" | "required" as choice:
                params["tool_choice"] = {"type": "any" if choice == "required" else choice}
            case {"function": {"name": name}}:
                params["tool_choice"] = {"type": "tool", "name": name}
        if isinstance(params.get("tools"), list):
            nested = (isinstance(tool, dict) and tool.get("function") for tool in params["tools"])
            params["tools"] = [
                _tool(inner) if inner else t for inner, t in zip(nested, params["tools"], strict=True)
            ]
        match params.pop("response_format", None):
            case {"json_schema": {"schema": schema}}:
                form = {"format": {"type": "json_schema", "schema": schema}}
                params["output_config"] = form | params.get("output_config", {})
            case None | {"type": "text"}:
                pass
            case _:
                problem = "Anthropic takes a `response_format` only with a JSON schema"
                raise self.refusal(
                    problem, "Give it a `json_schema`, or ask for JSON in the prompt.", "params"
                )
        return params

    def body(self, request: Request) -> dict[str, Any]:
        messages = list(map(_in_blocks, with_file_contents(request)))
        system = [m["content"] for m in messages if m["role"] in ("system", "developer")]
        turns = _turns([m for m in messages if m["role"] not in ("system", "developer")])
        body = {"model": self.settings.name, "max_tokens": DEFAULT_MAX_TOKENS, "messages": turns}
        if request.tools:
            body["tools"] = list(map(_tool, request.tools))
        if system:
            body["system"] = system[0] if len(system) == 1 else [b for part in system for b in _blocks(part)]
        return body | self._params()


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    return {"input_schema" if key == "parameters" else key: value for key, value in tool.items()}


def _blocks(content: Any) -> list[Any]:
    return (
        [{"type": "text", "text": content}] if isinstance(content, str) and content else list(content or [])
    )


def _in_blocks(message: dict[str, Any]) -> dict[str, Any]:
    """Convert images and PDFs to Anthropic's blocks, and put a cache marker on the last block."""
    message = dict(message)
    if isinstance(message.get("content"), list):
        message["content"] = list(map(_block, message["content"]))
    if (marker := message.pop("cache_control", None)) and (blocks := _blocks(message.get("content"))):
        message["content"] = [*blocks[:-1], {**blocks[-1], "cache_control": marker}]
    return message


def _block(part: Any) -> Any:
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url), **rest}:
            kind = "image"
        case {"type": "file", "file": {"file_data": str(url)}, **rest}:
            kind = "document"
        case _:
            return part
    if data := re.match(r"data:([^;,]+);base64,", url):
        return {
            "type": kind,
            "source": {"type": "base64", "media_type": data[1], "data": url[data.end() :]},
            **rest,
        }
    return {"type": kind, "source": {"type": "url", "url": url}, **rest}


def _turns(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Here calls are blocks of the assistant's turn, and their results are blocks of the user's next."""
    turns: list[dict[str, Any]] = []
    follows_a_result = False
    for message in messages:
        is_result = message["role"] == "tool"
        if is_result:
            result = {
                "type": "tool_result",
                "tool_use_id": message.get("tool_call_id"),
                "content": message["content"],
            }
            message = {"role": "user", "content": [result]}
        elif "tool_calls" in message:
            uses = [
                {
                    "type": "tool_use",
                    "id": written.get("id"),
                    "name": call.name,
                    "input": call.arguments or {},
                }
                for written in message["tool_calls"]
                if (call := read_call(written))
            ]
            message = {"role": message["role"], "content": [*_blocks(message.get("content")), *uses]}
        if follows_a_result and message["role"] == "user":
            turns[-1]["content"] += _blocks(message["content"])
        else:
            turns.append(message)
        follows_a_result = is_result
    return turns
