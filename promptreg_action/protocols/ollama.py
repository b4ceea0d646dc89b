"""Ollama's own API. Its OpenAI-compatible routes are read as OpenAI's."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any
from urllib.parse import urlsplit

from promptreg_action.protocols.base import (
    Json,
    ModelFormat,
    Protocol,
    Stateless,
    ToolCall,
    Variable,
    as_written,
    objects_in,
    text_of,
    tool_call,
    without_ids,
)
from promptreg_action.protocols.streams import json_lines
from promptreg_action.records import Answer


class Chat(ModelFormat):
    """This format reads Ollama's chat. Calls may have no id, so results are matched by order."""

    route = "/api/(?:chat|generate)"
    labels = ("keep_alive",)

    def fits(self, path: str, body: Json) -> bool:
        return super().fits(path, body) and "model" in body

    def is_streamed(self, path: str, body: Json) -> bool:
        return body.get("stream") is not False

    def without_labels(self, body: Json) -> Json:
        """If the model gave a call no id, frameworks make one up at random."""
        return without_ids(super().without_labels(body), "messages", ("messages", "tool_calls"))

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        for position, written in enumerate(objects_in(item.get("tool_calls"))):
            yield from tool_call(written, position)

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        if item.get("role") == "tool":
            yield None, item.get("content")

    def results(self, body: Json) -> list[tuple[object, str]]:
        latest = takewhile(lambda item: not item.get("tool_calls"), reversed(objects_in(self.items(body))))
        results = [text_of(item.get("content")) for item in latest if item.get("role") == "tool"]
        return list(enumerate(reversed(results)))

    def calls(self, response: Any) -> list[ToolCall]:
        return list(self.calls_in(response["message"]))

    def read(self, response: Any, request: Json) -> Answer:
        calls = self.calls(response)
        return Answer(
            text=response["message"]["content"],
            finish="length" if response.get("done_reason") == "length" else "tool_calls" if calls else "stop",
            tool_calls=as_written(calls),
            input_tokens=response.get("prompt_eval_count"),
            output_tokens=response.get("eval_count"),
            model_version=response.get("model"),
        )

    def events(self, text: str) -> list[Json]:
        """A reply that is not streamed has the form of a stream's only event."""
        return json_lines(text)

    def assemble(self, events: list[Json]) -> Any:
        last = [event for event in events if event.get("done")][-1]
        messages = [event.get("message") or {"content": event.get("response")} for event in events]
        text = "".join(message.get("content") or "" for message in messages)
        calls = [call for message in messages for call in message.get("tool_calls") or []]
        return last | {"message": {"content": text, "tool_calls": calls}}


class Ollama(Protocol):
    """This protocol is Ollama's own API."""

    name = "ollama"
    formats = (Chat(), Stateless("/api/embed"))
    default_url = "http://127.0.0.1:11434"
    variables = ("OLLAMA_HOST", "OLLAMA_API_BASE", "OLLAMA_BASE_URL")
    hosts = r"(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]|host\.docker\.internal):11434|ollama\.com"
    paths = "/+(api|v1)/"
    key_names = ("OLLAMA_API_KEY",)

    def address(self, written: str) -> str:
        """OLLAMA_HOST may be as short as 0.0.0.0 or :11434."""
        if "://" in written:
            return written
        parts = urlsplit(f"//{written}")
        host = parts.netloc if parts.hostname else f"127.0.0.1{parts.netloc}"
        return f"http://{host}{':11434' * (':' not in host.rpartition(']')[2])}{parts.path}"

    def placeholder_keys(self, variable: Variable) -> tuple[str, ...]:
        return ()


OLLAMA = Ollama()
