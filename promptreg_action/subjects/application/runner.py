"""Runs the cases of several applications on threads, under one limit."""

import queue
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import NamedTuple

from promptreg_action.engine.dispatch import LEAST_FAILURES_FOR_OUTAGE, seconds_left
from promptreg_action.engine.jobs import Job
from promptreg_action.errors import UserError
from promptreg_action.providers.base import Answerer
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.subjects.application.instance import Instance
from promptreg_action.subjects.application.pool import Pool


class Task(NamedTuple):
    """A task is one run of a case, and the pool that will make it."""

    job: Job
    query: str
    pool: Pool
    work: Callable[[Instance | None], Answer | NoAnswer]


class Runner:
    """This runs tasks on daemon threads, so that Ctrl-C need not wait for a slow application."""

    def __init__(self, essential: Answerer | None, deadline: float | None) -> None:
        """If `essential` refuses to answer, as for a wrong key, no other side runs either."""
        self._essential, self._deadline = essential, deadline
        self._stopped: dict[Answerer, NoAnswer] = {}
        self._failures_in_a_row: Counter[Answerer] = Counter()
        self._lock, self._turn = threading.Lock(), threading.Lock()

    def results(self, tasks: Sequence[Task], at_once: int) -> Iterator[tuple[Job, Answer | NoAnswer]]:
        waiting = _in_order(tasks)
        for own in waiting:
            try:
                if not self._reason_not_run(own[0].job.answerer):
                    own[0].job.answerer.prepare()
                    if own[0].job.answerer is self._essential:  # before the baseline spends anything
                        own[0].pool.prepare()
            except UserError as refusal:
                self._note(own[0].job, NoAnswer(str(refusal), refusal=refusal))
        finished: queue.SimpleQueue[tuple[Job, Answer | NoAnswer] | Exception] = queue.SimpleQueue()
        seconds_left(self._deadline)
        for _ in range(min(at_once, len(tasks))):
            threading.Thread(target=self._work, args=(waiting, finished.put), daemon=True).start()
        try:
            left = len(tasks)
            while left:
                with suppress(queue.Empty):
                    if isinstance(item := finished.get(timeout=seconds_left(self._deadline)), Exception):
                        raise item
                    left -= 1
                    yield item
        finally:
            with self._lock:
                waiting.clear()

    def _work(
        self,
        waiting: list[list[Task]],
        report: Callable[[tuple[Job, Answer | NoAnswer] | Exception], None],
    ) -> None:
        while True:
            with self._lock:
                takes_turns = any(own[0].pool.may_need_a_fixed_port for own in waiting if own)
            try:
                with self._turn if takes_turns else nullcontext():
                    if (done := self._next(waiting)) is None:
                        return None
            except Exception as error:
                return report(error)
            report(done)

    def _next(self, waiting: list[list[Task]]) -> tuple[Job, Answer | NoAnswer] | None:
        with self._lock:
            if not (own := next(filter(None, waiting), None)):
                return None
            reason = self._reason_not_run(own[0].job.answerer)
            position, instance = (0, None) if reason else own[0].pool.claim(each.query for each in own)
            task = own.pop(position)
        try:
            return task.job, reason or self._note(task.job, task.work(instance))
        except UserError as refusal:
            return task.job, self._note(task.job, NoAnswer(str(refusal), refusal=refusal))

    def _reason_not_run(self, code: Answerer) -> NoAnswer | None:
        essential = self._stopped.get(self._essential) if self._essential else None
        return self._stopped.get(code) or (
            NoAnswer(essential.reason) if essential and essential.refusal else None
        )

    def _note(self, job: Job, result: Answer | NoAnswer) -> Answer | NoAnswer:
        code = job.answerer
        if isinstance(result, Answer):
            self._failures_in_a_row[code] = 0
            return result
        self._failures_in_a_row[code] += result.outage
        if result.refusal:
            self._stopped.setdefault(code, NoAnswer(str(result.refusal), refusal=result.refusal))
        elif self._failures_in_a_row[code] >= max(LEAST_FAILURES_FOR_OUTAGE, code.concurrency):
            self._stopped.setdefault(
                code, NoAnswer(f"not sent, after repeated failures: {result.reason}", outage=True)
            )
        return self._stopped[code] if result.refusal else result


def _in_order(tasks: Sequence[Task]) -> list[list[Task]]:
    """Start one task of the first side, which is the candidate, then the other sides, and then its rest.

    That one task shows a wrong key early. The baseline comes before the rest because a broken candidate
    could use up state that both share, and then neither side would ever be seen to pass.
    """
    by_side: dict[Pool, list[Task]] = {}
    for task in tasks:
        by_side.setdefault(task.pool, []).append(task)
    first, *others = by_side.values()
    return [own for own in (first[:1], *others, first[1:]) if own]
