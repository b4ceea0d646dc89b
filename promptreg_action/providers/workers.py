"""The providers that run the repository's own code, each side in a copy of its own snapshot."""

import json
import os
import queue
import shlex
import shutil
import sys
import threading
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from promptreg_action.change.export import export, link_unversioned
from promptreg_action.change.paths import join_inside
from promptreg_action.change.scratch import Scratch
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.providers.base import Provider
from promptreg_action.providers.environment import user_environment, user_python
from promptreg_action.providers.process import WorkerLost, WorkerProcess
from promptreg_action.providers.python_imports import files_named_by
from promptreg_action.providers.script_imports import files_imported_by
from promptreg_action.records import Answer, Finish, NoAnswer, Refusal, Request
from promptreg_action.suite.config import Origin
from promptreg_action.suite.files import Files
from promptreg_action.suite.settings import ModelSettings

LEAST_START_SECONDS = 120  # importing an application may take longer than any one answer


class WorkerProvider(Provider):
    """A pool of processes with one request each at a time, so user code need not be thread-safe."""

    default_concurrency = 4
    runs_repository_code = True
    takes_request = True  # else its parameters are a case's variables

    def __init__(self, settings: ModelSettings, snapshot: Snapshot, origin: Origin) -> None:
        super().__init__(settings, snapshot, origin)
        self._scratch: Scratch | None = None
        self._workers: set[WorkerProcess] = set()
        self._idle: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._files_read: frozenset[str] = frozenset()

    @abstractmethod
    def command(self) -> list[str]: ...

    def greet(self, worker: WorkerProcess) -> None:
        """Readies a worker that has just started."""

    def load(self, worker: WorkerProcess, **order: object) -> str | None:
        """Has one of our own workers load the user's code. Gives the error, if there is one."""
        worker.send({"type": "load", "tree": str(self.tree), **order})
        patience = max(self.settings.timeout, LEAST_START_SECONDS)
        problem = worker.wait_for(lambda message: message.get("type") == "ready", patience).get("error")
        return self.tidy(problem) if problem else None

    def identity(self) -> list[object]:
        return [*super().identity(), self.origin.folder]

    def files_read(self) -> frozenset[str]:
        return self._files_read

    def prepare(self) -> None:
        if self._scratch is not None:
            return
        self._scratch = Scratch()
        self.tree = self._scratch.path
        self.environment = user_environment()
        try:
            export(self.snapshot, self.tree)
            self.linked = link_unversioned(self.snapshot, self.tree)
            (self.tree / self.origin.folder).mkdir(parents=True, exist_ok=True)
            self._idle.put(self._start())
        except Refusal:
            self.close()
            raise

    def _start(self) -> WorkerProcess:
        command = self.command()
        try:
            with self._lock:
                if self._scratch is None:
                    raise OSError("the run was stopped")
                worker = WorkerProcess(
                    command, self.tree / self.origin.folder, self.environment, self.note_files, self._scratch
                )
                self._workers.add(worker)
            self.greet(worker)
        except (OSError, WorkerLost) as error:
            problem = f"cannot start '{self.settings.name}': {self.tidy(str(error))}"
            raise self.refusal(problem, "Check that it runs from the config file's folder.") from error
        return worker

    def note_files(self, paths: list[str]) -> None:
        """Takes paths that are absolute, or relative to the worker's folder."""
        # Not by relpath, which fails on Windows for a path on another drive.
        whole = (Path(os.path.normpath(self.tree / self.origin.folder / path)) for path in paths)
        inside = (p.relative_to(self.tree).as_posix() if p.is_relative_to(self.tree) else None for p in whole)
        found = {
            f"{new}/" if old.endswith("/") else new for old, new in zip(paths, inside, strict=True) if new
        }
        with self._lock:
            self._files_read |= found

    def tidy(self, text: str) -> str:
        return text.replace(f"{self.tree}{os.sep}", "")

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        replies = (self.exchange({**self.body(request), "replay": _replay(request)}) for request in requests)
        return [reply if isinstance(reply, NoAnswer) else _read(reply) for reply in replies]

    def exchange(self, body: dict[str, Any]) -> dict[str, Any] | NoAnswer:
        try:
            worker = self._idle.get_nowait()
        except queue.Empty:
            worker = self._start()
        try:
            reply = worker.ask(body, self.settings.timeout)
        except WorkerLost as lost:
            with self._lock:
                self._workers.discard(worker)
            worker.stop()
            return NoAnswer(self.tidy(str(lost)), outage=lost.timed_out)
        self._idle.put(worker)
        return {**reply, "error": self.tidy(str(reply["error"]))} if reply.get("error") else reply

    def close(self) -> None:
        with self._lock:
            scratch, self._scratch = self._scratch, None
            workers, self._workers = self._workers, set()
            self._idle = queue.SimpleQueue()
        stopping = [threading.Thread(target=worker.stop) for worker in workers]
        for thread in stopping:
            thread.start()
        for thread in stopping:
            thread.join()
        if scratch:
            scratch.close()


def _replay(request: Request) -> dict[str, Any]:
    steps = [{key: step[key] for key in ("kind", "tool", "args", "response")} for step in request.frozen]
    return {"steps": steps, "unrecorded": request.unrecorded}


def _read(reply: dict[str, Any]) -> Answer | NoAnswer:
    if reply.get("error"):
        return NoAnswer(reply["error"])
    calls = reply["tool_calls"] if isinstance(reply.get("tool_calls"), list) else []
    output = reply.get("output") or "" if calls else reply.get("output")
    if output is None:
        return NoAnswer("the provider returned nothing")
    finish, usage = reply.get("finish_reason"), reply.get("usage")
    tokens = usage if isinstance(usage, dict) else {}
    return Answer(
        text=output if isinstance(output, str) else json.dumps(output, ensure_ascii=False),
        finish=next((known for known in get_args(Finish) if known == finish), "stop"),
        tool_calls=calls,
        steps=reply["steps"] if isinstance(reply.get("steps"), list) else [],
        input_tokens=tokens.get("input_tokens"),
        output_tokens=tokens.get("output_tokens"),
        model_version=str(reply["model"]) if reply.get("model") else None,
    )


class CommandProvider(WorkerProvider):
    @cached_property
    def _words(self) -> list[str]:
        try:
            words = shlex.split(self.settings.name)
        except ValueError as error:
            raise self.refusal(
                f"cannot read the command: {error}", "Quote it as for a POSIX shell."
            ) from error
        if not words:
            raise self.refusal("the command is empty", "Name the program to run.")
        return words

    @cached_property
    def _named_files(self) -> set[str]:
        paths = (join_inside(self.origin.folder, word.rpartition("=")[2]) for word in self._words)
        return {file for path in paths if path for file in files_imported_by(self.snapshot, path)}

    def named_files(self) -> set[str]:
        return self._named_files

    def command(self) -> list[str]:
        self.note_files([str(self.tree / path) for path in self.named_files()])
        program, *arguments = self._words
        if "/" in program:
            return [str(self.tree / self.origin.folder / program), *arguments]
        return [shutil.which(program, path=self.environment.get("PATH")) or program, *arguments]


class PythonProvider(WorkerProvider):
    @cached_property
    def _entry(self) -> tuple[str, str]:
        written, _, function = self.settings.name.rpartition(":")
        path = self.origin.path(written, self.origin.model_key, "name")
        Files(self.snapshot).text(path, self.origin.model_place("name"))
        return path, function

    @cached_property
    def _named_files(self) -> set[str]:
        return files_named_by(self.snapshot, self._entry[0])

    def named_files(self) -> set[str]:
        return self._named_files

    def command(self) -> list[str]:
        root = self.snapshot.repo.root
        # A virtual environment that is committed could be a stranger's.
        folders = [root / self.origin.folder, root] if not self.snapshot.repo.tracks_a_virtualenv() else []
        self.python = user_python(self.environment, folders)
        if self.python == sys.executable and "LD_LIBRARY_PATH" in os.environ:
            self.environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
        return [self.python, str(Path(__file__).with_name("python_host.py"))]

    def greet(self, worker: WorkerProcess) -> None:
        path, function = self._entry
        listing = self.snapshot.repo.text("worktree", "list", "--porcelain").splitlines()
        # An editable install may point at any worktree of the repository.
        checkouts = [line.removeprefix("worktree ") for line in listing if line.startswith("worktree ")]
        order = {"checkouts": [str(self.snapshot.repo.root), *checkouts], "linked": self.linked}
        if problem := self.load(
            worker, **order, path=path, function=function, takes_request=self.takes_request
        ):
            remedy = (
                f"It ran under {self.python}. Install the module there, or set PROMPTREG_PYTHON to your "
                "project's interpreter. A module of your own must be known to git: `git add` it."
                if problem.startswith("ModuleNotFoundError")
                else "Fix the code. The function takes the request, and may take `trace`."
            )
            raise self.refusal(f"cannot load {self.settings.name}: {problem}", remedy)
