"""OpenAI's Chat Completions, which most other servers speak too."""

from collections.abc import Iterator
from typing import Any

from promptreg_action.protocols.base import Json, ModelFormat, ToolCall, objects_in, tool_call, usage_in
from promptreg_action.records import Answer, Finish
from promptreg_action.values import listed

_FINISHES: dict[str, Finish] = {"length": "length", "tool_calls": "tool_calls", "content_filter": "refused"}


class ChatCompletions(ModelFormat):
    """This format reads the requests and replies of Chat Completions."""

    route = "(?:/deployments/([^/]+))?/chat/completions"

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        return (
            call for each in objects_in(item.get("tool_calls")) for call in tool_call(each, each.get("id"))
        )

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        if item.get("role") == "tool":
            yield item.get("tool_call_id"), item.get("content")

    def calls(self, response: Any) -> list[ToolCall]:
        choices = listed(response.get("choices"))[:1]
        return [call for choice in choices for call in self.calls_in(choice.get("message") or {})]

    def read(self, response: Any, request: Json) -> Answer:
        choice = response["choices"][0]
        # Gemini adds a detail, as in "content_filter: RECITATION".
        reason = str(choice.get("finish_reason")).partition(":")[0].strip().lower()
        if choice.get("error") or reason == "error":
            raise LookupError("the choice is an error")
        finish = _FINISHES.get(reason, "stop")
        message = (choice.get("message") or {}) if finish == "refused" else choice["message"]
        usage, details = usage_in(response), usage_in(response, "prompt_tokens_details")
        return Answer(
            text=_text(message.get("content") or message.get("refusal")),
            finish="refused" if message.get("refusal") else finish,
            tool_calls=[
                {"name": call["function"]["name"], "arguments": call["function"].get("arguments")}
                for call in message.get("tool_calls") or []
                if "function" in call
            ],
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cached_tokens=details.get("cached_tokens"),
            cache_write_tokens=details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"),
            model_version=response.get("model"),
        )

    def assemble(self, events: list[Json]) -> Any:
        choices = [c for event in events for c in event.get("choices") or [] if not c.get("index")]
        deltas = [choice.get("delta") or {} for choice in choices]
        message = {key: "".join(_text(delta.get(key)) for delta in deltas) for key in ("content", "refusal")}
        calls = _joined([piece for delta in deltas for piece in delta.get("tool_calls") or []])
        last = [choice for choice in choices if choice.get("finish_reason")][-1]
        whole = {key: event[key] for event in events for key in ("model", "usage") if event.get(key)}
        return whole | {"choices": [{**last, "message": {**message, "tool_calls": calls}}]}


def _joined(pieces: list[Json]) -> list[Json]:
    """Put streamed tool calls together. Servers number them in their own ways, or not at all."""
    calls: list[Json] = []
    open_calls: dict[object, Json] = {}  # by index
    for piece in pieces:
        index, own_id, function = piece.get("index"), piece.get("id"), piece.get("function") or {}
        call = open_calls.get(index) if index is not None or not calls else calls[-1]
        if index is None and own_id:
            call = next((each for each in calls if each["id"] == own_id), None)
        # Some servers give every piece an id of its own, so only one with a name starts a call.
        starts_another = function.get("name") and (
            own_id != (call or {}).get("id") if own_id else index is None
        )
        if call is None or (starts_another and call["function"]["name"]):
            calls.append(call := {"id": "", "function": {"name": "", "arguments": ""}})
        open_calls[index] = call
        call["id"] = call["id"] or own_id or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += function.get("arguments") or ""
    return calls


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


CHAT = ChatCompletions()
