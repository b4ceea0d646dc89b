"""Sends an application's request on to the server for which it was meant."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from yarl import URL

from promptreg_action.protocols.base import Protocol
from promptreg_action.protocols.http_errors import HttpError, classify
from promptreg_action.providers.base import Answerer
from promptreg_action.providers.client import Exchange, HttpReply
from promptreg_action.providers.endpoints import Endpoint
from promptreg_action.providers.http import HttpClient
from promptreg_action.records import Answer, MissingKey, NoAnswer, OutOfCredit, Refusal, Step
from promptreg_action.subjects.application.access import ApplicationAccess, Variables
from promptreg_action.subjects.application.incoming import Incoming
from promptreg_action.suite.model_settings import ModelSettings

NO_KEY = "promptreg-no-key"  # SDKs do not start without one
CALLS_AT_ONCE = 64


class Upstream(Endpoint):
    """An upstream is one server. It connects when it is first used, so a run from the cache needs no key."""

    access: ApplicationAccess

    def __init__(
        self, protocol: Protocol, url: str | None, application: Answerer, user: Variables, variable: str = ""
    ) -> None:
        """Without a `url`, the server is named by `variable`, or else it is the vendor's own."""
        limits = application.settings.model_dump(include={"requests_per_minute", "timeout", "retries"})
        settings = ModelSettings.model_construct(
            provider=protocol.name, name="proxy", base_url=url, concurrency=CALLS_AT_ONCE, **limits
        )
        super().__init__(settings, application.snapshot, application.origin)
        self.protocol, self._user = protocol, user
        self.variables = [variable] if variable else []  # that are pointed at the proxy's address for it
        stand_ins = protocol.variables if protocol.is_always_routed else ()
        self.access = ApplicationAccess(self, [*self.variables, *stand_ins], user)
        self._client: HttpClient | None = None

    @property
    def key_names(self) -> tuple[str, ...]:
        """Only these two vendors' keys are sure to be in their usual variables."""
        return self.protocol.key_names if self.protocol.is_always_routed else ()

    def identity(self) -> list[object]:
        return ["proxy", self.endpoint + self.query]

    def secrets(self) -> list[str]:
        own = () if self.key_names else map(self._user, self.protocol.key_names)
        return [*super().secrets(), *own]

    def address_variable(self) -> str | None:
        return super().address_variable() and self.access.name_of_the_address()

    async def send(self, call: Incoming, replies: list[HttpReply], *, only_once: bool) -> Answer | NoAnswer:
        """Add what the server said to `replies`. An answer that can be cached holds that as its one step."""
        tool_calls: list[Any] = []

        def read(response: Any) -> Answer:
            answer = call.format.read(response, call.body)
            tool_calls[:] = map(list, call.format.calls(response))
            return answer

        exchange = partial(self._exchange, call, replies)
        is_retried = call.asks_a_model or (call.is_stateless and not call.is_streamed)
        try:
            self.protocol.check_installed()
            if self.is_the_vendors_own and self.protocol.is_always_routed:
                self._require_the_vendors_own_key(call)
            result = await (
                self._connected().retried(exchange, call.format, read, only_once=only_once)
                if is_retried
                else self._once(exchange)
            )
        except Refusal as error:
            if (
                isinstance(error, MissingKey | OutOfCredit)
                or not replies
                or _error_in(replies).is_about_the_key
            ):
                return NoAnswer(error.problem, refusal=error)
            result = NoAnswer(error.problem, rejection=error)
        if isinstance(result, NoAnswer) and result.rejection and _error_in(replies).is_about_the_output:
            result = Answer("")  # it is the model's reply, and the application's to handle
        if isinstance(result, NoAnswer) or not (is_retried or call.describes_the_server):
            return result
        last = replies[-1]
        reply = {"status": last.status, "type": last.headers.get("content-type", ""), "text": last.text}
        return replace(result, steps=[Step("model", call.path, tool_calls, reply)])

    async def _exchange(self, call: Incoming, replies: list[HttpReply]) -> HttpReply | HttpError:
        client, headers = self._connected(), call.headers
        query = "&".join(filter(None, (call.query, self.access.filled(self.query[1:]))))
        # The path goes on as it was written, since a signature may cover it.
        url = str(URL(client.url)).rstrip("/") + call.path + f"?{query}" * bool(query)
        if call.address != url.partition("?")[0]:
            headers = await self.protocol.authenticated(call.method, url, headers, call.content, self._user)
        reply = await client.send(
            call.method, URL(url, encoded=True), headers, call.content, allow_redirects=False
        )
        replies.extend([reply] if isinstance(reply, HttpReply) else [])
        return reply

    @cached_property
    def _unread_address(self) -> tuple[str, str] | None:
        return None if self.settings.base_url else self.access.unread_address()

    def _require_the_vendors_own_key(self, call: Incoming) -> None:
        if (unread := self._unread_address) and not unread[1].startswith(self.protocol.default_url):
            problem = f"{unread[0]} names another server, and was not read because git does not ignore it"
            raise self.refusal(
                problem, "Name the server that the key is meant for as `upstream`.", "upstream"
            )
        if NO_KEY in json.dumps(call.headers):
            raise self.access.missing_key()

    async def _once(self, exchange: Exchange) -> Answer | NoAnswer:
        """Send a request that may change something on the server. A 4xx is the application's to handle."""
        with suppress(asyncio.TimeoutError):
            if isinstance(reply := await exchange(), HttpError):
                return NoAnswer(reply.message, outage=True)
            is_down = reply.status >= 500 or reply.status == 429
            return NoAnswer(f"HTTP {reply.status}", outage=True) if is_down else Answer("")
        return NoAnswer(f"no reply in {self.settings.timeout:g} s", outage=True)

    def _connected(self) -> HttpClient:
        self._client = self._client or HttpClient(self, self.endpoint, {})
        return self._client

    async def disconnect(self) -> None:
        if client := self._client:
            self._client = None
            await client.close()


def _error_in(replies: list[HttpReply]) -> HttpError:
    return classify(replies[-1].status, replies[-1].text, {})
