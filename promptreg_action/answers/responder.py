"""One side's way of answering: its provider, and the files that it watches."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from promptreg_action.answers.providers.base import Provider
from promptreg_action.answers.records import Request
from promptreg_action.answers.store import FileSet
from promptreg_action.digest import digest


class Question(NamedTuple):
    request: Request
    sample: int = 0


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
        return digest([self.name, request.messages, variables, sample, request.tools])

    def fingerprints(self, paths: Sequence[str]) -> FileSet:
        return {path: self.snapshot.fingerprint(path) for path in paths}

    def has(self, name: str, files: FileSet) -> bool:
        """Whether this side's files are those that an answer was made from."""
        if name not in self._holds:
            self._holds[name] = all(self.snapshot.fingerprint(path) == mark for path, mark in files.items())
        return self._holds[name]
