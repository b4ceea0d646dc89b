"""Where one side's code runs: its own copy of the repository, its environment and its processes.

It keeps the sides apart. It is no protection against code that means harm.
"""

import json
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from promptreg_action.change.ignored import is_dotenv, link_ignored
from promptreg_action.change.scratch import Scratch
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.change.trees import trees_of
from promptreg_action.providers.environment import user_environment, user_python
from promptreg_action.providers.installation import install
from promptreg_action.providers.process import WorkerProcess
from promptreg_action.providers.program import Program

_STARTUP = Path(__file__).with_name("startup")
_Process = TypeVar("_Process", Program, WorkerProcess)


class Sandbox:
    def __init__(self, snapshot: Snapshot, folder: str, setup: str | None) -> None:
        self.snapshot, self.environment = snapshot, user_environment()
        self._tree = trees_of(snapshot.repo).borrow(snapshot, will_install=bool(setup))
        self.tree, self.folder = self._tree.path, self._tree.path / folder
        self._config_folder, self._setup = folder, setup
        self._scratch, self._lock = Scratch(), threading.Lock()
        self._processes: set[Program | WorkerProcess] | None = set()  # None once it is closed
        self._log, self._log_position = self._scratch.path / "files-read", 0
        self._files: frozenset[str] = frozenset()

    def fill(self) -> None:
        """Raises UserError if `setup` fails."""
        repo = self.snapshot.repo
        if self._setup:
            install(self._setup, self._tree, self._config_folder, self)
        else:
            self._tree.notes = {}
            self._tree.export.update(self.snapshot)
        # After `setup`, which would write through the links into the user's own folders.
        linked = link_ignored(self.snapshot, self.tree, is_dotenv if self._setup else bool)
        self.folder.mkdir(parents=True, exist_ok=True)
        # An editable install may point at any worktree of the repository.
        listing = repo.text("worktree", "list", "--porcelain").splitlines()
        others = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")]
        side = {"tree": str(self.tree), "checkouts": [str(repo.root), *others], "linked": linked}
        self.environment["PROMPTREG_SIDE"] = json.dumps({**side, "log": str(self._log)})
        self.environment["PYTHONPATH"] = self.prepended("PYTHONPATH", [_STARTUP])
        preload = json.dumps(str(_STARTUP / "node_start.cjs"), ensure_ascii=False)
        self.environment["NODE_OPTIONS"] = f"--require {preload} {self.environment.get('NODE_OPTIONS', '')}"

    def prepended(self, variable: str, folders: Iterable[Path]) -> str:
        return os.pathsep.join(filter(None, [*map(str, folders), self.environment.get(variable)]))

    def python(self) -> str:
        repo = self.snapshot.repo
        # A virtual environment that is committed could be a stranger's.
        folders = [] if repo.tracks_a_virtualenv else [repo.root / self._config_folder, repo.root]
        return user_python(self.environment, folders)

    def located(self, words: Sequence[str]) -> list[str]:
        """With the program's whole path."""
        program, *arguments = words
        if "/" in program:
            return [str(self.folder / program), *arguments]
        return [shutil.which(program, path=self.environment.get("PATH")) or program, *arguments]

    def program(self, command: Sequence[str] | str, variables: Mapping[str, str], stdin: str = "") -> Program:
        environment = {**self.environment, **variables}
        return self._started(lambda: Program(command, self.folder, environment, self._scratch, stdin))

    def worker(self, command: Sequence[str], variables: Mapping[str, str]) -> WorkerProcess:
        environment = {**self.environment, **variables}
        return self._started(
            lambda: WorkerProcess(command, self.folder, environment, self.note_files, self._scratch)
        )

    def _started(self, start: Callable[[], _Process]) -> _Process:
        with self._lock:
            if self._processes is None:
                raise OSError("the run was stopped")
            self._processes.add(process := start())
            return process

    def stop(self, process: Program | WorkerProcess) -> None:
        process.stop()
        with self._lock:
            (self._processes or set()).discard(process)

    def note_files(self, paths: Iterable[str]) -> None:
        """Takes paths that are absolute, or relative to the config's folder."""
        found = set()
        for written in paths:
            # Not by relpath, which fails on Windows for a path on another drive.
            path = Path(os.path.normpath(self.folder / written))
            if root := next(filter(path.is_relative_to, (self.tree, self.snapshot.repo.root)), None):
                found.add(path.relative_to(root).as_posix() + "/" * written.endswith("/"))
        with self._lock:
            self._files |= found

    def files_read(self) -> frozenset[str]:
        with suppress(OSError, ValueError), self._log.open("rb") as log:
            log.seek(self._log_position)
            *lines, unfinished = log.read().split(b"\n")
            self._log_position = log.tell() - len(unfinished)
            self.note_files(map(json.loads, lines))
        return self._files

    def tidy(self, text: str) -> str:
        return text.replace(f"{self.tree}{os.sep}", "")

    def close(self) -> None:
        with self._lock:
            processes, self._processes = self._processes, None
        if processes is None:
            return
        stopping = [threading.Thread(target=process.stop) for process in processes]
        for thread in stopping:
            thread.start()
        for thread in stopping:
            thread.join()
        self.files_read()
        self._scratch.close()
        trees_of(self.snapshot.repo).give_back(self._tree)
