"""One instance of an application: its own copy, its own address at the proxy, and its process."""

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from promptreg_action.checks.replies import Unchecked
from promptreg_action.engine.model_calls import CaseCalls
from promptreg_action.providers.client import in_the_background
from promptreg_action.records import Answer, NoAnswer, Refusal
from promptreg_action.sandbox.state import State
from promptreg_action.subjects.application.bypass import TrafficLog
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.application.conversation import Conversation, query_of
from promptreg_action.subjects.application.exchanges import failures
from promptreg_action.subjects.application.masking import Mask
from promptreg_action.subjects.application.memory import Memory
from promptreg_action.subjects.application.outputs import answer_in, without_the_query
from promptreg_action.subjects.application.server import Server
from promptreg_action.subjects.application.session import Exchange, Session
from promptreg_action.subjects.application.ways import Command, Function
from promptreg_action.suite.app_templates import app_input
from promptreg_action.text import clip

LONGEST_RESET_SECONDS = 600


def _is_a_script(code: ApplicationCode) -> bool:
    """Say whether the command may be something other than Python or Node that goes on to start one."""
    return not (code.app.call or re.fullmatch(r"(.*/)?(python[\d.]*|node|uvicorn|flask)", code.words[0]))


class Instance:
    """An instance runs one case at a time."""

    def __init__(self, code: ApplicationCode, holds_state: Callable[[str], bool], harmless: set[str]) -> None:
        self._code, self._app, self._harmless = code, code.app, harmless
        self.copy, self._line = code.new_copy(), code.new_line()
        self.state = State(self.copy.root, holds_state, self.copy.put_back)
        self.memory = Memory(harmless)
        self.restarted_for: list[str] = []  # the first changed file, for each restart that one caused
        log = self.copy.log.file
        self.traffic = TrafficLog(log.with_name(f"traffic-{log.name}"), is_a_script=_is_a_script(code))
        self._variables = code.pointing.variables(self._line.url, self.traffic.file)
        self._results = log.with_name(f"stubs-{log.name}")  # those of the case that is running
        self._variables |= {"PROMPTREG_STUBS": str(self._results)} if code.stubbed.stubs else {}
        way = Command if code.app.run else Function if code.app.call else Server
        self._way = way(code, self.copy, self._variables)
        self._way.check()

    def make_ready(self, query: str, calls: CaseCalls, *, needs_new_process: bool) -> None:
        """Bring it to the state in which every case starts. Raises Refusal."""
        self._results.unlink(missing_ok=True)
        changed = self.state.changed_since_start()
        self.restarted_for += changed[-1:] if self._way.is_running else []
        if changed or needs_new_process or query in self.memory.queries or not self._way.is_running:
            self._way.stop()
            self.state.restore()
        if self._app.reset:
            self._before_the_case(self._reset, "during `reset`", calls)
            if self.state.changed_since_start():  # the process may hold the old files open
                self._way.stop()
        if not self._way.is_running:
            self.memory = Memory(self._harmless)
            self._before_the_case(self._way.start, "as it started", calls)
            self.state.note_start()

    def _reset(self) -> None:
        try:
            program = self.copy.program(self.copy.relocated(str(self._app.reset)), self._variables)
        except OSError as error:
            raise self._code.refusal(f"cannot start `reset`: {error}", "Run it again.", "reset") from error
        label = self.copy.snapshot.label
        problem = program.failure(lambda event: f"`reset` {event} for {label}", LONGEST_RESET_SECONDS)
        if problem or not program.has_children():  # a server that it started lasts until the side closes
            self.copy.stop(program)
        if problem:
            remedy = "It runs in a shell, in a copy of the config's folder, with the suite's `env`."
            raise self._code.refusal(self.copy.tidy(problem), remedy, "reset")

    def _before_the_case(self, action: Callable[[], None], when: str, calls: CaseCalls) -> None:
        """An application may call a model as it starts, for example to embed its documents."""
        refusal = None
        with self._listening(calls.at_start(), lambda *_: False, Mask(self.copy.root)) as session:
            try:
                action()
            except Refusal as error:
                refusal = error
        for exchange, failure in failures(session.exchanges):
            if refusal or failure.refusal or not exchange.abandoned.is_set():
                self._way.stop()
                raise failure.refusal or self._code.refusal(
                    f"{when}, {failure.reason}", "Fix that, and run again."
                )
        if refusal:
            raise refusal

    def run(self, calls: CaseCalls) -> tuple[Answer | NoAnswer, list[Exchange]]:
        case, session_id = calls.case, str(uuid.uuid4())
        if self._code.stubbed.stubs:
            self._results.write_text(json.dumps(dict(case.scenario.stubs) if case.scenario else {}), "ascii")
        conversation, mask = Conversation(case, calls.gateway), Mask(self.copy.root, session_id)
        with self._listening(calls, partial(self.memory.holds_back, conversation.requests), mask) as session:
            while request := conversation.next_request(mask):
                began = time.monotonic()
                given = app_input(
                    self._app, request, session_id, conversation.turn, self._code.request_variables
                )
                output = self._way.reply(given)
                seconds = time.monotonic() - began
                answer = self._answer_in(output, query_of(request)) if isinstance(output, str) else output
                conversation.note(answer, seconds, len(session.exchanges))
        for query, exchanges in conversation.exchanges_by_turn(session.exchanges):
            self.memory.note(query, exchanges)
        return conversation.result(session.exchanges, mask), session.exchanges

    def _answer_in(self, output: str, query: str) -> str | NoAnswer:
        try:
            text = answer_in(output, self._app.answer)
        except Unchecked:
            text = None
        if text is not None:
            return text if self._app.answer else without_the_query(text, query)
        # A stream reports an error at its end.
        end = clip(" ".join(self.copy.tidy(output)[-1000:].split())[::-1], 200)[::-1]
        event = (
            "`answer` selects nothing in the application's output"
            if self._app.answer
            else "its stream failed"
        )
        return self._way.failure(self._way.explain(f"{event}: {end}"))

    @contextmanager
    def _listening(
        self, calls: CaseCalls, holds_back: Callable[[Exchange, list[Exchange]], bool], mask: Mask
    ) -> Iterator[Session]:
        self._line.session = session = Session(calls, mask, holds_back)
        try:
            yield session
        finally:
            in_the_background(session.end(self._app.timeout)).result()
            self._line.session = None
