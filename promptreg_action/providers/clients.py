"""An SDK client for each call at once. A shared one looks over all its connections for every request."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

from promptreg_action.records import Refusal


class Clients:
    def __init__(self, sdk: ModuleType, class_name: str, **options: Any) -> None:
        self._sdk, self._class, self._options = sdk, getattr(sdk, class_name), options
        self._trust = _trusted_certificates()
        self._all: list[Any] = []
        self._idle = [self._new()]  # so that a bad setting shows before any call

    def _new(self) -> Any:
        client = self._class(**self._options, http_client=self._sdk.DefaultHttpxClient(verify=self._trust))
        self._all.append(client)
        return client

    @contextmanager
    def borrowed(self) -> Iterator[Any]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new()
        try:
            yield client
        finally:
            self._idle.append(client)

    def close(self) -> None:
        for client in self._all:
            client.close()


@cache
def _trusted_certificates() -> object:
    """Loading them takes forty times as long as the rest of a client."""
    import httpx2

    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        problem = f"the trusted certificates cannot be loaded: {error.strerror}"
        raise Refusal(problem, "Check SSL_CERT_FILE and SSL_CERT_DIR.") from error
