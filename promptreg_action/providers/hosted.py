"""What the providers that speak HTTP have in common. Each subclass is one wire format."""

from __future__ import annotations

from collections.abc import Coroutine, Sequence
from typing import TYPE_CHECKING, Any

from promptreg_action.providers.endpoints import Endpoint
from promptreg_action.records import Answer, NoAnswer, Request

if TYPE_CHECKING:
    from concurrent.futures import Future

    from promptreg_action.providers.client import Client

_AUTHENTICATING = {"authorization", "api-key", "x-api-key"}


class HostedProvider(Endpoint):
    _client: Client | None = None

    def prepare(self) -> None:
        self._client = self._client or self.connect()

    def connect(self) -> Client:
        from promptreg_action.providers.http import HttpClient  # a run from the cache never loads aiohttp

        key, headers = self.access.key, self.usual_headers() | self.access.headers()
        has_own_login = not _AUTHENTICATING.isdisjoint(headers)
        if not key and (
            self.settings.api_key_env or (self.endpoint == self.default_url and not has_own_login)
        ):
            raise self.access.missing_key()
        if key or not has_own_login:  # some servers need no key, and still want the header
            headers.setdefault("authorization", f"Bearer {key or 'none'}")
        return HttpClient(self, self.endpoint + self.path + self.access.filled(self.query), headers)

    def start(self, work: Coroutine[Any, Any, Any]) -> Future[Any]:
        """Runs it on the event loop that all hosted providers share."""
        from promptreg_action.providers.client import in_the_background

        return in_the_background(work)

    async def answer_later(self, request: Request) -> Answer | NoAnswer:
        assert self._client
        return await self._client.answer(self.body(request))

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        return [self.start(self.answer_later(request)).result() for request in requests]

    def close(self) -> None:
        if client := self._client:
            self._client = None
            self.start(client.close()).result()


def usage_in(response: Any, *keys: str) -> dict[str, Any]:
    """No verdict depends on it, so one of an odd shape counts as empty."""
    for key in ("usage", *keys):
        response = response.get(key) if isinstance(response.get(key), dict) else {}
    return dict(response)
