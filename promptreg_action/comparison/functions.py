"""Runs the user's own check and execute functions, in workers, on one revision's files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.replies import FunctionRaised, Unchecked
from promptreg_action.digest import digest
from promptreg_action.errors import UserError
from promptreg_action.providers.workers import PythonProvider
from promptreg_action.records import NoAnswer
from promptreg_action.suite.config import Origin
from promptreg_action.suite.settings import ModelSettings

TIMEOUT_SECONDS = 30


class Functions:
    def __init__(self, snapshot: Snapshot, origin: Origin) -> None:
        self._snapshot, self._origin = snapshot, origin
        self._workers: dict[str, PythonProvider] = {}
        self._replies: dict[str, dict[str, Any] | NoAnswer] = {}
        self._errors: dict[str, UserError] = {}

    def _worker(self, name: str) -> PythonProvider:
        if name not in self._workers:
            settings = ModelSettings.model_validate(
                {"provider": "python", "name": name, "timeout": TIMEOUT_SECONDS}
            )
            self._workers[name] = PythonProvider(settings, self._snapshot, self._origin)
        return self._workers[name]

    def files(self, names: Iterable[str]) -> set[str]:
        return {path for name in names for path in self._worker(name).named_files()}

    def fingerprints(self, names: Iterable[str]) -> list[str | None]:
        return list(map(self._snapshot.fingerprint, sorted(self.files(names))))

    def error(self, name: str) -> UserError | None:
        """Why the function does not load."""
        if name not in self._errors:
            try:
                self._worker(name).prepare()
            except UserError as error:
                self._errors[name] = UserError(error.problem, error.remedy, self._origin.place())
        return self._errors.get(name)

    def __call__(self, name: str, argument: dict[str, Any]) -> Any:
        key = digest([name, argument])
        if key not in self._replies:
            if error := self.error(name):
                raise Unchecked(error.problem)
            self._replies[key] = self._worker(name).exchange({"argument": argument})
        reply = self._replies[key]
        if isinstance(reply, NoAnswer):
            raise Unchecked(f"{name}: {reply.reason}")
        if reply.get("error"):
            raise FunctionRaised(f"{name} raised {reply['error']}")
        return reply.get("output")

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
