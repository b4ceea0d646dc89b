"""OpenAI's chat completions, which most other servers speak too."""

from typing import Any

from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Answer, Finish, Request

_FINISHES: dict[str, Finish] = {"length": "length", "tool_calls": "tool_calls", "content_filter": "refused"}


class OpenAIProvider(HostedProvider):
    sdk_name = "openai"
    client_class = "OpenAI"
    path = "/chat/completions"
    default_url = "https://api.openai.com/v1"

    def body(self, request: Request) -> dict[str, Any]:
        tools = (
            {"tools": [{"type": "function", "function": tool} for tool in request.tools]}
            if request.tools
            else {}
        )
        return {"model": self.settings.name, "messages": request.messages, **tools, **self.settings.params}

    def read(self, response: Any) -> Answer:
        choice = response["choices"][0]
        if choice.get("error") or choice.get("finish_reason") == "error":
            raise LookupError("the choice is an error")
        finish = _FINISHES.get(choice.get("finish_reason"), "stop")
        message = (choice.get("message") or {}) if finish == "refused" else choice["message"]
        finish = "refused" if message.get("refusal") else finish
        content = message.get("content") or message.get("refusal") or ""
        usage = response["usage"] if isinstance(response.get("usage"), dict) else {}
        return Answer(
            text=content if isinstance(content, str) else "".join(part.get("text", "") for part in content),
            finish=finish,
            tool_calls=[
                {"name": call["function"]["name"], "arguments": call["function"].get("arguments")}
                for call in message.get("tool_calls") or []
                if "function" in call
            ],
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            model_version=response.get("model"),
        )
