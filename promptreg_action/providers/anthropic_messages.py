"""Anthropic's messages."""

import json
from typing import Any

from promptreg_action.checks.calls import read_call
from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Answer, Finish, Request, token_count

DEFAULT_MAX_TOKENS = 4096  # the API takes no request without a limit
_INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "tool_use": "tool_calls",
    "refusal": "refused",
}


class AnthropicProvider(HostedProvider):
    sdk_name = "anthropic"
    client_class = "Anthropic"
    path = "/v1/messages"
    default_url = "https://api.anthropic.com"

    @property
    def endpoint(self) -> str:
        # People carry the /v1 over from OpenAI's addresses; here it is part of the path.
        return super().endpoint.removesuffix("/v1")

    def body(self, request: Request) -> dict[str, Any]:
        system = [m["content"] for m in request.messages if m["role"] in ("system", "developer")]
        turns = _turns([m for m in request.messages if m["role"] not in ("system", "developer")])
        body = {"model": self.settings.name, "max_tokens": DEFAULT_MAX_TOKENS, "messages": turns}
        if request.tools:
            renamed = {"parameters": "input_schema"}
            body["tools"] = [
                {renamed.get(key, key): value for key, value in t.items()} for t in request.tools
            ]
        if len(system) == 1:
            body["system"] = system[0]
        elif system:
            body["system"] = [block for part in system for block in _blocks(part)]
        return {**body, **self.settings.params}

    def read(self, response: Any) -> Answer:
        blocks = response["content"]
        usage = response["usage"] if isinstance(response.get("usage"), dict) else {}
        return Answer(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            finish=_FINISHES.get(response.get("stop_reason"), "stop"),
            tool_calls=[
                {"name": block["name"], "arguments": json.dumps(block["input"], ensure_ascii=False)}
                for block in blocks
                if block["type"] == "tool_use"
            ],
            input_tokens=sum(token_count(usage.get(kind)) or 0 for kind in _INPUT_KINDS) if usage else None,
            output_tokens=usage.get("output_tokens"),
            model_version=response.get("model"),
        )


def _blocks(content: Any) -> list[Any]:
    return (
        [{"type": "text", "text": content}] if isinstance(content, str) and content else list(content or [])
    )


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
