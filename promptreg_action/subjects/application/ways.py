"""The three ways to give an application a case: as a command, a function or a server."""

import http.client
import json
import shlex
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

from promptreg_action.records import NoAnswer
from promptreg_action.sandbox.copies import Copy
from promptreg_action.sandbox.process import WorkerLost, WorkerProcess
from promptreg_action.sandbox.program import Program
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.workers.hosts import start_host
from promptreg_action.suite.app_templates import AppInput

_PORTS_GIVEN_OUT: set[int] = set()


class Way(ABC):
    def __init__(self, code: ApplicationCode, copy: Copy, variables: Mapping[str, str]) -> None:
        self.code, self.app, self.copy, self.variables = code, code.app, copy, variables
        self._running: Program | WorkerProcess | None = None

    @property
    def is_running(self) -> bool:
        """Whether a process is waiting for the next case."""
        return self._running is not None

    def check(self) -> None:  # noqa: B027
        """Raise Refusal if it plainly cannot start."""

    def start(self) -> None:  # noqa: B027
        """Raises Refusal if it does not start."""

    def stop(self) -> None:
        if self._running:
            self.copy.stop(self._running)
        self._running = None

    @abstractmethod
    def reply(self, given: AppInput) -> str | NoAnswer: ...

    def explain(self, event: str) -> str:
        """Add the end of its log, if it keeps one."""
        return event

    def failure(self, reason: str, *, timed_out: bool = False) -> NoAnswer:
        refusal = self.code.refusal(
            self.copy.tidy(reason), "Every case failed. Fix the application or `app`."
        )
        return NoAnswer(refusal.problem, outage=timed_out, rejection=refusal)

    def launch(self, words: list[str], variables: dict[str, str], stdin: str = "") -> Program:
        try:
            return self.copy.program(self.copy.located(words), {**self.variables, **variables}, stdin)
        except (OSError, ValueError) as error:
            problem = f"cannot start '{words[0]}': {self.copy.tidy(str(error))}"
            remedy = (
                "Check that it runs from the config file's folder. Programs are looked for in "
                f"node_modules/.bin, in the environment of {self.copy.python()}, and on PATH."
            )
            if self.copy.snapshot.repo.tracks_a_virtualenv:
                remedy += " A virtual environment that git tracks is not used: `git rm -r --cached .venv`."
            raise self.code.refusal(problem, remedy) from error


class Command(Way):
    def check(self) -> None:
        first = self.code.words[0]
        if "/" not in first and "{{" not in first and self.copy.located([first]) == [first]:
            self.copy.stop(self.launch([first], {}))  # it fails, and says why

    def reply(self, given: AppInput) -> str | NoAnswer:
        program = self.launch(list(map(self.copy.relocated, given.words)), {}, given.stdin)
        try:
            if (status := program.wait(self.app.timeout)) == 0:
                return program.output()
            event = (
                f"gave no answer in {self.app.timeout:g} s"
                if status is None
                else f"exited with status {status}"
            )
            return self.failure(program.explain(f"the application {event}"), timed_out=status is None)
        finally:
            self.copy.stop(program)


class Function(Way):
    def start(self) -> None:
        written, _, function = str(self.app.call).rpartition(":")
        path, variables = self.code.origin.path(written, "app", "call"), self.variables
        order = {"function": function, "is_application": True}
        self._running = self._worker = start_host(self.code, self.copy, path, variables, **order)

    def reply(self, given: AppInput) -> str | NoAnswer:
        try:
            argument = {**given.arguments, "session": given.session, "turn": given.turn}
            reply = self._worker.ask({"argument": argument}, self.app.timeout)
        except WorkerLost as lost:
            self.stop()
            return self.failure(str(lost), timed_out=lost.timed_out)
        kind, _, problem = str(reply.get("error")).partition(": ")
        if kind == "CannotConverse":
            remedy = "Add one of them, or describe the call under `body`. See docs/conversations.md."
            raise self.code.refusal(f"a case is a conversation, and {problem}", remedy, "call")
        if reply.get("error") or (output := reply.get("output")) is None:
            return self.failure(str(reply.get("error") or "the function returned nothing"))
        return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)


class Server(Way):
    def start(self) -> None:
        self._port = port = _free_port()
        words = [
            self.copy.relocated(word).replace("{port}", str(port))
            for word in shlex.split(str(self.app.start))
        ]
        self._running = self._program = self.launch(words, {"PORT": str(port)})
        self._host = urlsplit(str(self.app.url).replace("{port}", "1")).hostname or ""
        deadline = time.monotonic() + self.app.timeout
        while (status := self._program.wait(0.02)) is None and time.monotonic() < deadline:
            try:
                socket.create_connection((self._host, port), timeout=1).close()
            except OSError:
                continue
            return
        event = (
            f"exited with status {status}"
            if status is not None
            else f"did not listen in {self.app.timeout:g} s"
        )
        problem = self.copy.tidy(self.explain(f"the server {event}"))
        self.stop()
        remedy = "It must stay in the foreground, and listen on the port in {port} or in the variable PORT."
        raise self.code.refusal(problem, remedy, "start")

    def reply(self, given: AppInput) -> str | NoAnswer:
        try:
            status, text = self._exchange(given)
        except (OSError, http.client.HTTPException) as error:
            # It may still be working on this case, and its model calls would count for the next.
            timed_out = isinstance(error, TimeoutError)
            event = f"gave no answer in {self.app.timeout:g} s" if timed_out else f"broke off ({error})"
            self._program.wait(0.1)
            failure = self.failure(self.explain(f"the server {event}"), timed_out=timed_out)
            self.stop()
            return failure
        if status < 300:
            return text
        event = f"the server answered HTTP {status}: {' '.join(self.copy.tidy(text).split())[:200]}"
        return self.failure(self.explain(event) if status >= 500 else event)

    def explain(self, event: str) -> str:
        return self._program.explain(event)

    def _exchange(self, given: AppInput) -> tuple[int, str]:
        deadline, content = time.monotonic() + self.app.timeout, b""
        with closing(http.client.HTTPConnection(self._host, self._port, timeout=self.app.timeout)) as server:
            data = None if given.body is None else json.dumps(given.body).encode()
            server.request(
                "POST" if data else "GET", given.target, data, {"content-type": "application/json"}
            )
            reply = server.getresponse()
            while piece := reply.read1():
                content += piece
                if time.monotonic() > deadline:
                    raise TimeoutError
            if reply.length:
                raise http.client.IncompleteRead(content)
            return reply.status, content.decode(errors="replace")


def way_into(code: ApplicationCode, copy: Copy, variables: Mapping[str, str]) -> Way:
    kind = Command if code.app.run else Function if code.app.call else Server
    return kind(code, copy, variables)


def _free_port() -> int:
    """A server takes a while to claim its port, and meanwhile the system may offer the same one again."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _PORTS_GIVEN_OUT:
            _PORTS_GIVEN_OUT.add(port)
            return port
