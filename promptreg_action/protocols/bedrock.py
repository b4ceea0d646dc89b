"""Amazon Bedrock: Converse, and InvokeModel, which carries each model's own format."""

import asyncio
import json
import os
from collections.abc import Iterator
from typing import Any

from promptreg_action.protocols import aws
from promptreg_action.protocols.anthropic import Messages
from promptreg_action.protocols.base import (
    Format,
    Json,
    ModelFormat,
    Protocol,
    Stateless,
    ToolCall,
    Variable,
    as_written,
    objects_in,
    tool_call,
    usage_in,
)
from promptreg_action.protocols.openai_chat import ChatCompletions
from promptreg_action.protocols.streams import json_lines
from promptreg_action.records import Answer, Finish, token_count
from promptreg_action.values import listed

_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded", "length"), "length"),
    **dict.fromkeys(("guardrail_intervened", "content_filtered"), "refused"),
    "tool_use": "tool_calls",
}
_INPUT_KINDS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_METRICS = "amazon-bedrock-invocationMetrics"


class Converse(ModelFormat):
    """This format reads Bedrock's Converse API."""

    route = "/model/(.+)/converse(?:-stream)?"
    tool_keys = ("toolConfig",)
    labels = ("requestMetadata",)

    def is_streamed(self, path: str, body: Json) -> bool:
        return path.endswith("-stream")

    def tools(self, body: Json) -> list[Any]:
        tools = (
            tool for config in objects_in(body.get("toolConfig")) for tool in objects_in(config.get("tools"))
        )
        return [tool.get("toolSpec", tool) for tool in tools]

    def system_in(self, written: Any) -> Any:
        return _texts(written)

    def said_in(self, item: Json) -> tuple[object, list[Any]]:
        return item.get("role"), _texts(item.get("content"))

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        return (call for use in _blocks(item, "toolUse") for call in tool_call(use, use.get("toolUseId")))

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        return ((each.get("toolUseId"), _texts(each.get("content"))) for each in _blocks(item, "toolResult"))

    def calls(self, response: Any) -> list[ToolCall]:
        return list(self.calls_in(response["output"].get("message") or {}))

    def read(self, response: Any, request: Json) -> Answer:
        message, usage = response["output"].get("message") or {}, usage_in(response)
        return Answer(
            text="".join(_texts(message.get("content"))),
            finish=_FINISHES.get(response.get("stopReason"), "stop"),
            tool_calls=as_written(self.calls(response)),
            input_tokens=sum(token_count(usage.get(kind)) or 0 for kind in _INPUT_KINDS) if usage else None,
            output_tokens=usage.get("outputTokens"),
            cached_tokens=usage.get("cacheReadInputTokens"),
            cache_write_tokens=usage.get("cacheWriteInputTokens"),
        )

    def events(self, text: str) -> list[Json] | None:
        events = json_lines(text)
        return None if any("output" in event for event in events) else events

    def assemble(self, events: list[Json]) -> Any:
        whole = {kind: payload for event in events for kind, payload in event.items()}
        blocks: dict[object, Json] = {}
        for event in events:
            piece = event.get("contentBlockStart") or event.get("contentBlockDelta") or {}
            content = piece.get("start") or piece.get("delta") or {}
            if use := content.get("toolUse"):
                block = blocks.setdefault(
                    (piece.get("contentBlockIndex"), "tool"), {"toolUse": {"input": ""}}
                )
                block["toolUse"] |= use | {"input": block["toolUse"]["input"] + use.get("input", "")}
            elif "text" in content:
                blocks.setdefault(piece.get("contentBlockIndex"), {"text": ""})["text"] += content["text"]
        message = {"role": "assistant", "content": list(blocks.values())}
        return whole["messageStop"] | whole.get("metadata", {}) | {"output": {"message": message}}


def _blocks(item: Json, kind: str) -> list[Json]:
    return objects_in([block.get(kind) for block in objects_in(item.get("content"))])


def _texts(blocks: Any) -> list[str]:
    found: list[str] = []
    for block in listed(blocks):
        match block:
            case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}} | str(text):
                found.append(text)
            case {"json": value}:
                found.append(json.dumps(value, ensure_ascii=False))
            case {"citationsContent": {"content": inner}} | {"searchResult": {"content": inner}}:
                found += _texts(inner)
            case {"image": _} | {"document": _} | {"video": _} | {"audio": _}:
                found.append("[file]")
    return found


class Invoked(Format):
    """InvokeModel wraps a model's own format. A stream's events arrive as chunks of an AWS event stream."""

    route = "/model/(.+)/invoke(?:-with-response-stream)?"

    def is_streamed(self, path: str, body: Json) -> bool:
        return path.endswith("-stream")

    def events(self, text: str) -> list[Json] | None:
        events = json_lines(text)
        is_stream = all(event.keys() in ({"chunk"}, {"error"}) for event in events)
        return [event.get("chunk", event) for event in events] if is_stream else None


class InvokedClaude(Invoked, Messages):
    """This format reads Claude's messages inside InvokeModel."""

    def fits(self, path: str, body: Json) -> bool:
        return super().fits(path, body) and "anthropic_version" in body and "messages" in body


class InvokedNova(Invoked, Converse):
    """This format reads Nova's messages inside InvokeModel."""

    def fits(self, path: str, body: Json) -> bool:
        blocks = (
            block for item in objects_in(body.get("messages")) for block in objects_in(item.get("content"))
        )
        return super().fits(path, body) and any("type" not in block for block in blocks)


class InvokedChat(Invoked, ChatCompletions):
    """This format reads OpenAI's style of chat inside InvokeModel."""

    def fits(self, path: str, body: Json) -> bool:
        return super().fits(path, body) and "messages" in body

    def assemble(self, events: list[Json]) -> Any:
        """Mistral's events have a `message` and a `stop_reason`, under other names than OpenAI's."""
        for choice in (choice for event in events for choice in objects_in(event.get("choices"))):
            choice.setdefault("delta", choice.get("message"))
            choice.setdefault("finish_reason", choice.get("stop_reason"))
        return {"usage": _counts(events[-1])} | super().assemble(events)


class InvokedText(Invoked, ModelFormat):
    """This format reads Llama, Titan, Mistral and Cohere, when they are given one prompt."""

    turn_keys = ("prompt", "inputText", "message")

    def fits(self, path: str, body: Json) -> bool:
        is_for_text = not any(word in path for word in ("embed", "stability.", "rerank"))
        return super().fits(path, body) and is_for_text and not body.keys().isdisjoint(self.turn_keys)

    def read(self, response: Any, request: Json) -> Answer:
        fields, counts = _flattened(response), _counts(response)
        if (text := _generated(fields)) is None:
            raise LookupError("the response has no text")
        reasons = (fields.get(key) for key in ("stop_reason", "completionReason", "finish_reason"))
        return Answer(
            text,
            _FINISHES.get(str(next(filter(None, reasons), "")).lower(), "stop"),
            input_tokens=counts.get("prompt_tokens")
            or fields.get("prompt_token_count", fields.get("inputTextTokenCount")),
            output_tokens=counts.get("completion_tokens")
            or fields.get("generation_token_count", fields.get("tokenCount")),
        )

    def assemble(self, events: list[Json]) -> Any:
        text = "".join(_generated(_flattened(event)) or "" for event in events)
        return _flattened(events[-1]) | {"generation": text, _METRICS: events[-1][_METRICS]}


def _flattened(response: Json) -> Json:
    lists = (objects_in(response.get(key)) for key in ("results", "outputs", "generations", "choices"))
    return response | next((found[0] for found in lists if found), {})


def _generated(fields: Json) -> str | None:
    texts = (fields.get(key) for key in ("generation", "outputText", "text", "completion"))
    return next((text for text in texts if isinstance(text, str)), None)


def _counts(event: Json) -> Json:
    """Read the token counts that Bedrock adds to a stream's last event, under OpenAI's names."""
    metrics = usage_in(event, under=_METRICS)
    return {
        "prompt_tokens": metrics.get("inputTokenCount"),
        "completion_tokens": metrics.get("outputTokenCount"),
    }


class Bedrock(Protocol):
    """This protocol is Amazon Bedrock's runtime API."""

    name = "bedrock"
    formats = (
        *(Converse(), InvokedClaude(), InvokedNova(), InvokedChat(), InvokedText()),
        Stateless("/model/(.+)/(?:invoke|count-tokens)|/guardrail/.+/apply"),
    )
    variables = (
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "ANTHROPIC_BEDROCK_BASE_URL",
        "AWS_BEDROCK_RUNTIME_ENDPOINT",
    )
    hosts = r"([a-z0-9-]+\.)?bedrock-runtime(-fips)?\.[a-z0-9-]+\.(vpce\.)?amazonaws\.com"
    paths = "/+(model|guardrail|openai)/"
    key_names = (
        "AWS_BEARER_TOKEN_BEDROCK",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_ACCESS_KEY_ID",
        "AWS_SESSION_TOKEN",
    )
    has_http2_client_in_node = True

    def placeholder_keys(self, variable: Variable) -> tuple[str, ...]:
        """These variables would override a profile or a role, for the application's other AWS calls too."""
        others = ("AWS_PROFILE", "AWS_ROLE_ARN", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
        has_another_login = any(map(variable, others)) or os.path.exists(os.path.expanduser("~/.aws"))
        return () if has_another_login else ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")

    async def authenticated(
        self, method: str, url: str, headers: dict[str, str], content: bytes, variable: Variable
    ) -> dict[str, str]:
        # On a thread, since a role's credentials have to be fetched.
        return await asyncio.to_thread(aws.signed_again, method, url, headers, content, variable)

    def check_installed(self) -> None:
        aws.require_botocore()


BEDROCK = Bedrock()
