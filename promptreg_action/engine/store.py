"""The cache file. It is only ever a saving: if it cannot be used, the run goes on without it."""

import contextlib
import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from promptreg_action.change.repository import Repository
from promptreg_action.digest import digest
from promptreg_action.engine.payloads import REFERENCE, pack, unpacker
from promptreg_action.phrase import Phrase

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
-- The files that provider code had read when it answered, with their fingerprints.
CREATE TABLE IF NOT EXISTS file_sets (
    responder TEXT NOT NULL, id TEXT NOT NULL, files TEXT NOT NULL, PRIMARY KEY (responder, id));
CREATE TABLE IF NOT EXISTS answers (
    key TEXT NOT NULL, file_set TEXT NOT NULL, record TEXT NOT NULL, created REAL NOT NULL,
    PRIMARY KEY (key, file_set));
CREATE TABLE IF NOT EXISTS payloads (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS footprints (scope TEXT PRIMARY KEY, footprint TEXT NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ROWS_PER_STATEMENT = 200  # an old SQLite takes 999 values
FileSet = Mapping[str, str | None]


def cache_path(repo: Repository) -> Path:
    return Path(os.environ.get("PROMPTREG_CACHE_DIR") or repo.common_folder / "promptreg") / "cache.sqlite"


class Store:
    """The store reads and writes the cache's SQLite file."""

    def __init__(self, path: Path | None) -> None:
        self.warning: Phrase | None = None
        self._path = path
        self._unsaved_answers: list[tuple[object, ...]] = []
        self._unsaved_payloads: dict[str, Any] = {}
        self._unpacker = unpacker(lru_cache(maxsize=64)(self._payload))
        self._connection: sqlite3.Connection | None = None
        if path is None:
            return
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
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
        """Make each answer cheap to store, and lets other runs read meanwhile."""
        with contextlib.suppress(sqlite3.Error):  # another run is switching it, or the disk cannot
            if self._connection:
                self._connection.execute("PRAGMA journal_mode = WAL")

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Lock the file once for all the look-ups within."""
        self._execute("BEGIN")
        try:
            yield
        finally:
            if self._connection and self._connection.in_transaction:
                self._execute("COMMIT")

    def answers(self, key: str) -> list[tuple[str, Any, float]]:
        """List the file set, the record and the time of each answer under the key, the newest first."""
        select = "SELECT file_set, record, created FROM answers WHERE key = ? ORDER BY created DESC"
        rows = self._execute(select, key)
        return [(files, self._without_messages(record), time) for files, record, time in rows]

    def _without_messages(self, text: str) -> Any:
        """Read a record without its messages.

        Whoever has the key can render them, which saves fetching them.
        """
        try:
            prompt = (record := json.loads(text))["trace"]["prompt"]
            references, prompt["assembled"] = str(prompt["assembled"]).count(REFERENCE), []
        except (ValueError, TypeError, KeyError):
            return None
        return record if text.count(REFERENCE) == references else self._unpacked(json.dumps(record))

    def _parsed(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, TypeError) as error:
            self._warn(error)

    def _unpacked(self, record: str) -> Any:
        try:
            return self._unpacker.decode(record)
        except (ValueError, TypeError, IndexError):  # another run may have pruned its payload
            return None

    def _payload(self, name: str) -> Any:
        return json.loads(self._execute("SELECT value FROM payloads WHERE name = ?", name)[0][0])

    def put_answer(self, key: str, file_set: str, record: Callable[[], Any], created: float) -> None:
        """Queue an answer. It is in the file after the next `save`."""
        if self._connection:
            text = json.dumps(pack(record(), self._unsaved_payloads.__setitem__))
            self._unsaved_answers.append((key, file_set, text, created))
            if len(self._unsaved_answers) == _ROWS_PER_STATEMENT:
                self.save()

    def save(self) -> None:
        """Write what is queued, in few statements: after each, this thread waits behind all that make calls.

        Payloads go in last, and every time: another run may have pruned those that no answer used.
        """
        payloads = [(name, json.dumps(value)) for name, value in self._unsaved_payloads.items()]
        for into, rows in (
            ("REPLACE INTO answers", self._unsaved_answers),
            ("REPLACE INTO payloads", payloads),
        ):
            for start in range(0, len(rows), _ROWS_PER_STATEMENT):
                part = rows[start : start + _ROWS_PER_STATEMENT]
                places = ", ".join([f"({', '.join('?' * len(part[0]))})"] * len(part))
                self._execute(f"{into} VALUES {places}", *chain(*part))
        self._unsaved_answers, self._unsaved_payloads = [], {}

    def record_of_run(self, run_id: str) -> Any:
        rows = self._execute(
            "SELECT record FROM answers WHERE instr(record, ?) LIMIT 1", f'"run_id": "{run_id}"'
        )
        return self._unpacked(rows[0][0]) if rows else None

    def contents(self) -> tuple[int, int, float | None]:
        """Give the number of answers, the bytes in use, and when the oldest was made."""
        pages = "pragma_page_size, pragma_page_count, pragma_freelist_count"
        size = f"SELECT page_size * (page_count - freelist_count) FROM {pages}"
        rows = self._execute(f"SELECT count(*), ({size}), min(created) FROM answers")
        return rows[0] if rows else (0, 0, None)

    def prune(self, max_age_days: float, max_mb: float, keep_from: float = math.inf) -> int:
        """Remove what is too old, and then the oldest until the rest fit. Returns the number removed."""
        before, _, oldest = self.contents()
        if oldest is not None and oldest < (limit := min(time.time() - max_age_days * 86400, keep_from)):
            self._remove("created < ?", limit)
        while (left := self.contents())[1] > max_mb * 1e6 and (left[2] or math.inf) < keep_from:
            oldest_rows = "SELECT rowid FROM answers WHERE created < ? ORDER BY created LIMIT ?"
            self._remove(f"rowid IN ({oldest_rows})", keep_from, left[0] // 5 + 1)
            if self.warning:
                break
        if left[0] < before:
            self._execute("VACUUM")
        return before - left[0]

    def _remove(self, condition: str, *values: object) -> None:
        self._execute(f"DELETE FROM answers WHERE {condition}", *values)
        self._execute(
            "DELETE FROM payloads WHERE name NOT IN "
            "(SELECT part.atom FROM answers, json_tree(record) AS part "
            "WHERE part.key = ? AND part.atom IS NOT NULL)",
            REFERENCE,
        )

    def file_sets(self, responder: str) -> dict[str, FileSet]:
        rows = self._execute("SELECT id, files FROM file_sets WHERE responder = ?", responder)
        return {name: files for name, text in rows if isinstance(files := self._parsed(text), dict)}

    def put_file_set(self, responder: str, name: str, files: FileSet) -> None:
        self._execute("REPLACE INTO file_sets VALUES (?, ?, ?)", responder, name, json.dumps(files))

    def memo(self, subject: object) -> Any:
        """Give what an earlier run noted, such as the files that a config's suites read."""
        rows = self._execute("SELECT footprint FROM footprints WHERE scope = ?", digest(subject))
        return self._parsed(rows[0][0]) if rows else None

    def put_memo(self, subject: object, value: object) -> None:
        self._execute("REPLACE INTO footprints VALUES (?, ?)", digest(subject), json.dumps(value))

    def close(self) -> None:
        if self._connection:
            self.save()
            self._connection.close()
            self._connection = None
