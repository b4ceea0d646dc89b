"""Finds answers that were already had, in this run or an earlier one."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.engine.responder import Responder
from promptreg_action.engine.store import FileSet, Store, StoredAnswer
from promptreg_action.records import Answer

_FIELDS = {field.name for field in fields(Answer)} - {"created"}  # which has a column of its own
# The first release stored a request that was too long as a refusal, with the server's message as its text.
_WAS_TOO_LONG = re.compile(
    r"(?i)context.(length|size|window)|is too long|string too long|input token count|too large|HTTP 413"
    r"|exceeds the maximum size|tokens; the model takes"
)


class Entry(NamedTuple):
    """An answer with all that is needed to find it again."""

    responder: str
    key: str
    stored: StoredAnswer
    files: FileSet


class Cache:
    """Which files provider code reads is known only once it has answered, so they cannot be in the key
    that is looked up. Each answer names them instead, and serves any side that has the same ones."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.used: dict[str, Entry] = {}
        self._this_run: defaultdict[str, list[StoredAnswer]] = defaultdict(list)
        self._earlier: dict[str, list[StoredAnswer]] = {}
        self._file_sets: dict[str, dict[str, FileSet]] = {}
        self._named: dict[tuple[Responder, frozenset[str]], str] = {}

    def _file_sets_of(self, responder: str) -> dict[str, FileSet]:
        if responder not in self._file_sets:
            self._file_sets[responder] = self.store.file_sets(responder)
        return self._file_sets[responder]

    def find(self, responder: Responder, key: str, since: float = 0) -> tuple[str, Answer] | None:
        """The newest answer, after a name that tells it from every other."""
        known = self._file_sets_of(responder.name)
        self._earlier[key] = self._earlier.get(key) or self.store.answers(key)
        for stored in [*reversed(self._this_run.get(key, [])), *self._earlier[key]]:
            holds = stored.file_set in known and responder.has(stored.file_set, known[stored.file_set])
            if holds and stored.created >= since:
                record = {name: value for name, value in stored.record.items() if name in _FIELDS}
                if record["finish"] == "refused" and _WAS_TOO_LONG.search(record["text"]):
                    record["finish"] = "too_long"
                self.used[key + stored.file_set] = Entry(responder.name, key, stored, known[stored.file_set])
                return key + stored.file_set, Answer(**record, created=stored.created)
        return None

    def add(self, responder: Responder, key: str, answer: Answer, *, was_frozen: bool = False) -> str:
        paths = responder.provider.files_read()
        if was_frozen:  # a replayed tool opens none of its files, but its response came from them
            paths |= self.files_known_to_be_read(responder)
        if (responder, paths) not in self._named:
            files = responder.fingerprints(sorted(paths))
            name = self._named[responder, paths] = digest(files)
            self._file_sets_of(responder.name)[name] = files
            self.store.put_file_set(responder.name, name, files)
        file_set = self._named[responder, paths]
        stored = StoredAnswer(file_set, {name: getattr(answer, name) for name in _FIELDS}, answer.created)
        self._this_run[key].append(stored)
        self.store.put_answer(key, stored)
        self.used[key + file_set] = Entry(
            responder.name, key, stored, self._file_sets_of(responder.name)[file_set]
        )
        return key + file_set

    def take_in(self, entries: Iterable[Entry], *, keep: bool = False) -> None:
        """For this run only, unless they are to be kept."""
        if keep:
            self.store.expect_writes()
        for responder, key, stored, files in sorted(entries, key=lambda entry: entry.stored.created):
            self._file_sets_of(responder)[stored.file_set] = files
            self._this_run[key].append(stored)
            if keep:
                self.store.put_file_set(responder, stored.file_set, files)
                self.store.put_answer(key, stored)
        self.store.save()

    def trace(self, run_id: str) -> dict[str, Any] | None:
        records = (stored.record for answers in self._this_run.values() for stored in answers)
        record = next(
            (r for r in records if r["trace"]["run_id"] == run_id), None
        ) or self.store.record_of_run(run_id)
        return dict(record["trace"]) if record else None

    def files_known_to_be_read(self, responder: Responder) -> set[str]:
        """By any revision of this provider's code."""
        return {path for files in self._file_sets_of(responder.name).values() for path in files}

    def has_seen_code_of(self, responder: Responder) -> bool:
        return any(responder.has(name, files) for name, files in self._file_sets_of(responder.name).items())
