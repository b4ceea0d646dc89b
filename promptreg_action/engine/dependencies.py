"""The files that a config's suites read. Remembering them lets most commits through with no loading."""

from __future__ import annotations

from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.engine.store import Store

# Raise it when loading learns to read further files, so that older records are passed over.
_LOADER_REVISION = 1


class Dependencies(NamedTuple):
    paths: frozenset[str]
    patterns: frozenset[str]

    def joined(self, other: Dependencies) -> Dependencies:
        return Dependencies(self.paths | other.paths, self.patterns | other.patterns)

    def state(self, snapshot: Snapshot) -> str:
        paths = self.paths.union(*map(snapshot.match, self.patterns))
        return digest([[path, snapshot.fingerprint(path)] for path in sorted(paths)])


def remember(
    store: Store, config_path: str, dependencies: Dependencies, snapshot: Snapshot, suites: list[str]
) -> None:
    whole = dependencies.joined(Dependencies(frozenset([config_path]), frozenset()))
    record = {
        "paths": sorted(whole.paths),
        "patterns": sorted(whole.patterns),
        "state": whole.state(snapshot),
        "suites": suites,
    }
    store.put_dependencies([_LOADER_REVISION, config_path], record)


def untouched_suites(store: Store, config_path: str, change: Change) -> list[str] | None:
    """The config's suites, if both sides are known to hold just what they read last time."""
    record = store.dependencies([_LOADER_REVISION, config_path])
    if record is None:
        return None
    dependencies = Dependencies(frozenset(record["paths"]), frozenset(record["patterns"]))
    same = all(dependencies.state(side) == record["state"] for side in (change.candidate, change.baseline))
    return list(record["suites"]) if same else None
