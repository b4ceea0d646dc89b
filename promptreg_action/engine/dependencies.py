"""The files that a config's suites read. Remembering them lets most commits through with no loading."""

from __future__ import annotations

from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.scope import Scope
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.engine.store import Store

# Raise it when loading learns to read further files, so that older records are passed over.
_LOADER_REVISION = 3


class Dependencies(NamedTuple):
    paths: frozenset[str]
    patterns: frozenset[str] = frozenset()
    scopes: frozenset[Scope] = frozenset()

    def joined(self, other: Dependencies) -> Dependencies:
        return Dependencies(
            self.paths | other.paths, self.patterns | other.patterns, self.scopes | other.scopes
        )

    def state(self, snapshot: Snapshot) -> str:
        paths = self.paths.union(*map(snapshot.match, self.patterns))
        files = [[path, snapshot.fingerprint(path)] for path in sorted(paths)]
        return digest([files, [scope.state(snapshot) for scope in sorted(self.scopes)]])

    def are_same_in(self, first: Snapshot, second: Snapshot) -> bool:
        known = self._replace(scopes=frozenset())
        return known.state(first) == known.state(second) and not any(
            s.changed(first, second) for s in self.scopes
        )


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
    """The config's suites, if both sides are known to hold just what they read last time."""
    record = store.memo([_LOADER_REVISION, config_path])
    try:
        scopes = frozenset(Scope(*map(tuple, each)) for each in record["scopes"])
        read = Dependencies(frozenset(record["paths"]), frozenset(record["patterns"]), scopes)
        is_same = read.are_same_in(change.baseline, change.candidate)
        is_same = is_same and read.state(change.candidate) == record["state"]
        return list(record["suites"]) if is_same else None
    except (KeyError, TypeError):  # there is none, or it is damaged
        return None
