"""One writable copy of a side, with the environment and the processes that run in it."""

import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from promptreg_action.api_keys import scrub
from promptreg_action.change.entries import SUBMODULE, SYMLINK
from promptreg_action.change.ignored import is_dotenv
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.sandbox.environment import prepended, relocator, user_python
from promptreg_action.sandbox.extras import Extra, Extras
from promptreg_action.sandbox.process import WorkerProcess
from promptreg_action.sandbox.program import Program
from promptreg_action.sandbox.reads import ReadLog
from promptreg_action.sandbox.state import remove
from promptreg_action.sandbox.trees import trees_of

STARTUP = Path(__file__).with_name("startup")
_Process = TypeVar("_Process", Program, WorkerProcess)


class Blueprint(NamedTuple):
    """A blueprint holds all that a side's copies are made from."""

    snapshot: Snapshot
    folders: Sequence[str]  # the config's, and then those of the code
    environment: Mapping[str, str]
    keys: Sequence[str]  # that a process may print
    checkouts: Sequence[Path]
    ignored: Extras
    template: Path | None  # where `setup` ran
    made: Extras  # by `setup`


class Copy:
    """A copy is a folder with one side's files, in which its code runs."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.snapshot, self._blueprint = blueprint.snapshot, blueprint
        self._trees = trees_of(self.snapshot.repo)
        # Hard links to what `setup` installed need the disk that holds the kept trees.
        self._tree = self._trees.borrow(self.snapshot, is_kept=bool(blueprint.template))
        self.root, self.folder = self._tree.path, self._tree.path / blueprint.folders[0]
        self.relocated = relocator([*filter(None, [blueprint.template]), *blueprint.checkouts], self.root)
        log = self._trees.scratch.path / f"files-read-{os.urandom(8).hex()}"
        self.log = ReadLog(log, self.root, self.folder, blueprint.checkouts)
        self.environment = self._environment()
        self._extras: dict[str, Extra] = {}
        self._lock = threading.Lock()
        self._processes: set[Program | WorkerProcess] | None = set()  # None once it is closed

    def fill(self) -> None:
        """Write the revision's files, and then the others."""
        self._tree.export.update(self.snapshot)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._extras, self._filled = {}, time.time_ns()
        for extra in self._blueprint.made.entries:  # `setup` may have edited the revision's files
            if extra.kind != "folder":
                remove(self.root / extra.path)
            self._place(extra)
        for extra in self._blueprint.ignored.entries:
            if not os.path.lexists(self.root / extra.path):
                self._place(extra)

    def _place(self, extra: Extra) -> None:
        parent = (self.root / extra.path).parent
        if parent.resolve() != parent or parent.is_file():  # this revision has something else there
            return
        parent.mkdir(parents=True, exist_ok=True)
        if is_dotenv(extra.path) and self._tree.is_kept:
            self._trees.scratch.note_file(self.root / extra.path)
        extra.place(self.root, self.relocated, self._filled)
        self._extras[extra.path] = extra

    def put_back(self, paths: Collection[str]) -> None:
        """Write these paths again, as `fill` did."""
        for path in sorted(paths):
            entry, target = self.snapshot.entries.get(path), self.root / path
            if path in self._extras:
                self._place(self._extras[path])
            elif entry and entry.blob and entry.mode not in (SYMLINK, SUBMODULE) and target.parent.is_dir():
                target.write_bytes(self.snapshot.read(path) or b"")
                target.chmod(int(entry.mode[-3:], 8))
            else:
                self.fill()
                return

    def _environment(self) -> dict[str, str]:
        """The start-up hooks are added last, so that no setting of the user's can displace them."""
        blueprint = self._blueprint
        environment = {name: self.relocated(value) for name, value in blueprint.environment.items()}
        side = {
            "tree": str(self.root),
            "checkouts": list(map(str, blueprint.checkouts)),
            "template": blueprint.template and str(blueprint.template),
            "linked": [*blueprint.ignored.shared, *blueprint.made.shared],
            "log": str(self.log.file),
            "scratch": str(self._trees.scratch.path),
            "writes_bytecode": not environment.get("PYTHONDONTWRITEBYTECODE"),
        }
        preload = json.dumps(str(STARTUP / "node_start.cjs"), ensure_ascii=False)
        return environment | {
            "PWD": str(self.folder),
            "PROMPTREG_SIDE": json.dumps(side),
            "PYTHONPATH": prepended(environment, "PYTHONPATH", [STARTUP]),
            "PYTHONDONTWRITEBYTECODE": "1",  # until the hook has turned it away from the checkout
            "PYTHONHASHSEED": environment.get("PYTHONHASHSEED", "0"),  # a set's order may reach the model
            "NODE_OPTIONS": f"--require {preload} {environment.get('NODE_OPTIONS', '')}",
        }

    def python(self) -> str:
        return user_python(self.environment, self.snapshot.repo, self._blueprint.folders)

    def prefer_the_projects_programs(self) -> None:
        """Put node_modules/.bin and the project's virtual environment first on PATH."""
        environment, python = self.environment, Path(self.python()).parent
        within = (each for each in (self.folder, *self.folder.parents) if each.is_relative_to(self.root))
        programs = [folder / "node_modules" / ".bin" for folder in within]
        is_virtualenv = (python.parent / "pyvenv.cfg").exists() or "PROMPTREG_PYTHON" in environment
        environment["PATH"] = prepended(environment, "PATH", [*programs, *[python] * is_virtualenv])

    def located(self, words: Sequence[str]) -> list[str]:
        """Give the command with its program's whole path."""
        program, *arguments = words
        if "/" in program:
            return [str(self.folder / program), *arguments]
        return [shutil.which(program, path=self.environment.get("PATH")) or program, *arguments]

    def program(
        self, command: Sequence[str] | str, variables: Mapping[str, str], stdin: str | int = ""
    ) -> Program:
        environment, scratch = {**self.environment, **variables}, self._trees.scratch
        return self._started(
            lambda: Program(command, self.folder, environment, scratch, self._blueprint.keys, stdin)
        )

    def worker(self, command: Sequence[str], variables: Mapping[str, str]) -> WorkerProcess:
        environment, scratch = {**self.environment, **variables}, self._trees.scratch
        return self._started(
            lambda: WorkerProcess(
                command, self.folder, environment, self.log.note, scratch, self._blueprint.keys
            )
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

    def tidy(self, text: str) -> str:
        """Prepare a process's message for the user: no secrets, and paths as they are in the repository."""
        return scrub(text, self._blueprint.keys).replace(f"{self.root}{os.sep}", "")

    def close(self) -> None:
        with self._lock:
            processes, self._processes = self._processes, None
        if processes is None:
            return
        together([process.stop for process in processes])
        for path in filter(is_dotenv, list(self._extras)):  # a kept tree must hold no secrets
            remove(self.root / path)
        self._trees.give_back(self._tree)


def together(actions: Sequence[Callable[[], None]]) -> None:
    """Run actions that mostly wait, all at once."""
    threads = [threading.Thread(target=action) for action in actions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
