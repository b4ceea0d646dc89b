"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from promptreg_action.protocols.base import Json, ModelFormat, ToolCall, kind_of, tool_call, usage_in
from promptreg_action.records import Answer, Finish
from promptreg_action.values import listed

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class Responses(ModelFormat):
    """This format reads the requests and replies of the Responses API."""

    route = "/responses"

    def is_stateless(self, body: Json) -> bool:
        return super().is_stateless(body) and not body.get("conversation")

    def refers_to_stored_replies(self, body: Json) -> bool:
        return bool(body.get("previous_response_id")) or "item_reference" in map(kind_of, self.items(body))

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        if kind_of(item) in ("function_call", "custom_tool_call", "mcp_call"):
            yield from tool_call(item, item.get("call_id") or item.get("id"))
        elif str(kind_of(item)).endswith("_call"):  # a tool that the vendor runs, such as web search
            yield ToolCall(item.get("call_id"), item["type"].removesuffix("_call"), item.get("action") or {})

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        if str(kind_of(item)).endswith("_call_output"):
            yield item.get("call_id"), item.get("output")

    def calls(self, response: Any) -> list[ToolCall]:
        return [call for item in listed(response.get("output")) for call in self.calls_in(item)]

    def read(self, response: Any, request: Json) -> Answer:
        if response.get("error") or response.get("status", "completed") not in ("completed", "incomplete"):
            raise LookupError("the response failed")
        output = response["output"]
        messages = [item for item in output if item["type"] == "message"]
        # What a model says on its way to the answer is marked as commentary.
        messages = [item for item in messages if item.get("phase") != "commentary"] or messages
        parts = [part for item in messages for part in item["content"]]
        calls = [item for item in output if item["type"] == "function_call"]
        reason = (response.get("incomplete_details") or {}).get("reason")
        usage, details = usage_in(response), usage_in(response, "input_tokens_details")
        # llama.cpp calls a reply complete even where the limit cut it off.
        limit = request.get("max_output_tokens")
        is_cut_off = response.get("status") == "incomplete" or (limit and usage.get("output_tokens") == limit)
        finish: Finish = "length" if is_cut_off else "tool_calls" if calls else "stop"
        is_refused = reason == "content_filter" or any(part["type"] == "refusal" for part in parts)
        return Answer(
            text="".join(part.get("text") or part.get("refusal") or "" for part in parts),
            finish="refused" if is_refused else finish,
            tool_calls=[{"name": call["name"], "arguments": call.get("arguments")} for call in calls],
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cached_tokens=details.get("cached_tokens"),
            cache_write_tokens=details.get("cache_write_tokens"),
            model_version=response.get("model"),
        )

    def assemble(self, events: list[Json]) -> Any:
        response = [event for event in events if event.get("type") in _ENDINGS][-1]["response"]
        items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
        return {**response, "output": response.get("output") or items}


RESPONSES = Responses()
