"""Runs JavaScript under the user's Node: a function in a file, or the expressions of checks."""

import shutil
from functools import cached_property
from pathlib import Path

from promptreg_action.providers.process import WorkerProcess
from promptreg_action.providers.script_imports import files_imported_by
from promptreg_action.providers.workers import WorkerProvider
from promptreg_action.suite.files import Files


class NodeProvider(WorkerProvider):
    @cached_property
    def _entry(self) -> tuple[str | None, str]:
        """The file, or None for expressions, and the function."""
        written, _, function = self.settings.name.rpartition(":")
        if path := written and self.origin.path(written, "checks"):
            Files(self.snapshot).text(path, self.origin.place("checks"))
        return path or None, function

    @cached_property
    def _named_files(self) -> set[str]:
        return files_imported_by(self.snapshot, path) if (path := self._entry[0]) else set()

    def named_files(self) -> set[str]:
        return self._named_files

    def command(self) -> list[str]:
        if not (node := shutil.which("node", path=self.environment.get("PATH"))):
            raise self.refusal(
                "a `javascript` check needs Node, and there is no `node` on PATH", "Install Node.js."
            )
        self.note_files([str(self.tree / path) for path in self.named_files()])
        return [node, str(Path(__file__).with_name("node_host.mjs"))]

    def greet(self, worker: WorkerProcess) -> None:
        path, function = self._entry
        if problem := self.load(worker, path=path, function=function):
            remedy = "Fix the code, and export the function. A file of your own must be known to git."
            raise self.refusal(f"cannot load {self.settings.name}: {problem}", remedy)
