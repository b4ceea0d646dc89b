"""One side's way of answering: its provider, and the files that it watches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.engine.store import FileSet
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, Request


class Question(NamedTuple):
    request: Request
    sample: int = 0
    redactor: Redactor = Redactor()
    # By the hash of their checks. Each takes a raw answer and gives an outcome that can be stored.
    graders: Callable[[], dict[str, Callable[[Answer], Any]]] = dict

    def thawed(self) -> Question:
        """Itself, if nothing in it is frozen."""
        if not self.request.frozen and self.request.unrecorded == "live":
            return self
        return self._replace(request=replace(self.request, frozen=(), unrecorded="live"))


class Responder:
    def __init__(self, provider: Provider, watch: Sequence[str]) -> None:
        self.provider = provider
        self.snapshot = provider.snapshot
        self.watch = watch
        self._holds: dict[str, bool] = {}

    @cached_property
    def name(self) -> str:
        watched = sorted({path for pattern in self.watch for path in self.snapshot.match(pattern)})
        return digest([self.provider.identity(), self.fingerprints(watched)])

    def key(self, question: Question) -> str:
        request = question.request
        variables = request.vars if self.provider.runs_repository_code else None
        sample = 0 if self.provider.is_deterministic else question.sample
        frozen = [
            [step[part] for part in ("kind", "tool", "args", "response_hash")] for step in request.frozen
        ]
        asked = [request.messages, variables, request.tools, frozen, request.unrecorded]
        return digest([self.name, *asked, sample, question.redactor.rules])

    def fingerprints(self, paths: Sequence[str]) -> FileSet:
        return {path: self.snapshot.fingerprint(path) for path in paths}

    def has(self, name: str, files: FileSet) -> bool:
        """Whether this side's files are those that an answer was made from."""
        if name not in self._holds:
            self._holds[name] = all(self.snapshot.fingerprint(path) == mark for path, mark in files.items())
        return self._holds[name]
