"""Runs the functions and commands that build a prompt, in workers, on one revision's files."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal

from promptreg_action.change.paths import relative_to
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.errors import Place, UserError
from promptreg_action.providers.base import helper_settings
from promptreg_action.records import NoAnswer
from promptreg_action.suite.config import Origin

if TYPE_CHECKING:
    from promptreg_action.subjects.workers.providers import WorkerProvider


class Builders:
    """This owns the workers that build one variant's prompt."""

    def __init__(self, snapshot: Snapshot, origin: Origin) -> None:
        self._snapshot, self._origin = snapshot, origin
        self._workers: list[WorkerProvider] = []
        self._replies: dict[str, Any] = {}
        self._error: UserError | None = None
        self.varies = False  # the same case was built differently twice

    def __bool__(self) -> bool:
        return bool(self._workers)

    def function(self, path: str, name: str) -> Callable[[dict[str, Any]], Any]:
        kind: Literal["python", "command"] = "python" if path.endswith(".py") else "command"
        return self._builder(kind, f"{relative_to(self._origin.folder, path)}:{name}", is_function=True)

    def command(self, command: str) -> Callable[[dict[str, Any]], Any]:
        return self._builder("command", command, is_function=False)

    def mcp_server(self, command: str) -> Callable[[], Any]:
        from promptreg_action.subjects.workers.mcp_server import McpServer

        self._workers.append(
            server := McpServer(helper_settings("command", command), self._snapshot, self._origin)
        )
        place = self._origin.place("tools", "mcp")
        return cache(lambda: self._ask(server, {}, place, "It must be an MCP server that speaks over stdio."))

    def _builder(
        self, kind: Literal["python", "command"], name: str, *, is_function: bool
    ) -> Callable[[dict[str, Any]], Any]:
        from promptreg_action.subjects.workers.providers import CommandProvider, FunctionProvider

        provider = FunctionProvider if is_function else CommandProvider
        worker = provider(helper_settings(kind, name), self._snapshot, self._origin)
        worker.takes_request = False
        self._workers.append(worker)

        remedy = "Fix the code. A command answers each line of stdin with one: see docs/prompts.md."
        ask = partial(self._ask, worker, place=self._origin.place("prompt"), remedy=remedy)

        def build(request: dict[str, Any]) -> Any:
            if (key := digest([name, request])) not in self._replies:
                self._replies[key] = _interned(ask(request))
                self.varies |= len(self._replies) == 1 and ask(request) != self._replies[key]
            return self._replies[key]

        return build

    def _ask(self, worker: WorkerProvider, request: dict[str, Any], place: Place, remedy: str) -> Any:
        if self._snapshot.is_untrusted:
            raise UserError("code from a fork is never run", "Review it first.", place)
        if self._error:
            raise self._error
        try:
            worker.prepare()
            reply = worker.exchange(request)
            if isinstance(reply, NoAnswer):
                raise UserError(f"{worker.settings.name}: {reply.reason}", remedy)
        except UserError as error:  # remembered, since every other case would wait for the same
            self._error = UserError(error.problem, error.remedy, place)
            raise self._error from error
        if reply.get("error"):
            problem = f"{worker.settings.name} cannot build the prompt: {reply['error']}"
            raise UserError(problem, "Fix the code or the case.", place)
        return reply.get("output")

    def files(self) -> set[str]:
        return self.named_files().union(*(worker.files_read() for worker in self._workers))

    def named_files(self) -> set[str]:
        return {path for worker in self._workers for path in worker.named_files()}

    def close(self) -> None:
        for worker in self._workers:
            worker.close()


def _interned(value: Any) -> Any:
    """Intern the strings, so that the system prompt, which every case repeats, is held once."""
    if isinstance(value, dict):
        return {key: _interned(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_interned, value))
    return sys.intern(value) if isinstance(value, str) else value
