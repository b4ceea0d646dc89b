"""A request that an application sent to the proxy."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from urllib.parse import quote, unquote

from promptreg_action.digest import digest
from promptreg_action.protocols.base import Format, Protocol
from promptreg_action.protocols.headers import ALWAYS_KEYED, shaping
from promptreg_action.protocols.registry import describes_the_server, format_of
from promptreg_action.records import Request


@dataclass(frozen=True)
class Incoming:
    """This is a request as the proxy received it."""

    protocol: Protocol
    method: str
    path: str  # after the upstream's address
    query: str
    headers: dict[str, str]
    content: bytes
    body: dict[str, Any]  # empty unless it is a JSON object; what differs in every run is masked in it
    address: str | None = None  # where the client sent it, if a start-up hook rerouted it
    masked: Callable[[str], str] = str

    @cached_property
    def format(self) -> Format:
        return format_of(self.path, self.body if self.method == "POST" else {})

    @property
    def asks_a_model(self) -> bool:
        return self.format.asks_a_model(self.body)

    @property
    def is_stateless(self) -> bool:
        return self.format.is_stateless(self.body)

    @property
    def is_streamed(self) -> bool:
        return self.format.is_streamed(self.path, self.body)

    @property
    def describes_the_server(self) -> bool:
        return describes_the_server(self.method, self.path)

    @property
    def is_a_probe(self) -> bool:
        """Say whether the application may only be finding out if a server, such as Ollama, is there."""
        return self.describes_the_server and not self.protocol.is_always_routed

    @property
    def model(self) -> str:
        return unquote(self.format.model_in(self.path) or "") or str(self.body.get("model") or self.path)

    def with_model(self, name: str) -> "Incoming":
        """Ask another model. A request for embeddings or the like keeps its own."""
        if not self.asks_a_model:
            return self
        if own := self.format.model_in(self.path):
            return replace(self, path=quote(name, safe="@").join(self.path.rsplit(own, 1)))
        # Azure names a deployment in the path, and ignores the body's model.
        path = re.sub("(?<=/deployments/)[^/]+", lambda _: quote(name, safe=""), self.path)
        content = json.dumps(json.loads(self.content) | {"model": name}).encode()
        return replace(self, path=path, content=content, body=self.body | {"model": name})

    @cached_property
    def _keyed_headers(self) -> dict[str, str]:
        return {name: self.masked(value) for name, value in shaping(self.headers).items()}

    @cached_property
    def released_fingerprint(self) -> str:
        """Give the fingerprint that the second release gave it, which left most headers out."""
        parameters = self.masked(self.query).split("&")
        query = "&".join(
            each for each in parameters if each.partition("=")[0] not in self.protocol.key_parameters
        )
        headers = [*map(self.headers.get, ALWAYS_KEYED)]
        return digest([self.path, query, headers, self.format.without_labels(self.body)])

    @cached_property
    def fingerprint(self) -> str:
        return (
            digest([self.released_fingerprint, self._keyed_headers])
            if self._keyed_headers
            else self.released_fingerprint
        )

    @cached_property
    def described(self) -> dict[str, Any]:
        """Describe the request for people to read. A header may hold a secret, so only its hash is shown."""
        found = self.format.described(self.body)
        found["settings"] |= {"model": self.model} if self.format.model_in(self.path) else {}
        found["settings"] |= {f"header {k}": f"#{digest(v)[:8]}" for k, v in self._keyed_headers.items()}
        return found

    def as_request(self, fingerprint: str, occurrence: int) -> Request:
        name = {"role": "request", "content": f"{self.path} {fingerprint} {occurrence}"}
        return Request(
            [name, *({key: each[key] for key in ("role", "content")} for each in self.described["messages"])],
            {},
        )
