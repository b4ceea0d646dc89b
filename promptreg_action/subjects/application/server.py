"""Starts an application's server, and sends it a case."""

import http.client
import shlex
import time
from collections.abc import Mapping
from typing import ClassVar

from promptreg_action.records import NoAnswer
from promptreg_action.sandbox.copies import Copy
from promptreg_action.sandbox.ports import Address, MovedPorts, accepts, free_port
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.application.visit import StepFailed, Visit
from promptreg_action.subjects.application.ways import Way
from promptreg_action.suite.app_settings import split_address
from promptreg_action.suite.app_templates import (
    CARRY_A_CONVERSATION,
    AppInput,
    cannot_converse,
    holds_the_query,
    names_in,
)


class Server(Way):
    """This way in starts a server, and sends it each case over HTTP."""

    # The instance that listens on a fixed port itself, because no hook could move it. The runner then
    # gives out one case at a time, so that instance is idle whenever another one starts.
    _holders: ClassVar[dict[int, "Server"]] = {}

    def __init__(self, code: ApplicationCode, copy: Copy, variables: Mapping[str, str]) -> None:
        super().__init__(code, copy, variables)
        self._host = split_address(str(self.app.url))[0]
        self._addresses: dict[int | None, Address] = {}  # by the port in the config

    def start(self) -> None:
        fixed, port, log = self.app.fixed_ports, free_port(), self.copy.log.file
        moved = MovedPorts(log.with_name(f"ports-{log.name}"))
        for held in () if self.code.has_moved_its_ports else fixed & self._holders.keys():
            self._holders.pop(held).stop()
        taken = {each for each in fixed if accepts((self._host, each))}
        words = [
            self.copy.relocated(word).replace("{port}", str(port))
            for word in shlex.split(str(self.app.start))
        ]
        variables = moved.variables(redirects=True) if fixed else {"PORT": str(port)}
        self._running = self._program = self.launch(words, variables)

        def listening(written: int | None) -> Address | None:
            if written and (address := moved.listening().get(written)):
                return address
            is_ours = not (written in taken or (written and self.code.has_moved_its_ports))
            return (
                (self._host, written or port) if is_ours and accepts((self._host, written or port)) else None
            )

        deadline = time.monotonic() + self.app.timeout
        while (status := self._program.wait(0.02)) is None and time.monotonic() < deadline:
            found = {step.port: address for step in self.app.steps if (address := listening(step.port))}
            if len(found) == (len(fixed) or 1):
                self._addresses, unmoved = found, {each for each in fixed if found[each][1] == each}
                self._holders.update(dict.fromkeys(unmoved, self))
                self.code.has_moved_its_ports = not unmoved
                return
        raise self._not_started(status, sorted(taken - moved.listening().keys()))

    def _not_started(self, status: int | None, taken: list[int]) -> Exception:
        event = (
            f"did not listen in {self.app.timeout:g} s" if status is None else f"exited with status {status}"
        )
        problem = self.copy.tidy(self.explain(f"the server {event}"))
        self.stop()
        if taken:
            problem = f"another program has port {taken[0]}, and {problem}"
            remedy = "Stop that program. Or put {port} in `url`, and in `start` unless the server reads PORT."
        elif self.app.fixed_ports:
            remedy = "It must stay in the foreground, and listen on the port in `url`."
        else:
            remedy = (
                "It must stay in the foreground, and listen on the port in {port} or in the variable PORT."
            )
        return self.code.refusal(problem, remedy, "start")

    def reply(self, given: AppInput) -> str | NoAnswer:
        try:
            return self._reply(given)
        except StepFailed as failed:
            event = " ".join(self.copy.tidy(str(failed)).split())[:300]
            return self.failure(self.explain(event) if failed.status >= 500 else event)
        except (OSError, http.client.HTTPException) as error:
            # It may still be working on this case, and its model calls would count for the next.
            timed_out = isinstance(error, TimeoutError)
            event = f"gave no answer in {self.app.timeout:g} s" if timed_out else f"broke off ({error})"
            self._program.wait(0.1)
            failure = self.failure(self.explain(f"the server {event}"), timed_out=timed_out)
            self.stop()
            return failure

    def _reply(self, given: AppInput) -> str:
        if (given.turn or 1) == 1:
            self._visit = Visit(self.app, self._addresses)
        elif not (self._visit.has_state or names_in(self.app) & CARRY_A_CONVERSATION):
            error = cannot_converse("a case", self.code.origin.place("app"))
            raise self.code.refusal(error.problem, error.remedy, "url")
        for step in (each for each in self.app.before if (given.turn or 1) == 1 or holds_the_query(each)):
            self._visit.send(step, given.filler)
        return self._visit.send(self.app.steps[-1], given.filler)

    def explain(self, event: str) -> str:
        return self._program.explain(event)
