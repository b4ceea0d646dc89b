"""A model's HTTP endpoint: its address and its key."""

from functools import cached_property

from promptreg_action.protocols.base import Protocol
from promptreg_action.providers.access import Access
from promptreg_action.providers.base import Answerer


class Endpoint(Answerer):
    """An endpoint is an answerer that is reached over HTTP."""

    protocol: Protocol

    @property
    def key_names(self) -> tuple[str, ...]:
        return self.protocol.key_names

    @cached_property
    def access(self) -> Access:
        return Access(self.settings, self.snapshot.repo, self.origin, list(self.key_names))

    @property
    def endpoint(self) -> str:
        """Give the address, without its query string."""
        written = self.access.base_url or self.protocol.default_url
        return self.protocol.address(written.partition("?")[0].rstrip("/"))

    @property
    def is_the_vendors_own(self) -> bool:
        return self.endpoint == self.protocol.default_url

    @property
    def query(self) -> str:
        return "".join((self.access.base_url or "").partition("?")[1:])

    def model_address(self) -> object:
        return self.endpoint, self.settings.name

    def secrets(self) -> list[str]:
        return self.access.secrets()

    def address_variable(self) -> str | None:
        is_named = self.settings.base_url or self.is_the_vendors_own
        return None if is_named or not self.access.base_url else self.access.url_name
