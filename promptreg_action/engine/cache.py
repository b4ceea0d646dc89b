"""Finds the result of a job that was already run, in this run or an earlier one."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from promptreg_action.change.scope import COMPLETE, INCOMPLETE
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.store import FileSet, Store
from promptreg_action.engine.traces.format import Trace, shape_problem, shape_test, steps_in, turns_in
from promptreg_action.records import Answer

_STORED_FIELDS = {
    "text": str,
    "finish": str,
    "tool_calls": list,
    "outcomes": dict,
    "seconds": int | float | None,
    **dict.fromkeys(("input_tokens", "output_tokens", "model_version"), object),
}
_has_stored_fields, _is_texts = shape_test(_STORED_FIELDS), shape_test([str])
_OPTIONAL_FIELDS = ("cached_tokens", "cache_write_tokens")
# The first release stored a request that was too long as a refusal, with the server's message as its text.
_WAS_TOO_LONG = re.compile(
    r"(?i)context.(length|size|window)|is too long|string too long|input token count|too large|HTTP 413"
    r"|exceeds the maximum size|tokens; the model takes"
)


class CacheEntry(NamedTuple):
    """An entry is an answer with all that is needed to find it again."""

    responder: str
    key: str
    file_set: str  # the name of `files`
    files: FileSet
    answer: Answer

    @property
    def name(self) -> str:
        return self.key + self.file_set

    def record(self) -> dict[str, Any]:
        names = [*_STORED_FIELDS, *(name for name in _OPTIONAL_FIELDS if getattr(self.answer, name))]
        return {**{name: getattr(self.answer, name) for name in names}, "trace": self.answer.trace()}


def stored_answer(record: Any, created: float, messages: Callable[[], Any] | None = None) -> Answer:
    """Read an answer from its record. Raises ValueError if the record is damaged."""
    if not (_has_stored_fields(record) and all(map(_is_outcome, record["outcomes"].values()))):
        raise ValueError("a field of the answer is missing or has the wrong type")
    if problem := shape_problem(record.get("trace")):
        raise ValueError(f"in its trace, {problem}")
    fields = {name: record.get(name) for name in (*_STORED_FIELDS, *_OPTIONAL_FIELDS)}
    if fields["finish"] == "refused" and _WAS_TOO_LONG.search(fields["text"]):
        fields["finish"] = "too_long"
    return Answer(**fields, created=float(created), **trace_fields(record["trace"], messages))


def _is_outcome(value: Any) -> bool:
    match value:
        case ["pass" | "fail" | "error", list() as failed, str() | None]:
            return all(_is_texts(check) and len(check) == 2 for check in failed)
    return False


def trace_fields(trace: Trace, messages: Callable[[], Any] | None) -> dict[str, Any]:
    """Give the fields of an answer that come from its trace.

    With `messages`, the trace's copy of them is dropped: a large prompt would fill the memory.
    """
    rest = _with_messages(trace, None) if messages else trace
    whole = (lambda: _with_messages(rest, messages())) if messages else lambda: rest
    return {"run_id": trace["run_id"], "steps": steps_in(trace), "turns": turns_in(trace), "trace": whole}


def _with_messages(trace: Trace, messages: Any) -> Trace:
    return {**trace, "prompt": {**trace["prompt"], "assembled": messages}}


class Cache:
    """The cache finds a job's answer by its key, and by the files that the code had read.

    Those files are known only once the code has answered, so they cannot be in the key. Each answer names
    them instead, and serves any revision that has the same ones.
    """

    def __init__(self, store: Store, files: FileRecord) -> None:
        self.store, self._files = store, files
        self._used: dict[str, CacheEntry] = {}
        self._this_run: defaultdict[str, list[CacheEntry]] = defaultdict(list)
        self._earlier: dict[str, list[CacheEntry]] = {}
        self._redacted: list[CacheEntry] = []
        self._opened = time.time()

    def _stored(self, job: Job) -> Iterable[CacheEntry]:
        known = self._files.sets_of(job.responder.name)
        for file_set, record, created in self.store.answers(job.key):
            with suppress(ValueError, TypeError, KeyError):  # a damaged row is requested again, and replaced
                answer = stored_answer(record, created, job.redacted_messages)
                if _is_lasting(answer):
                    yield CacheEntry(job.responder.name, job.key, file_set, known[file_set], answer)

    def find(self, job: Job, oldest: float = 0, *, from_this_run: bool = False) -> CacheEntry | None:
        """Find the newest usable answer to the job."""
        if not (from_this_run or self._earlier.get(job.key)):
            self._earlier[job.key] = list(self._stored(job))
        for entry in [
            *reversed(self._this_run.get(job.key, [])),
            *([] if from_this_run else self._earlier[job.key]),
        ]:
            if job.needs_every_file and entry.files.keys().isdisjoint((COMPLETE, INCOMPLETE)):
                continue  # the first release did not say
            if entry.answer.created >= oldest and job.responder.has(
                entry.file_set, entry.files, strictly=job.needs_every_file
            ):
                if _is_recorded(job):
                    self._used[entry.name] = entry
                return entry
        return None

    def replaced(self, job: Job) -> Answer | None:
        """Find the answer from an earlier run that this run did not use."""
        earlier = (each for each in self._earlier.get(job.key, ()) if each.answer.created < self._opened)
        return next(
            (e.answer for e in earlier if job.responder.has(e.file_set, e.files, strictly=False)), None
        )

    def add(self, job: Job, answer: Answer, *, was_frozen: bool = False) -> CacheEntry:
        if job.sample == 0 and job.key not in self._earlier and answer.created >= self._opened:
            self._earlier[job.key] = list(self._stored(job))  # before it is overwritten
        responder, paths = job.responder, job.answerer.files_read()
        if was_frozen:  # a replayed tool opens none of its files, but its response came from them
            paths |= self._files.read_by_any_revision(responder)
        entry = CacheEntry(responder.name, job.key, *self._files.note(responder, paths), answer)
        self._this_run[job.key].append(entry)
        if job.is_stored:
            self._used |= {entry.name: entry} if _is_recorded(job) else {}
            self._redacted += [entry] if answer.raw else []
            self._put(entry)
        return entry

    def _put(self, entry: CacheEntry) -> None:
        if _is_lasting(entry.answer) and _is_complete(entry.answer):
            self.store.put_answer(entry.key, entry.file_set, entry.record, entry.answer.created)

    def store_outcomes(self) -> None:
        """A redacted answer is stored once it has been graded, since its raw text is not."""
        for entry in self._redacted:
            self._put(entry)
        self.store.save()

    def take_in(self, entries: Iterable[CacheEntry], *, keep: bool = False) -> None:
        """Make entries available for this run only, unless they are to be kept."""
        if keep:
            self.store.expect_writes()
        for entry in sorted(entries, key=lambda entry: entry.answer.created):
            self._files.add(entry.responder, entry.file_set, entry.files, keep=keep)
            self._this_run[entry.key].append(entry)
            if keep:
                self._put(entry)
        self.store.save()

    def take_used(self) -> tuple[list[CacheEntry], int]:
        """List the entries that were found or added since the last call, for a recording.

        Also count those that cannot be stored, because they hold a secret.
        """
        used, self._used = self._used, {}
        complete = [entry for entry in used.values() if _is_complete(entry.answer)]
        return complete, len(used) - len(complete)

    def answers(self, responder: Responder | None = None) -> list[Answer]:
        """List those that this run made or took in, of one responder or of all."""
        entries = (entry for found in self._this_run.values() for entry in found)
        return [entry.answer for entry in entries if responder is None or entry.responder == responder.name]

    def trace(self, run_id: str) -> Trace | None:
        for entries in self._this_run.values():
            for entry in (each for each in entries if each.answer.run_id == run_id):
                return entry.answer.trace()
        with suppress(ValueError):
            return stored_answer(self.store.record_of_run(run_id), 0).trace()
        return None


def _is_recorded(job: Job) -> bool:
    return job.is_stored and job.answerer.is_recorded


def _is_lasting(answer: Answer) -> bool:
    """What is too long depends on how the server was started, which is in no key."""
    return answer.finish != "too_long"


def _is_complete(answer: Answer) -> bool:
    return answer.raw is None or bool(answer.outcomes)
