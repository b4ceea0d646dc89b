"""OpenAI's chat completions, which most other servers speak too."""

from collections import defaultdict
from typing import Any

from promptreg_action.providers.hosted import HostedProvider, usage_in
from promptreg_action.records import Answer, Finish, NoAnswer, Request
from promptreg_action.suite.attachments import with_file_contents

_FINISHES: dict[str, Finish] = {"length": "length", "tool_calls": "tool_calls", "content_filter": "refused"}


class OpenAIProvider(HostedProvider):
    path = "/chat/completions"
    default_url = "https://api.openai.com/v1"
    key_names: tuple[str, ...] = ("OPENAI_API_KEY",)

    def usual_headers(self) -> dict[str, str]:
        names = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
        own = {header: value for header, name in names.items() if (value := self.access.variable(name))}
        return own | super().usual_headers()

    def body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.settings.name, "messages": with_file_contents(request)}
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if self.settings.params.get("stream") and self.settings.prices:  # not every server knows this option
            body["stream_options"] = {"include_usage": True}
        return body | self.settings.params

    def read(self, response: Any) -> Answer | NoAnswer:
        choice = response["choices"][0]
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise LookupError("the choice is an error")
        finish = _FINISHES.get(choice.get("finish_reason"), "stop")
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

    def assemble(self, events: list[Any]) -> Any:
        choices = [c for event in events for c in event.get("choices") or [] if not c.get("index")]
        deltas = [choice.get("delta") or {} for choice in choices]
        calls: defaultdict[object, dict[str, str]] = defaultdict(lambda: {"name": "", "arguments": ""})
        for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or []):
            # Gemini sends whole calls, with no index.
            call = calls[piece["index"] if piece.get("index") is not None else piece.get("id") or len(calls)]
            function = piece.get("function") or {}
            call["id"] = piece.get("id") or call.get("id", "")
            call["name"] = function.get("name") or call["name"]
            call["arguments"] += function.get("arguments") or ""
        message = {key: "".join(_text(delta.get(key)) for delta in deltas) for key in ("content", "refusal")}
        last = [choice for choice in choices if choice.get("finish_reason")][-1]
        tool_calls = [{"id": call.pop("id"), "function": call} for call in calls.values()]
        whole = {key: event[key] for event in events for key in ("model", "usage") if event.get(key)}
        return whole | {"choices": [{**last, "message": {**message, "tool_calls": tool_calls}}]}


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])
