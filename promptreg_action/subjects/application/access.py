"""Finds the server and the key that an application would use if promptreg did not stand in between."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from functools import cached_property

from promptreg_action.change.paths import folders_above
from promptreg_action.change.repository import Repository
from promptreg_action.providers.access import Access
from promptreg_action.providers.dotenv_files import is_ignored, read_dotenv, variables_in
from promptreg_action.providers.endpoints import Endpoint

# In the order of Next.js and Vite for a dev server: each overrides those before it.
_DOTENV_NAMES = (".env", ".env.development", ".env.local", ".env.development.local")


class Variables:
    """This looks a variable up where the user may have set it for the application."""

    def __init__(self, repo: Repository, folders: Sequence[str], own: Mapping[str, str]) -> None:
        """`folders` are those of the application, and `own` is the suite's `env`."""
        above = dict.fromkeys(each for folder in folders for each in folders_above(folder))
        self._own = own
        self.files = [  # the nearest folder's first
            [path for name in _DOTENV_NAMES if (repo.root / (path := posixpath.join(folder, name))).is_file()]
            for folder in sorted(above, key=len, reverse=True)
        ]
        self.sources: list[Mapping[str, str]] = [
            {name: value.strip() for name, value in os.environ.items() if value.strip()},
            *({k: v for path in paths for k, v in variables_in(repo, path).items()} for paths in self.files),
        ]

    def __call__(self, name: str) -> str:
        return next((source[name] for source in (self._own, *self.sources) if name in source), "")

    def names(self) -> set[str]:
        return {name for source in (self._own, *self.sources) for name in source if self(name)}


class ApplicationAccess(Access):
    """This finds a vendor's address and key as the application itself would."""

    def __init__(self, endpoint: Endpoint, url_names: Sequence[str], user: Variables) -> None:
        """Of `url_names`, the first that is set counts."""
        super().__init__(endpoint.settings, endpoint.snapshot.repo, endpoint.origin, list(endpoint.key_names))
        self._url_names, self._user = url_names, user

    @cached_property
    def _sources(self) -> list[Mapping[str, str]]:
        return [
            {**each, **({self.url_name: url} if (url := self._url_in(each)) else {})}
            for each in self._user.sources
        ]

    def _url_in(self, variables: Mapping[str, str]) -> str | None:
        # LiteLLM takes the address with its route, too.
        urls = (variables[name].removesuffix("/v1/messages") for name in self._url_names if name in variables)
        return next(urls, None)

    @cached_property
    def base_url(self) -> str | None:
        """A file that names a server and has no other key is meant for the key in use."""
        key = self._key_source.get(self.key_name)
        fitting = (each for each in self._sources if each.get(self.key_name, key) == key)
        return super().base_url or next(
            (each[self.url_name] for each in fitting if self.url_name in each), None
        )

    def name_of_the_address(self) -> str:
        """Name the variable that the user set. Its value is filed under the vendor's usual one too."""
        return next(
            (
                name
                for name in self._url_names
                if name != self.url_name and self.variable(name) == self.base_url
            ),
            self.url_name,
        )

    def unread_address(self) -> tuple[str, str] | None:
        """Find a server that is named by a `.env` file which git does not ignore. Returns both."""
        for path in (path for paths in self._user.files for path in paths):
            if not is_ignored(self._repo, path) and (
                url := self._url_in(read_dotenv(self._repo.root / path))
            ):
                return path, url.rstrip("/")
        return None
