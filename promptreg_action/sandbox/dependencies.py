"""The files that a config's suites read. Remembering them lets most commits through with no loading."""

from __future__ import annotations

from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.scope import Scope
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.engine.store import Store

# Raise it when loading learns to read further files, so that older records are passed over.
_LOADER_REVISION = 4


class Dependencies(NamedTuple):
    """These are the files, patterns and scopes that a suite depends on."""

    paths: frozenset[str]
    patterns: frozenset[str] = frozenset()
    scopes: frozenset[Scope] = frozenset()

    def joined(self, other: Dependencies) -> Dependencies:
        return Dependencies(
            self.paths | other.paths, self.patterns | other.patterns, self.scopes | other.scopes
        )

    def state(self, snapshot: Snapshot) -> str:
        return digest([self._files(snapshot), self._scope_states(snapshot)])

    def are_same_in(self, first: Snapshot, second: Snapshot) -> bool:
        return self._files(first) == self._files(second) and not self._scope_changed(first, second)

    def have_state(self, state: str, change: Change) -> bool:
        """Say whether both sides have this state.

        Comparing a scope's two sides is quicker than hashing it again.
        """
        if self._scope_changed(change.baseline, change.candidate):
            return False
        scopes, sides = self._scope_states(change.candidate), (change.candidate, change.baseline)
        return all(digest([self._files(side), scopes]) == state for side in sides)

    def _files(self, snapshot: Snapshot) -> list[list[str | None]]:
        paths = self.paths.union(*map(snapshot.match, self.patterns))
        return [[path, snapshot.fingerprint(path)] for path in sorted(paths)]

    def _scope_states(self, snapshot: Snapshot) -> list[str]:
        return [scope.state(snapshot) for scope in sorted(self.scopes)]

    def _scope_changed(self, first: Snapshot, second: Snapshot) -> bool:
        return any(scope.changed(first, second) for scope in self.scopes)


def remember(
    store: Store, config_path: str, dependencies: Dependencies, snapshot: Snapshot, suites: list[str]
) -> None:
    whole = dependencies.joined(Dependencies(frozenset([config_path])))
    record = {
        "paths": sorted(whole.paths),
        "patterns": sorted(whole.patterns),
        "scopes": sorted(whole.scopes),
        "state": whole.state(snapshot),
        "suites": suites,
    }
    store.put_memo([_LOADER_REVISION, config_path], record)


def untouched_suites(store: Store, config_path: str, change: Change) -> list[str] | None:
    """List the config's suites, if both sides are known to hold just what the suites read last time."""
    record = store.memo([_LOADER_REVISION, config_path])
    try:
        scopes = frozenset(Scope(*map(tuple, each)) for each in record["scopes"])
        read = Dependencies(frozenset(record["paths"]), frozenset(record["patterns"]), scopes)
        return list(record["suites"]) if read.have_state(record["state"], change) else None
    except (KeyError, TypeError):  # there is none, or it is damaged
        return None
