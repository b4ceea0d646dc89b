"""A job is one unit of paid or slow work, with a cache key: an answer, a grade or a function's result."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from promptreg_action.change.scope import INCOMPLETE, Scope
from promptreg_action.digest import digest
from promptreg_action.engine.keys import KeyHasher
from promptreg_action.engine.store import FileSet
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.providers.base import Answerer, Provider
from promptreg_action.records import Answer, Request, Script, Step


class Responder:
    """A responder is an answerer at one revision, with the files that the suite watches."""

    def __init__(
        self, answerer: Answerer, watch: Sequence[str] = (), scopes: Callable[[], Sequence[Scope]] = tuple
    ) -> None:
        """`scopes` gives the files that its code may read unseen: first as they are counted today, and
        then as earlier releases counted them."""
        self.answerer = answerer
        self.watch = watch
        self.hasher = KeyHasher()
        self._scopes = scopes
        self._holds: dict[tuple[str, bool], bool] = {}

    @cached_property
    def name(self) -> str:
        watched = {path for pattern in self.watch for path in self.answerer.snapshot.match(pattern)}
        return digest([self.answerer.identity(), self.fingerprints(watched)])

    def fingerprints(self, paths: Iterable[str]) -> FileSet:
        fingerprint = self.answerer.snapshot.fingerprint
        return {p: self._scope_states[0] if p == INCOMPLETE else fingerprint(p) for p in sorted(paths)}

    @cached_property
    def _scope_states(self) -> list[str | None]:
        return [scope.state(self.answerer.snapshot) for scope in self._scopes()] or [None]

    def has(self, name: str, files: FileSet, *, strictly: bool) -> bool:
        """Say whether this revision's files are those that an answer was made from."""
        if (name, strictly) not in self._holds:
            now = dict(self.fingerprints(files))
            if not strictly and INCOMPLETE in files and files[INCOMPLETE] in self._scope_states:
                now[INCOMPLETE] = files[INCOMPLETE]
            self._holds[name, strictly] = now == files
        return self._holds[name, strictly]


Messages = Sequence[dict[str, Any]]


class Scenario(NamedTuple):
    """A scenario is what follows a run's first request: further messages, and the tools' results."""

    script: Script | None
    stubs: Mapping[str, Any]
    user: Responder | None  # the model that plays the user, if the script has a goal
    history: Messages  # the case's own
    query: str  # the first message
    render: Callable[[Messages, str], Request]  # a later turn, from the messages before it and its query

    def identity(self) -> list[object]:
        return [self.script, sorted(self.stubs.items()), self.user and self.user.name]


@dataclass(frozen=True)
class Job:
    """A job is one request to one responder."""

    responder: Responder
    render: Callable[[], Request]  # called when the request is needed, so that few are in memory at once
    redactor: Redactor
    sample: int = 0
    oldest: float = 0  # a cached result from before this time does not count
    frozen: tuple[Step, ...] = ()  # recorded steps, to be replayed wherever the same call is made
    unrecorded: str = "live"
    check_hashes: Callable[[], Iterable[str]] = (
        tuple  # a redacted answer must have been graded by all of them
    )
    is_stored: bool = True  # else its result lasts for this run only
    is_reusable: Callable[[Answer], bool] | None = None  # whether a result from an earlier run will do
    needs_every_file: bool = False  # a cached result must account for all files that the code may have read
    scenario: Scenario | None = None

    @property
    def answerer(self) -> Answerer:
        return self.responder.answerer

    @property
    def provider(self) -> Provider:
        """Give the answerer of a job that the scheduler sends."""
        provider = self.responder.answerer
        assert isinstance(provider, Provider)
        return provider

    @property
    def identity(self) -> tuple[Responder, str]:
        """Jobs that are equal in this share one result."""
        return self.responder, self.key

    def request(self) -> Request:
        request = self.render()
        return replace(request, frozen=self.frozen, unrecorded=self.unrecorded) if self.is_frozen else request

    @property
    def redacted_messages(self) -> Callable[[], list[dict[str, Any]]]:
        """Give a function that renders the messages again.

        Every answer keeps it, so it must not keep the job.
        """
        render, redactor = self.render, self.redactor
        return lambda: list(redactor.value(render().messages))

    @property
    def is_frozen(self) -> bool:
        return bool(self.frozen) or self.unrecorded != "live"

    @cached_property
    def key(self) -> str:
        """Give the cache key.

        Caches and recordings hold it, so its input keeps the layout of their version 1.
        """
        request = self.render()
        variables = request.vars if self.answerer.runs_repository_code else None
        sample = 0 if self.answerer.is_deterministic and self.is_stored else self.sample
        frozen = [[*step.call, step.response_hash] for step in self.frozen]
        sent = [variables, request.tools, frozen, self.unrecorded]
        files = [[each.name, each.content] for each in request.attachments if each.content]
        further = self.scenario.identity() if self.scenario else []
        return self.responder.hasher.key(
            self.responder.name, request.messages, *sent, sample, self.redactor.rules, *files, *further
        )
