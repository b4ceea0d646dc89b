"""What the providers that speak HTTP have in common. Each subclass is one wire format."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Coroutine, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from promptreg_action.providers.access import Access
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer, Request

if TYPE_CHECKING:
    from concurrent.futures import Future

    from promptreg_action.providers.client import Client

_AUTHENTICATING = {"authorization", "api-key", "x-api-key"}


class HostedProvider(Provider):
    path: str
    default_url: str
    key_names: tuple[str, ...]
    _client: Client | None = None

    @abstractmethod
    def read(self, response: Any) -> Answer | NoAnswer:
        """May raise LookupError, TypeError or AttributeError on a response of another shape."""

    @abstractmethod
    def assemble(self, events: list[Any]) -> Any:
        """The response that a stream's events add up to. Raises LookupError if the stream broke off."""

    def usual_headers(self) -> dict[str, str]:
        """Those that the vendor's SDK sends, apart from the key."""
        lines = self.access.variable(f"{self.settings.provider.upper()}_CUSTOM_HEADERS").split("\n")
        return {
            name.strip().lower(): value.strip()
            for name, _, value in (x.partition(":") for x in lines)
            if value
        }

    @cached_property
    def access(self) -> Access:
        return Access(self.settings, self.snapshot.repo, self.origin, list(self.key_names))

    @property
    def endpoint(self) -> str:
        """Without its query string."""
        return (self.access.base_url or self.default_url).partition("?")[0].rstrip("/")

    @property
    def query(self) -> str:
        return "".join((self.access.base_url or "").partition("?")[1:])

    def identity(self) -> list[object]:
        # As written, so with a variable's name and not its value. Absent ones leave the released keys alone.
        headers = sorted((name.lower(), value) for name, value in self.settings.headers.items())
        return [*super().identity(), self.endpoint + self.query, *([headers] if headers else [])]

    def model_address(self) -> object:
        return self.endpoint, self.settings.name

    def endpoint_key(self) -> object:
        return self.endpoint

    def secrets(self) -> list[str]:
        return self.access.secrets()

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
