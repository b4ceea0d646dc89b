"""Anthropic's Messages API."""

import json
from collections.abc import Iterator
from typing import Any

from promptreg_action.protocols.base import (
    Json,
    ModelFormat,
    Protocol,
    Stateless,
    ToolCall,
    kind_of,
    objects_in,
    tool_call,
    usage_in,
)
from promptreg_action.records import Answer, Finish, token_count
from promptreg_action.values import listed

_INPUT_KINDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "pause_turn"), "length"),
    "tool_use": "tool_calls",
    "refusal": "refused",
}
_UNFINISHED = {
    "schema_enforcement_failed": "Anthropic discarded the reply, because it did not match the schema",
    "pause_turn": "Anthropic paused the turn before the answer (pause_turn); an `app` can continue it",
}


class Messages(ModelFormat):
    """This format reads the requests and replies of the Messages API."""

    route = (
        "/v1/messages|/publishers/anthropic/models/(?!count-tokens)([^/]+):(?:rawPredict|streamRawPredict)"
    )

    def is_stateless(self, body: Json) -> bool:
        return not body.get("thread")  # it lasts for minutes, and a cached first turn would not start one

    def refers_to_stored_replies(self, body: Json) -> bool:
        return bool(kind_of(body.get("thread")) == "continue")

    def said_in(self, item: Json) -> tuple[object, list[Any]]:
        parts = listed(item.get("content"))
        return item.get("role"), [part for part in parts if kind_of(part) not in ("tool_use", "tool_result")]

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        for block in objects_in(item.get("content")):
            if kind_of(block) in ("tool_use", "server_tool_use"):
                yield from tool_call(block, block.get("id"))

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        blocks = (block for block in objects_in(item.get("content")) if kind_of(block) == "tool_result")
        return ((block.get("tool_use_id"), block.get("content")) for block in blocks)

    def calls(self, response: Any) -> list[ToolCall]:
        return list(self.calls_in(response))

    def why_unfinished(self, response: Any) -> str | None:
        return _UNFINISHED.get(response.get("stop_reason"))

    def read(self, response: Any, request: Json) -> Answer:
        blocks, usage = response["content"], usage_in(response)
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
            cached_tokens=usage.get("cache_read_input_tokens"),
            cache_write_tokens=usage.get("cache_creation_input_tokens"),
            model_version=response.get("model"),
        )

    def assemble(self, events: list[Json]) -> Any:
        response: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            match event:
                case {"type": "message_start", "message": message}:
                    response = dict(message)
                case {"type": "content_block_start", "index": index, "content_block": block}:
                    blocks[index] = {"text": "", "partial_json": "", **block}
                case {"type": "content_block_delta", "index": index, "delta": delta}:
                    for key in ("text", "partial_json"):
                        blocks[index][key] += delta.get(key, "")
                case {"type": "message_delta", "delta": delta}:
                    later = {key: value for key, value in usage_in(event).items() if value is not None}
                    response |= {**delta, "usage": usage_in(response) | later}
        if not response.get("stop_reason"):
            raise LookupError("the stream broke off")
        for block in blocks.values():
            try:
                block["input"] = (
                    json.loads(block["partial_json"]) if block["partial_json"] else block.get("input", {})
                )
            except ValueError:  # the token limit cut it off
                block["input"] = block["partial_json"]
        return {**response, "content": list(blocks.values())}


MESSAGES = Messages()


class Anthropic(Protocol):
    """This protocol is Anthropic's own API."""

    name = "anthropic"
    formats = (MESSAGES, Stateless("/count_tokens"))
    default_url = "https://api.anthropic.com"
    variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL")
    is_always_routed = True
    hosts, paths = r"api\.anthropic\.com", "/v1/"
    key_names = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

    def route(self, path: str) -> str:
        """Some clients expect /v1 in the base URL, and some add it."""
        return "/v1/" + path.removeprefix("v1/").removeprefix("v1/")

    def address(self, written: str) -> str:
        """People carry the /v1 over from OpenAI's addresses. Here it is part of the path."""
        return written.removesuffix("/v1")


ANTHROPIC = Anthropic()
