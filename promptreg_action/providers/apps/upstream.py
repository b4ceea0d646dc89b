"""Sends an application's request on to the one server of its vendor."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.providers.anthropic_messages import AnthropicProvider
from promptreg_action.providers.apps.wire import calls_in_response, described, without_labels
from promptreg_action.providers.base import Provider
from promptreg_action.providers.client import HttpReply
from promptreg_action.providers.hosted import HostedProvider, usage_in
from promptreg_action.providers.http import HttpClient
from promptreg_action.providers.http_errors import HttpError
from promptreg_action.providers.openai_chat import OpenAIProvider
from promptreg_action.providers.openai_responses import ResponsesProvider
from promptreg_action.records import Answer, MissingKey, NoAnswer, OutOfCredit, Refusal, Request, Step
from promptreg_action.suite.config import Origin
from promptreg_action.suite.model_settings import ModelSettings

NO_KEY = "promptreg-no-key"  # SDKs do not start without one
CALLS_AT_ONCE = 64
_FORMATS: dict[str, tuple[type[HostedProvider], ...]] = {
    "openai": (OpenAIProvider, ResponsesProvider),
    "anthropic": (AnthropicProvider,),
}
_STATELESS = ("/embeddings", "/moderations", "/completions", "/rerank", "/count_tokens", "/input_tokens")
_SHAPING_HEADERS = ("anthropic-version", "anthropic-beta", "openai-beta")


class Incoming(NamedTuple):
    method: str
    path: str  # after the base URL
    query: str
    headers: dict[str, str]
    content: bytes
    body: dict[str, Any]  # empty unless it is a JSON object

    @property
    def fingerprint(self) -> str:
        shaping = [self.headers.get(name) for name in _SHAPING_HEADERS]
        return digest([self.path, self.query, shaping, without_labels(self.body)])


class Upstream(Provider):
    """To the cache, it is the provider of the application's model calls."""

    def __init__(
        self, vendor: str, url: str | None, app: ModelSettings, snapshot: Snapshot, origin: Origin
    ) -> None:
        limits = app.model_dump(include={"requests_per_minute", "timeout", "retries"})
        written = {
            "provider": vendor,
            "name": "proxy",
            "base_url": url,
            "concurrency": CALLS_AT_ONCE,
            **limits,
        }
        super().__init__(ModelSettings.model_validate(written), snapshot, origin)
        self._formats = {kind.path: kind(self.settings, snapshot, origin) for kind in _FORMATS[vendor]}
        self._usual = next(iter(self._formats.values()))
        self._clients: dict[HostedProvider, HttpClient] = {}

    def identity(self) -> list[object]:
        return ["proxy", self._usual.endpoint + self._usual.query]

    def secrets(self) -> list[str]:
        return self._usual.secrets()

    @cached_property
    def key_variables(self) -> dict[str, str]:
        return {self._usual.access.key_name: self._usual.access.key or NO_KEY}

    def asks_a_model(self, call: Incoming) -> bool:
        """For a reply that can be read here."""
        return call.path in self._formats and bool(call.body) and not call.body.get("background")

    def is_stateless(self, call: Incoming) -> bool:
        is_known = self.asks_a_model(call) or (bool(call.body) and call.path.endswith(_STATELESS))
        return call.method == "POST" and is_known and not call.body.get("conversation")

    def as_request(self, call: Incoming, occurrence: int) -> Request:
        name = {"role": "request", "content": f"{call.path} {call.fingerprint} {occurrence}"}
        return Request([name, *described(call.body)["messages"]], {})

    async def send(self, call: Incoming, replies: list[HttpReply]) -> Answer | NoAnswer:
        """Adds what the server said to `replies`. An answer holds that too, as its one step."""
        provider = self._formats.get(call.path, self._usual)
        tool_calls: list[Any] = []

        async def exchange() -> HttpReply | HttpError:
            client = self._client(provider)
            query = "&".join(filter(None, (call.query, provider.access.filled(provider.query[1:]))))
            url = client.url + call.path + f"?{query}" * bool(query)
            reply = await client.send(call.method, url, call.headers, call.content, allow_redirects=False)
            replies.extend([reply] if isinstance(reply, HttpReply) else [])
            return reply

        def read(response: Any) -> Answer | NoAnswer:
            if not self.asks_a_model(call):
                return Answer("", input_tokens=usage_in(response).get("prompt_tokens"), output_tokens=0)
            tool_calls[:] = map(list, calls_in_response(response))
            return provider.read(response)

        try:
            if provider.endpoint == provider.default_url and NO_KEY in json.dumps(call.headers):
                raise provider.access.missing_key()
            if not (self.asks_a_model(call) or (self.is_stateless(call) and not call.body.get("stream"))):
                return await self._once(exchange)
            result = await self._client(provider).retried(exchange, read)
        except Refusal as error:
            is_about_the_account = (
                isinstance(error, MissingKey | OutOfCredit) or not replies or replies[-1].status == 401
            )
            return NoAnswer(error.problem, **{"refusal" if is_about_the_account else "rejection": error})  # type: ignore[arg-type]
        if isinstance(result, NoAnswer):
            return result
        last = replies[-1]
        reply = {"status": last.status, "type": last.headers.get("content-type", ""), "text": last.text}
        return replace(result, steps=[Step("model", call.path, tool_calls, reply)])

    async def _once(self, exchange: Any) -> Answer | NoAnswer:
        """For a request that may change something on the server. A 4xx is the application's to handle."""
        with suppress(asyncio.TimeoutError):
            if isinstance(reply := await exchange(), HttpError):
                return NoAnswer(reply.message, outage=True)
            is_down = reply.status >= 500 or reply.status == 429
            return NoAnswer(f"HTTP {reply.status}", outage=True) if is_down else Answer("")
        return NoAnswer(f"no reply in {self.settings.timeout:g} s", outage=True)

    def _client(self, provider: HostedProvider) -> HttpClient:
        if provider not in self._clients:
            self._clients[provider] = HttpClient(provider, provider.endpoint, {})
        return self._clients[provider]

    async def disconnect(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()

    def prepare(self) -> None:
        """It connects when it is first used, so that a run from the cache needs no key."""

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        raise NotImplementedError("its requests come from the application, through `send`")
