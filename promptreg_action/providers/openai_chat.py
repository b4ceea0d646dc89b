"""Writes requests for OpenAI's Chat Completions, which most other servers speak too."""

from typing import Any

from promptreg_action.protocols.base import Format
from promptreg_action.protocols.openai import OPENAI
from promptreg_action.protocols.openai_chat import CHAT
from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Request
from promptreg_action.suite.attachments import with_file_contents


class OpenAIProvider(HostedProvider):
    """This provider speaks Chat Completions."""

    protocol = OPENAI
    format: Format = CHAT
    path = "/chat/completions"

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
