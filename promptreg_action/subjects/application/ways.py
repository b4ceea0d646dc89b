"""Ways to give an application a case: as a command, or as a function. `server.py` has the third."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping

from promptreg_action.records import NoAnswer
from promptreg_action.sandbox.copies import Copy
from promptreg_action.sandbox.process import WorkerLost, WorkerProcess
from promptreg_action.sandbox.program import Program
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.workers.hosts import start_host
from promptreg_action.suite.app_templates import AppInput


class Way(ABC):
    """A way in starts an application, and gives it a case."""

    def __init__(self, code: ApplicationCode, copy: Copy, variables: Mapping[str, str]) -> None:
        self.code, self.app, self.copy, self.variables = code, code.app, copy, variables
        self._running: Program | WorkerProcess | None = None

    @property
    def is_running(self) -> bool:
        """Say whether a process is waiting for the next case."""
        return self._running is not None

    def check(self) -> None:  # noqa: B027
        """Raise Refusal if it plainly cannot start."""

    def start(self) -> None:  # noqa: B027
        """Start the application. Raises Refusal if it does not start."""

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
    """This way in runs a command for each case."""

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
    """This way in calls a function in a worker."""

    def start(self) -> None:
        written, _, function = str(self.app.call).rpartition(":")
        path, variables = self.code.origin.path(written, "app", "call"), self.variables
        order = {"function": function, "is_application": True, "has_body": self.app.body is not None}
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
