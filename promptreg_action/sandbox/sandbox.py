"""Where one side's code runs: it prepares what the side needs, and makes copies of it.

It keeps the sides and their instances apart. It is no protection against code that means harm.
"""

import threading
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from promptreg_action.api_keys import keys_in
from promptreg_action.change.ignored import ignored_paths, is_dotenv
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.providers.dotenv_files import known_secrets
from promptreg_action.sandbox.copies import Blueprint, Copy, together
from promptreg_action.sandbox.environment import checkouts_of, user_environment, user_python
from promptreg_action.sandbox.extras import Extras, extras_in, is_under
from promptreg_action.sandbox.installation import Installation
from promptreg_action.sandbox.reads import looks_built
from promptreg_action.sandbox.trees import trees_of

_NOTHING = Extras([], [])


class Sandbox:
    """A sandbox owns one side's installation and copies."""

    def __init__(self, snapshot: Snapshot, folders: Sequence[str]) -> None:
        """`folders` are the config's, in which commands run, and then those of the code."""
        self._snapshot, self._folders = snapshot, folders
        self._installation: Installation | None = None
        self._copies: list[Copy] = []
        self._lock, self._is_closed = threading.Lock(), False
        self.ignored = self.made = _NOTHING
        self.too_large, self._unversioned = list[str](), set[str]()
        self._seen: frozenset[str] = frozenset()
        self._files_read: frozenset[str] = frozenset()

    def prepare(
        self,
        setup: str | None,
        variables: Mapping[str, str],
        secrets: Sequence[str],
        withheld: Collection[str] = (),
    ) -> None:
        """Run `setup`, and raise UserError if it fails. The copies will lack the `withheld` ignored paths."""
        snapshot, environment = self._snapshot, user_environment()
        keys = sorted({*known_secrets(snapshot.repo), *keys_in(variables), *secrets}, key=len, reverse=True)
        trees_of(snapshot.repo)  # here, since copies are made on several threads
        checkouts, made, template = checkouts_of(snapshot.repo), _NOTHING, None
        environment |= variables
        if setup:
            self._installation = installation = Installation(
                setup, snapshot, self._folders[0], checkouts, keys
            )
            made, template = installation.run(), installation.root
            environment |= installation.activation(environment)
        self.made, self.ignored = (
            made,
            self.in_the_checkout(setup).without(lambda path: is_under(path, withheld)),
        )
        self.too_large = [*self.ignored.too_large, *made.too_large]
        self._unversioned = {each.path for each in (*self.ignored.entries, *made.entries)}
        self._blueprint = Blueprint(
            snapshot, self._folders, environment, keys, checkouts, self.ignored, template, made
        )

    def in_the_checkout(self, setup: str | None) -> Extras:
        """List the ignored files that the copies can take from the checkout."""
        paths = tuple(filter(is_dotenv if setup else bool, ignored_paths(self._snapshot)))
        return _ignored_files(self._snapshot.repo, paths)

    def python(self) -> str:
        return user_python(dict(self._blueprint.environment), self._snapshot.repo, self._folders)

    def new_copy(self) -> Copy:
        with self._lock:
            if self._is_closed:
                raise OSError("the run was stopped")
            self._copies.append(copy := Copy(self._blueprint))
        copy.fill()
        return copy

    def files_read(self) -> frozenset[str]:
        """List the paths that the code has opened or looked for, apart from data that git ignores."""
        for copy in list(self._copies):
            if not (paths := copy.log.paths()) <= self._seen:
                self._files_read |= set(filter(self._may_have_versions, paths - self._seen))
                self._seen |= paths
        return self._files_read

    def _may_have_versions(self, path: str) -> bool:
        return path not in self._unversioned or path in self._snapshot.entries or looks_built(path)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        together([copy.close for copy in self._copies])
        if self._installation:
            self._installation.close()


@lru_cache(maxsize=4)
def _ignored_files(repo: Repository, paths: tuple[str, ...]) -> Extras:
    return extras_in(repo.root, paths)
