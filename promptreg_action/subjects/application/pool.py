"""One side's instances. It gives each run an instance that nothing earlier has left its mark on."""

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from promptreg_action.engine.model_calls import CaseCalls
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.sandbox.disposable import state_test
from promptreg_action.subjects.application.bypass import Bypass
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.application.conversation import query_of
from promptreg_action.subjects.application.exchanges import has_lost_stored_replies
from promptreg_action.subjects.application.instance import Instance
from promptreg_action.subjects.application.memory import was_sent
from promptreg_action.subjects.application.session import Exchange


class Pool:
    """A pool starts, reuses and retires one side's instances."""

    def __init__(self, code: ApplicationCode, ignored: Sequence[str]) -> None:
        self.bypass = Bypass(code)
        self.remembers_cases = False  # then each case gets a new process
        self._code, self._holds_state = code, state_test(ignored)
        self._harmless: set[str] = set()
        self._lock = threading.Lock()
        self._idle: list[Instance] = []
        self._all: list[Instance] = []
        self._read: set[str] = set()
        self._rewritten: set[str] = set()

    @property
    def may_need_a_fixed_port(self) -> bool:
        return bool(self._code.app.fixed_ports) and not self._code.has_moved_its_ports

    def prepare(self) -> None:
        """Make the first instance. Raises Refusal if its command does not exist."""
        if not self._all:
            self._all.append(instance := Instance(self._code, self._holds_state, self._harmless))
            self._idle.append(instance)

    def claim(self, queries: Iterator[str]) -> tuple[int, Instance | None]:
        """Pick an idle instance, and the first of the queries that its process has not had.

        Returns that query's position. With no instance, `run` makes one.
        """
        with self._lock:
            for position, query in enumerate(queries if self._idle else ()):
                for instance in self._idle:
                    if self.remembers_cases or query not in instance.memory.queries:
                        self._idle.remove(instance)
                        return position, instance
            return 0, self._idle.pop() if self._idle else None

    def run(self, instance: Instance | None, calls: CaseCalls) -> tuple[Answer | NoAnswer, list[Exchange]]:
        """Run a case on the instance, or on a new one. Raises Refusal if the application does not start."""
        if instance is None:
            self._all.append(instance := Instance(self._code, self._holds_state, self._harmless))
        try:
            result, exchanges = self._once(instance, calls, self.remembers_cases)
            if suspect := instance.memory.suspect:
                result, exchanges = self._once(instance, calls, True)
                if was_sent(suspect, exchanges):
                    self._harmless.add(suspect)
                else:
                    self.remembers_cases = True
            if has_lost_stored_replies(exchanges):
                result, exchanges = self._once(instance, calls.afresh(), True)
            self.bypass.note(exchanges, instance.traffic.read(), has_answered=isinstance(result, Answer))
            return result, exchanges
        finally:
            with self._lock:
                if instance in self._all:  # else the side was closed meanwhile
                    self._idle.append(instance)

    def _once(
        self, instance: Instance, calls: CaseCalls, needs_new_process: bool
    ) -> tuple[Answer | NoAnswer, list[Exchange]]:
        instance.make_ready(query_of(calls.case.request()), calls, needs_new_process=needs_new_process)
        return instance.run(calls)

    def file_use(self) -> tuple[set[str], set[str]]:
        """List the files that the instances have read in their copies, and those that they have written."""
        for instance in self._all:
            read, rewritten = instance.state.use()
            self._read |= read | (instance.copy.log.paths() - instance.copy.log.in_the_checkout())
            self._rewritten |= rewritten
        return self._read, self._rewritten

    def read_in_the_checkout(self) -> set[str]:
        return {path for instance in self._all for path in instance.copy.log.in_the_checkout()}

    def read_elsewhere(self) -> set[Path]:
        return {path for instance in self._all for path in instance.copy.log.elsewhere()}

    def as_left(self, path: str) -> Path | None:
        """Find a file as the application left it. Returns None if what it wrote has been undone since."""
        roots = [each.copy.root for each in self._all if each.state.is_rewritten_now(path)]
        roots += [each.copy.root for each in self._all if path not in self._rewritten]
        return next((root / path for root in roots if (root / path).is_file()), None)

    def as_checked_out(self, path: str) -> Path | None:
        return self._all[0].copy.root / path if self._all else None

    @property
    def python(self) -> str | None:
        return self._all[0].copy.python() if self._all else None

    def restarts(self) -> Counter[str]:
        """Count the restarts that each changed file caused."""
        return Counter(path for instance in self._all for path in instance.restarted_for)

    def close(self) -> None:
        with self._lock:
            instances, self._all, self._idle = self._all, [], []
        for instance in instances:
            instance.state.close()
