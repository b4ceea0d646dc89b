"""Where a hosted model's requests go, and with which key and headers."""

import os
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import quote

from promptreg_action.change.repository import Repository
from promptreg_action.providers.dotenv_files import dotenv_files, dotenv_paths, is_ignored
from promptreg_action.records import MissingKey, Refusal
from promptreg_action.suite.config import Origin
from promptreg_action.suite.model_settings import VARIABLE, ModelSettings


class Access:
    """This looks up a model's address, key and headers. The real environment wins over a `.env` file."""

    def __init__(
        self, settings: ModelSettings, repo: Repository, origin: Origin, key_names: list[str]
    ) -> None:
        self._settings, self._repo, self._origin = settings, repo, origin
        self.url_name = f"{settings.provider.upper()}_BASE_URL"
        self.key_names = [settings.api_key_env] if settings.api_key_env else key_names

    @cached_property
    def _sources(self) -> list[Mapping[str, str]]:
        real = {name: value.strip() for name, value in os.environ.items() if value.strip()}
        return [real, *dotenv_files(self._repo, self._origin.folder)]

    def variable(self, name: str) -> str:
        return next((source[name] for source in self._sources if name in source), "")

    @cached_property
    def _key_source(self) -> Mapping[str, str]:
        """A key in a file that names its own server is not sent to another, unless the config asks for it."""
        real, *files = self._sources
        url = None if self._settings.api_key_env else self._settings.base_url
        usable = (f for f in files if not url or f.get(self.url_name, url).rstrip("/") == url.rstrip("/"))
        return next((source for source in (real, *usable) if source.keys() & self.key_names), {})

    @cached_property
    def key_name(self) -> str:
        return next(
            (name for name in self.key_names if name in self._key_source), "".join(self.key_names[:1])
        )

    @property
    def key(self) -> str:
        return self._for_a_header(self.key_name, self._key_source.get(self.key_name, ""), "api_key_env")

    @cached_property
    def base_url(self) -> str | None:
        """A file's address is not used with a key from elsewhere."""
        sources = [self._key_source, self._sources[0]] if self._key_source else self._sources
        return self._settings.base_url or next(
            (s[self.url_name] for s in sources if self.url_name in s), None
        )

    def secrets(self) -> list[str]:
        written = [self._settings.base_url or "", *self._settings.headers.values()]
        values = [self.variable(name) for text in written for name in VARIABLE.findall(text)]
        return [
            self._key_source.get(self.key_name, ""),
            *values,
            *(quote(value, safe="") for value in values),
        ]

    def headers(self) -> dict[str, str]:
        """Give the config's own headers, with their variables filled in."""
        return {
            name.lower(): VARIABLE.sub(lambda match: self._required(match[1], "headers"), value)
            for name, value in self._settings.headers.items()
        }

    def filled(self, query: str) -> str:
        return VARIABLE.sub(lambda match: quote(self._required(match[1], "base_url"), safe=""), query)

    def _required(self, name: str, key: str) -> str:
        if not (value := self.variable(name)):
            problem = f"`{key}` uses the environment variable {name}, which is not set"
            raise MissingKey(problem, self._how_to_set(name), self._origin.model_place(key))
        return self._for_a_header(name, value, key)

    def _for_a_header(self, name: str, value: str, key: str) -> str:
        if not (value.isascii() and value.isprintable()):
            raise Refusal(
                f"{name} holds characters that no key has", "Set it again.", self._origin.model_place(key)
            )
        return value

    def missing_key(self) -> MissingKey:
        remedy = self._how_to_set(self.key_name)
        if self._settings.base_url and self._settings.api_key_env:
            remedy += " If your server needs no key, remove `api_key_env`."
        elif self.variable(self.key_name):
            remedy = (
                f"The one in .env goes with that file's {self.url_name}. To use it here, set `api_key_env`."
            )
        problem = f"no API key: the environment variable {self.key_name} is not set"
        return MissingKey(problem, remedy, self._origin.model_place("api_key_env"))

    def _how_to_set(self, name: str) -> str:
        unread = (p for p in dotenv_paths(self._repo, self._origin.folder) if not is_ignored(self._repo, p))
        why = "".join(f" {path} was not read, because git does not ignore it." for path in unread)
        return f"Export {name} where promptreg runs, or put it in a .env file that git ignores.{why}"
