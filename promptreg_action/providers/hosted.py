"""What the providers that speak HTTP have in common. Each subclass writes requests in one format."""

from __future__ import annotations

from collections.abc import Coroutine, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from promptreg_action.protocols.base import Format
from promptreg_action.providers.base import Provider
from promptreg_action.providers.endpoints import Endpoint
from promptreg_action.records import Answer, NoAnswer, Request

if TYPE_CHECKING:
    from concurrent.futures import Future

    from promptreg_action.providers.client import Client

_AUTHENTICATING = {"authorization", "api-key", "x-api-key"}


class HostedProvider(Endpoint, Provider):
    """This is the base of the providers that call an HTTP API."""

    format: Format
    path: str
    _client: Client | None = None

    def identity(self) -> list[object]:
        # As written, so with a variable's name and not its value. Absent ones leave the released keys alone.
        headers = sorted((name.lower(), value) for name, value in self.settings.headers.items())
        return [*super().identity(), self.endpoint + self.query, *([headers] if headers else [])]

    def endpoint_key(self) -> object:
        return self.endpoint

    def usual_headers(self) -> dict[str, str]:
        """Give the headers that the vendor's SDK sends, apart from the key."""
        lines = self.access.variable(f"{self.settings.provider.upper()}_CUSTOM_HEADERS").split("\n")
        return {
            name.strip().lower(): value.strip()
            for name, _, value in (x.partition(":") for x in lines)
            if value
        }

    def prepare(self) -> None:
        self._client = self._client or self.connect()

    def connect(self) -> Client:
        from promptreg_action.providers.http import HttpClient  # a run from the cache never loads aiohttp

        key, headers = self.access.key, self.usual_headers() | self.access.headers()
        has_own_login = not _AUTHENTICATING.isdisjoint(headers)
        if not key and (self.settings.api_key_env or (self.is_the_vendors_own and not has_own_login)):
            raise self.access.missing_key()
        if key or not has_own_login:  # some servers need no key, and still want the header
            headers.setdefault("authorization", f"Bearer {key or 'none'}")
        return HttpClient(self, self.endpoint + self.path + self.access.filled(self.query), headers)

    def start(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        """Run it on the event loop that all hosted providers share."""
        from promptreg_action.providers.client import in_the_background

        return in_the_background(work)

    async def answer_later(self, request: Request) -> Answer | NoAnswer:
        assert self._client
        body = self.body(request)

        def read(response: Any) -> Answer | NoAnswer:
            reason = self.format.why_unfinished(response)
            return NoAnswer(reason) if reason else self.format.read(response, body)

        return await self._client.retried(partial(self._client.exchange, body), self.format, read)

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        return [self.start(self.answer_later(request)).result() for request in requests]

    def close(self) -> None:
        if client := self._client:
            self._client = None
            self.start(client.close()).result()
