"""A model's HTTP endpoint: its address, its key, and how its replies are read."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

from promptreg_action.providers.access import Access
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer


class Endpoint(Provider):
    path: str
    default_url: str
    key_names: tuple[str, ...]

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

    def address_variable(self) -> str | None:
        is_named = self.settings.base_url or self.endpoint == self.default_url
        return None if is_named or not self.access.base_url else self.access.url_name
