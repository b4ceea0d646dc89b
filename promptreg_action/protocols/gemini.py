"""Google's generateContent, at Gemini's own address and through Vertex AI."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from promptreg_action.protocols.base import (
    Json,
    ModelFormat,
    Protocol,
    Stateless,
    ToolCall,
    as_written,
    objects_in,
    tool_call,
    usage_in,
    without_ids,
)
from promptreg_action.protocols.streams import objects_only
from promptreg_action.records import Answer, Finish, token_count
from promptreg_action.values import listed

_FILTERED = re.compile("SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII|LANGUAGE|MODEL_ARMOR")
_MEDIA = ("inlineData", "fileData")


class GenerateContent(ModelFormat):
    """This format reads generateContent. Calls often have no id, so results are matched by name and order."""

    route = "/([^/]+):(?:generateContent|streamGenerateContent)"
    system_keys = ("systemInstruction", "system_instruction")
    turn_keys = ("contents",)
    labels = ("labels",)

    def is_streamed(self, path: str, body: Json) -> bool:
        return path.endswith(":streamGenerateContent")

    def without_labels(self, body: Json) -> Json:
        """If the model gave a call no id, frameworks make one up at random."""
        return without_ids(super().without_labels(body), "contents", ("functionCall", "functionResponse"))

    def tools(self, body: Json) -> list[Any]:
        groups = objects_in(body.get("tools"))
        return [tool for group in groups for tool in listed(_field(group, "functionDeclarations") or group)]

    def system_in(self, written: Any) -> Any:
        return self.said_in(written)[1] if isinstance(written, dict) else written

    def said_in(self, item: Json) -> tuple[object, list[Any]]:
        parts = (part for part in objects_in(item.get("parts")) if not part.get("thought"))
        said = [part.get("text") or "[file]" * any(_field(part, key) for key in _MEDIA) for part in parts]
        return "assistant" if item.get("role") == "model" else "user", list(filter(None, said))

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        for identifier, call in _numbered(_parts_of(item, "functionCall")):
            yield from tool_call(call, identifier)

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        return ((key, _result(each)) for key, each in _numbered(_parts_of(item, "functionResponse")))

    def results(self, body: Json) -> list[tuple[object, str]]:
        latest: list[Json] = []
        for item in objects_in(self.items(body)):
            latest = [] if _parts_of(item, "functionCall") else latest + _parts_of(item, "functionResponse")
        return [(key, _result(each)) for key, each in _numbered(latest)]

    def calls(self, response: Any) -> list[ToolCall]:
        return list(self.calls_in(_candidate(response).get("content") or {}))

    def read(self, response: Any, request: Json) -> Answer:
        candidate, usage = _candidate(response), usage_in(response, under="usageMetadata")
        if not (candidate or _is_blocked(response)):
            raise LookupError("the response has no candidate")
        parts = objects_in((candidate.get("content") or {}).get("parts"))
        calls, reason = self.calls(response), str(candidate.get("finishReason"))
        finish: Finish = "length" if reason == "MAX_TOKENS" else "tool_calls" if calls else "stop"

        def tokens(*kinds: str) -> int | None:
            return sum(token_count(usage.get(kind)) or 0 for kind in kinds) if usage else None

        return Answer(
            text="".join(part.get("text") or "" for part in parts if not part.get("thought")),
            finish="refused" if _is_blocked(response) or _FILTERED.search(reason) else finish,
            tool_calls=as_written(calls),
            input_tokens=tokens("promptTokenCount", "toolUsePromptTokenCount"),
            output_tokens=tokens("candidatesTokenCount", "thoughtsTokenCount"),
            cached_tokens=usage.get("cachedContentTokenCount"),
            model_version=response.get("modelVersion"),
        )

    def events(self, text: str) -> list[Json] | None:
        """Without `alt=sse`, a stream is one JSON array."""
        return objects_only(json.loads(text)) if text.lstrip().startswith("[") else super().events(text)

    def assemble(self, events: list[Json]) -> Any:
        whole = {key: value for event in events for key, value in event.items()}
        if _is_blocked(whole):
            return whole
        pieces = list(map(_candidate, events))
        last = [piece for piece in pieces if piece.get("finishReason")][-1]
        parts = [part for piece in pieces for part in listed((piece.get("content") or {}).get("parts"))]
        return whole | {"candidates": [last | {"content": {"role": "model", "parts": parts}}]}


def _field(written: Json, name: str) -> Any:
    """The API takes each field in snake case too."""
    return written.get(name) or written.get(re.sub("([A-Z])", r"_\1", name).lower())


def _parts_of(item: Json, kind: str) -> list[Json]:
    return objects_in([_field(part, kind) for part in objects_in(item.get("parts"))])


def _numbered(parts: list[Json]) -> Iterator[tuple[str, Json]]:
    seen = Counter[str]()
    for part in parts:
        seen[name := str(part.get("name"))] += 1
        yield f"{name} {seen[name]}", part


def _result(part: Json) -> str:
    """A result must be an object, so SDKs wrap what the tool returned."""
    response = part.get("response")
    if isinstance(response, dict) and response.keys() in ({"name", "content"}, {"result"}, {"output"}):
        response = next(value for key, value in response.items() if key != "name")
    return response if isinstance(response, str) else json.dumps(response, ensure_ascii=False)


def _candidate(response: Json) -> Json:
    return next((each for each in objects_in(response.get("candidates")) if not each.get("index")), {})


def _is_blocked(response: Json) -> bool:
    return bool((response.get("promptFeedback") or {}).get("blockReason"))


class Gemini(Protocol):
    """This protocol is the Gemini API at Google's own address."""

    name = "gemini"
    formats = (
        GenerateContent(),
        Stateless("/([^/]+):(?:embedContent|batchEmbedContents|countTokens|computeTokens|predict)"),
    )
    default_url = "https://generativelanguage.googleapis.com"
    variables = ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE")
    hosts, paths = r"generativelanguage\.googleapis\.com", "/+(upload/)?v1"
    key_names = ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY")
    key_parameters = ("key",)


class Vertex(Protocol):
    """This protocol is Vertex AI, which serves Google's models and those of others."""

    name = "vertex"
    variables = ("GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL", "VERTEXAI_API_BASE")
    hosts = r"([a-z0-9-]+-)?aiplatform\.([a-z]+\.rep\.)?googleapis\.com"
    paths = r"/.*(publishers/|/endpoints/[^/]+/chat/|/endpoints/\d+:(streamG|g)enerateContent)"
    key_parameters = ("key",)


GEMINI, VERTEX = Gemini(), Vertex()
