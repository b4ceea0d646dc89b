"""Sends an application's request on to the server for which it was meant."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.protocols.headers import ALWAYS_KEYED, shaping
from promptreg_action.protocols.http_errors import HttpError
from promptreg_action.protocols.wire import calls_in_response, described, without_labels
from promptreg_action.providers.anthropic_messages import AnthropicProvider
from promptreg_action.providers.base import Answerer
from promptreg_action.providers.client import HttpReply
from promptreg_action.providers.hosted import HostedProvider, usage_in
from promptreg_action.providers.http import HttpClient
from promptreg_action.providers.openai_chat import OpenAIProvider
from promptreg_action.providers.openai_responses import ResponsesProvider
from promptreg_action.records import Answer, MissingKey, NoAnswer, OutOfCredit, Refusal, Request, Step
from promptreg_action.subjects.application.access import ApplicationAccess
from promptreg_action.suite.model_settings import ModelSettings

NO_KEY = "promptreg-no-key"  # SDKs do not start without one
CALLS_AT_ONCE = 64
_STATELESS = ("/embeddings", "/moderations", "/completions", "/rerank", "/count_tokens", "/input_tokens")
_LIST_OF_MODELS = re.compile(r"(?:/v1)?/models(?:/.+)?")


class Vendor(NamedTuple):
    formats: tuple[type[HostedProvider], ...]
    variables: tuple[str, ...]  # from which clients take its address
    address_ending: str  # of the value of those
    route_start: str  # of every route after its address


VENDORS = {
    "openai": Vendor((OpenAIProvider, ResponsesProvider), ("OPENAI_BASE_URL", "OPENAI_API_BASE"), "/v1", "/"),
    "anthropic": Vendor(
        (AnthropicProvider,), ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"), "", "/v1/"
    ),
}


@dataclass(frozen=True)
class Incoming:
    method: str
    path: str  # after the base URL
    query: str
    headers: dict[str, str]
    content: bytes
    body: dict[str, Any]  # empty unless it is a JSON object; the copy's own path is masked in it

    @cached_property
    def _keyed_headers(self) -> dict[str, str]:
        return shaping(self.headers)

    @cached_property
    def released_fingerprint(self) -> str:
        """The fingerprint that the second release gave it, which left most headers out."""
        return digest(
            [self.path, self.query, [*map(self.headers.get, ALWAYS_KEYED)], without_labels(self.body)]
        )

    @cached_property
    def fingerprint(self) -> str:
        return (
            digest([self.released_fingerprint, self._keyed_headers])
            if self._keyed_headers
            else self.released_fingerprint
        )

    @cached_property
    def described(self) -> dict[str, Any]:
        """The request for people to read. A header may hold a secret, so only its hash is shown."""
        found = described(self.body)
        found["settings"] |= {f"header {k}": f"#{digest(v)[:8]}" for k, v in self._keyed_headers.items()}
        return found

    def as_request(self, fingerprint: str, occurrence: int) -> Request:
        name = {"role": "request", "content": f"{self.path} {fingerprint} {occurrence}"}
        return Request(
            [name, *({key: each[key] for key in ("role", "content")} for each in self.described["messages"])],
            {},
        )

    @property
    def lists_models(self) -> bool:
        return self.method == "GET" and bool(_LIST_OF_MODELS.fullmatch(self.path))


class Upstream(Answerer):
    """One server of one vendor. It connects when it is first used, so a run from the cache needs no key."""

    def __init__(
        self, vendor: str, url: str | None, variable: str, application: Answerer, folders: Sequence[str]
    ) -> None:
        """Without a `url`, the server is named by `variable`, or else by another of the vendor's."""
        limits = application.settings.model_dump(include={"requests_per_minute", "timeout", "retries"})
        written = {
            "provider": vendor,
            "name": "proxy",
            "base_url": url,
            "concurrency": CALLS_AT_ONCE,
            **limits,
        }
        super().__init__(ModelSettings.model_validate(written), application.snapshot, application.origin)
        self.vendor, self.variables = VENDORS[vendor], [variable]
        self._formats = {
            kind.path: kind(self.settings, self.snapshot, self.origin) for kind in self.vendor.formats
        }
        self._usual = next(iter(self._formats.values()))
        self.access = ApplicationAccess(self._usual, [variable, *self.vendor.variables], folders)
        for provider in self._formats.values():
            provider.access = self.access
        self._clients: dict[HostedProvider, HttpClient] = {}

    def identity(self) -> list[object]:
        return ["proxy", self._usual.endpoint + self._usual.query]

    def secrets(self) -> list[str]:
        return self._usual.secrets()

    def address_variable(self) -> str | None:
        return self._usual.address_variable() and self.access.name_of_the_address()

    @cached_property
    def key_variables(self) -> dict[str, str]:
        return {self.access.key_name: self.access.key or NO_KEY}

    def asks_a_model(self, call: Incoming) -> bool:
        """Whether the reply is a model's, in a format that can be read here."""
        return call.path in self._formats and bool(call.body) and not call.body.get("background")

    def is_stateless(self, call: Incoming) -> bool:
        is_known = self.asks_a_model(call) or (bool(call.body) and call.path.endswith(_STATELESS))
        return call.method == "POST" and is_known and not call.body.get("conversation")

    async def send(self, call: Incoming, replies: list[HttpReply]) -> Answer | NoAnswer:
        """Add what the server said to `replies`. An answer that can be cached holds that as its one step."""
        provider = self._formats.get(call.path, self._usual)
        tool_calls: list[Any] = []

        async def exchange() -> HttpReply | HttpError:
            client = self._client(provider)
            query = "&".join(filter(None, (call.query, self.access.filled(provider.query[1:]))))
            url = client.url + call.path + f"?{query}" * bool(query)
            reply = await client.send(call.method, url, call.headers, call.content, allow_redirects=False)
            replies.extend([reply] if isinstance(reply, HttpReply) else [])
            return reply

        def read(response: Any) -> Answer | NoAnswer:
            if not self.asks_a_model(call):
                return Answer("", input_tokens=usage_in(response).get("prompt_tokens"), output_tokens=0)
            tool_calls[:] = map(list, calls_in_response(response))
            return provider.read(response)

        is_retried = self.asks_a_model(call) or (self.is_stateless(call) and not call.body.get("stream"))
        try:
            if provider.endpoint == provider.default_url:
                self._require_the_vendors_own_key(call)
            result = await (
                self._client(provider).retried(exchange, read) if is_retried else self._once(exchange)
            )
        except Refusal as error:
            is_about_the_account = (
                isinstance(error, MissingKey | OutOfCredit) or not replies or replies[-1].status == 401
            )
            return NoAnswer(error.problem, **{"refusal" if is_about_the_account else "rejection": error})  # type: ignore[arg-type]
        if isinstance(result, NoAnswer) or not (is_retried or call.lists_models):
            return result
        last = replies[-1]
        reply = {"status": last.status, "type": last.headers.get("content-type", ""), "text": last.text}
        return replace(result, steps=[Step("model", call.path, tool_calls, reply)])

    @cached_property
    def _unread_address(self) -> tuple[str, str] | None:
        return None if self.settings.base_url else self.access.unread_address()

    def _require_the_vendors_own_key(self, call: Incoming) -> None:
        if (unread := self._unread_address) and not unread[1].startswith(self._usual.default_url):
            problem = f"{unread[0]} names another server, and was not read because git does not ignore it"
            raise self.refusal(
                problem, "Name the server that the key is meant for as `upstream`.", "upstream"
            )
        if NO_KEY in json.dumps(call.headers):
            raise self.access.missing_key()

    async def _once(self, exchange: Any) -> Answer | NoAnswer:
        """Send a request that may change something on the server. A 4xx is the application's to handle."""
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


def upstreams_of(
    application: Answerer, urls: dict[str, str | None], folders: Sequence[str]
) -> list[Upstream]:
    """Make one for each server. A vendor has several if its variables name different ones."""
    found: dict[object, Upstream] = {}
    for name, vendor in VENDORS.items():
        for variable in vendor.variables:
            upstream = Upstream(name, urls[name], variable, application, folders)
            if (known := found.setdefault((name, *upstream.identity()), upstream)) is not upstream:
                known.variables.append(variable)
    return list(found.values())
