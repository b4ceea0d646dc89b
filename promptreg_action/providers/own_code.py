"""What the providers that run the repository's own code have in common."""

import queue
import shlex
from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Generic, TypeVar

from promptreg_action.change.paths import join_inside
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.providers.base import Provider
from promptreg_action.providers.packages import dependency_files, language_of
from promptreg_action.providers.sandbox import Sandbox
from promptreg_action.providers.script_imports import files_imported_by
from promptreg_action.records import Refusal
from promptreg_action.suite.config import Origin
from promptreg_action.suite.model_settings import ModelSettings

_Instance = TypeVar("_Instance")


class CodeProvider(Provider, Generic[_Instance]):
    """A pool of processes with one request each at a time, so user code need not be thread-safe."""

    default_concurrency = 4
    runs_repository_code = True
    sandbox: Sandbox

    def __init__(self, settings: ModelSettings, snapshot: Snapshot, origin: Origin) -> None:
        super().__init__(settings, snapshot, origin)
        self._idle: queue.SimpleQueue[_Instance] = queue.SimpleQueue()
        self._is_prepared = False
        self._files_read: frozenset[str] = frozenset()

    @abstractmethod
    def begin(self) -> None:
        """Called once the sandbox is ready. Raises Refusal if the code cannot run."""

    def identity(self) -> list[object]:
        return [*super().identity(), self.origin.folder, *filter(None, [self.settings.setup])]

    @cached_property
    def words(self) -> list[str]:
        try:
            words = shlex.split(self.settings.name)
        except ValueError as error:
            raise self.refusal(
                f"cannot read the command: {error}", "Quote it as for a POSIX shell."
            ) from error
        if not words:
            raise self.refusal("the command is empty", "Name the program to run.")
        return words

    def files_named_in(self, words: Iterable[str]) -> set[str]:
        paths = (join_inside(self.origin.folder, word.rpartition("=")[2]) for word in words)
        return {file for path in paths if path for file in files_imported_by(self.snapshot, path)}

    def dependency_files(self) -> list[str]:
        is_python = self.settings.provider == "python"
        return dependency_files(
            self.snapshot, self.origin.folder, "python" if is_python else language_of(self.words)
        )

    def files_read(self) -> frozenset[str]:
        if self._is_prepared and not (seen := self.sandbox.files_read()) <= self._files_read:
            self._files_read |= seen
        return self._files_read

    def prepare(self) -> None:
        if self._is_prepared:
            return
        self.sandbox, self._is_prepared = (
            Sandbox(self.snapshot, self.origin.folder, self.settings.setup),
            True,
        )
        try:
            self.sandbox.fill()
            self._files_read |= set(self.dependency_files())
            self.begin()
        except Refusal:
            self.close()
            raise
        except UserError as error:
            self.close()
            raise self.refusal(error.problem, error.remedy, "setup") from error

    def take(self, start: Callable[[], _Instance]) -> _Instance:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return start()

    def give_back(self, instance: _Instance) -> None:
        self._idle.put(instance)

    def close(self) -> None:
        if self._is_prepared:
            self.files_read()
            self._is_prepared, self._idle = False, queue.SimpleQueue()
            self.sandbox.close()
