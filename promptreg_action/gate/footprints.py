"""The files that a config's suites read. Remembering them lets most commits through with no loading."""

from __future__ import annotations

from typing import NamedTuple

from promptreg_action.answers.store import Store
from promptreg_action.digest import digest
from promptreg_action.snapshots.change import Change
from promptreg_action.snapshots.snapshot import Snapshot

# Raise it when loading learns to read further files, so that older footprints are passed over.
_LOADER_REVISION = 1


class Footprint(NamedTuple):
    paths: frozenset[str]
    patterns: frozenset[str]

    def joined(self, other: Footprint) -> Footprint:
        return Footprint(self.paths | other.paths, self.patterns | other.patterns)

    def state(self, snapshot: Snapshot) -> str:
        paths = self.paths.union(*map(snapshot.match, self.patterns))
        return digest([[path, snapshot.fingerprint(path)] for path in sorted(paths)])


def remember(
    store: Store, config_path: str, footprint: Footprint, snapshot: Snapshot, suites: list[str]
) -> None:
    whole = footprint.joined(Footprint(frozenset([config_path]), frozenset()))
    record = {
        "paths": sorted(whole.paths),
        "patterns": sorted(whole.patterns),
        "state": whole.state(snapshot),
        "suites": suites,
    }
    store.put_footprint([_LOADER_REVISION, config_path], record)


def untouched_suites(store: Store, config_path: str, change: Change) -> list[str] | None:
    """The config's suites, if both sides are known to hold just what they read last time."""
    record = store.footprint([_LOADER_REVISION, config_path])
    if record is None:
        return None
    footprint = Footprint(frozenset(record["paths"]), frozenset(record["patterns"]))
    same = all(footprint.state(side) == record["state"] for side in (change.candidate, change.baseline))
    return list(record["suites"]) if same else None
