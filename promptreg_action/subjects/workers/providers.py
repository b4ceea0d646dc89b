"""The `python` and `command` providers, whose workers speak promptreg's protocol."""

import json
import queue
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, get_args

from promptreg_action.change.scope import COMPLETE, INCOMPLETE
from promptreg_action.engine.traces.format import reported_step
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, Finish, NoAnswer, Request
from promptreg_action.sandbox.copies import Copy
from promptreg_action.sandbox.process import WorkerLost, WorkerProcess
from promptreg_action.sandbox.script_imports import files_imported_by
from promptreg_action.subjects.own_code import OwnCode
from promptreg_action.subjects.workers.hosts import start_host
from promptreg_action.suite.files import Files


class WorkerProvider(OwnCode, Provider):
    """This keeps a pool of processes with one request each, so user code need not be thread-safe."""

    takes_request = True  # else its parameters are a case's variables
    copy: Copy

    @abstractmethod
    def start_worker(self) -> WorkerProcess: ...

    def begin(self) -> None:
        super().begin()
        self.copy = self.sandbox.new_copy()
        self._idle: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()
        self._idle.put(self.start_worker())

    def _take(self) -> WorkerProcess:
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            return self.start_worker()

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        replies = (self.exchange({**self.body(request), "replay": _replay(request)}) for request in requests)
        return [reply if isinstance(reply, NoAnswer) else _read(reply) for reply in replies]

    def exchange(self, body: dict[str, Any]) -> dict[str, Any] | NoAnswer:
        worker, tidy = self._take(), self.copy.tidy
        try:
            reply = worker.ask(body, self.settings.timeout)
        except WorkerLost as lost:
            self.copy.stop(worker)
            return NoAnswer(tidy(str(lost)), outage=lost.timed_out)
        self._idle.put(worker)
        return {**reply, "error": tidy(str(reply["error"]))} if reply.get("error") else reply


def _replay(request: Request) -> dict[str, Any]:
    steps = [
        {key: getattr(step, key) for key in ("kind", "tool", "args", "response")} for step in request.frozen
    ]
    return {"steps": steps, "unrecorded": request.unrecorded}


def _read(reply: dict[str, Any]) -> Answer | NoAnswer:
    if reply.get("error"):
        return NoAnswer(reply["error"])
    calls = reply["tool_calls"] if isinstance(reply.get("tool_calls"), list) else []
    output = reply.get("output") or "" if calls else reply.get("output")
    if output is None:
        return NoAnswer("the provider returned nothing")
    finish, usage = reply.get("finish_reason"), reply.get("usage")
    steps = reply["steps"] if isinstance(reply.get("steps"), list) else []
    tokens = usage if isinstance(usage, dict) else {}
    return Answer(
        text=output if isinstance(output, str) else json.dumps(output, ensure_ascii=False),
        finish=next((known for known in get_args(Finish) if known == finish), "stop"),
        tool_calls=calls,
        steps=[reported_step(step) for step in steps if isinstance(step, dict)],
        input_tokens=tokens.get("input_tokens"),
        output_tokens=tokens.get("output_tokens"),
        model_version=str(reply["model"]) if reply.get("model") else None,
    )


class CommandProvider(WorkerProvider):
    """This provider runs a command that speaks the worker protocol."""

    @cached_property
    def _named_files(self) -> set[str]:
        return {*self.files_named_in(self.words), INCOMPLETE}

    def named_files(self) -> set[str]:
        return self._named_files

    def start_worker(self) -> WorkerProcess:
        self._files_read |= self.named_files()
        try:
            return self.copy.worker(self.copy.located(self.words), {})
        except OSError as error:
            problem = f"cannot start '{self.settings.name}': {self.copy.tidy(str(error))}"
            raise self.refusal(problem, "Check that it runs from the config file's folder.") from error


class FunctionProvider(WorkerProvider):
    """This provider calls a function in Python or JavaScript. With no file, it evaluates expressions."""

    @cached_property
    def _entry(self) -> tuple[str | None, str]:
        written, _, function = self.settings.name.rpartition(":")
        if path := written and self.origin.path(written, self.origin.model_key, "name"):
            Files(self.snapshot).text(path, self.origin.model_place("name"))
        return path or None, function

    @cached_property
    def _named_files(self) -> set[str]:
        return files_imported_by(self.snapshot, path) if (path := self._entry[0]) else set()

    def named_files(self) -> set[str]:
        return self._named_files

    def start_worker(self) -> WorkerProcess:
        path, function = self._entry
        is_python = bool(path and path.endswith(".py"))  # only there can every file that it reads be seen
        self._files_read |= {COMPLETE} if is_python else self.named_files()
        takes_request = self.takes_request and is_python
        return start_host(
            self,
            self.copy,
            path,
            {},
            function=function,
            takes_request=takes_request,
            is_a_check=not self.is_a_model,
        )
