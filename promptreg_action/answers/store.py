"""The cache file. It is only ever a saving: if it cannot be used, the run goes on without it."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.phrase import Phrase
from promptreg_action.snapshots.repository import Repository

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
-- The files that provider code had read when it answered, with their fingerprints.
CREATE TABLE IF NOT EXISTS file_sets (
    responder TEXT NOT NULL, id TEXT NOT NULL, files TEXT NOT NULL, PRIMARY KEY (responder, id));
CREATE TABLE IF NOT EXISTS answers (
    key TEXT NOT NULL, file_set TEXT NOT NULL, record TEXT NOT NULL, created REAL NOT NULL,
    PRIMARY KEY (key, file_set));
CREATE TABLE IF NOT EXISTS footprints (scope TEXT PRIMARY KEY, footprint TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
FileSet = Mapping[str, str | None]


class StoredAnswer(NamedTuple):
    file_set: str
    record: dict[str, Any]
    created: float


def cache_path(repo: Repository) -> Path:
    return Path(os.environ.get("PROMPTREG_CACHE_DIR") or repo.common_folder / "promptreg") / "cache.sqlite"


class Store:
    def __init__(self, path: Path | None) -> None:
        self.warning: Phrase | None = None
        self._path = path
        self._connection: sqlite3.Connection | None = None
        if path is None:
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(path, timeout=30, isolation_level=None)
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                connection.close()
                raise sqlite3.DatabaseError(f"a newer promptreg wrote it, in format {version}")
            if version < FORMAT_VERSION:
                connection.executescript(_SCHEMA)
            self._connection = connection
        except (OSError, sqlite3.Error) as error:
            self._warn(error)
        self._execute("PRAGMA synchronous = NORMAL")

    def _warn(self, error: Exception) -> None:
        self.warning = Phrase(
            "The cache {} cannot be used ({}). Delete it, or set PROMPTREG_CACHE_DIR.",
            str(self._path),
            str(error),
        )

    def _execute(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._connection.execute(statement, values).fetchall() if self._connection else []
        except sqlite3.Error as error:
            self._warn(error)
            return []

    def expect_writes(self) -> None:
        """Makes each answer cheap to store, and lets other runs read meanwhile."""
        with contextlib.suppress(sqlite3.Error):  # another run is switching it, or the disk cannot
            if self._connection:
                self._connection.execute("PRAGMA journal_mode = WAL")

    def answers(self, key: str) -> list[StoredAnswer]:
        rows = self._execute(
            "SELECT file_set, record, created FROM answers WHERE key = ? ORDER BY created DESC", key
        )
        return [StoredAnswer(file_set, json.loads(record), created) for file_set, record, created in rows]

    def put_answer(self, key: str, answer: StoredAnswer) -> None:
        values = key, answer.file_set, json.dumps(answer.record), answer.created
        self._execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?, ?)", *values)

    def file_sets(self, responder: str) -> dict[str, FileSet]:
        rows = self._execute("SELECT id, files FROM file_sets WHERE responder = ?", responder)
        return {name: json.loads(files) for name, files in rows}

    def put_file_set(self, responder: str, name: str, files: FileSet) -> None:
        self._execute("INSERT OR IGNORE INTO file_sets VALUES (?, ?, ?)", responder, name, json.dumps(files))

    def footprint(self, scope: object) -> Any:
        rows = self._execute("SELECT footprint FROM footprints WHERE scope = ?", digest(scope))
        return json.loads(rows[0][0]) if rows else None

    def put_footprint(self, scope: object, footprint: object) -> None:
        self._execute("INSERT OR REPLACE INTO footprints VALUES (?, ?)", digest(scope), json.dumps(footprint))

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
