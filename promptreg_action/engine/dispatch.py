"""Makes the calls for a list of jobs, several at once, under one limit for each endpoint."""

import queue
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, Any

from promptreg_action.engine.jobs import Job
from promptreg_action.errors import UserError
from promptreg_action.providers.base import Answerer, Provider
from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Answer, NoAnswer

if TYPE_CHECKING:
    from promptreg_action.engine.look_ahead import LookAhead

LEAST_FAILURES_FOR_OUTAGE = 3
Arrival = tuple[Job, Answer | NoAnswer]


class Stopped(Exception):
    """Work that is not needed for a verdict has reached the limit that this names."""


def seconds_left(deadline: float | None) -> float | None:
    """Give the time that is left. Raises Stopped once the deadline has passed."""
    left = None if deadline is None else deadline - time.monotonic()
    if left is not None and left <= 0:
        raise Stopped("the hook's time limit")
    return left


class Dispatch:
    """This runs calls on an event loop or on daemon threads, so that Ctrl-C need not wait for a slow server.

    If `essential` refuses to answer, as for a wrong key, nothing more is sent to any provider.
    """

    def __init__(
        self, essential: Answerer | None, deadline: float | None, ahead: "LookAhead | None" = None
    ) -> None:
        self._ahead = ahead
        self._essential, self._deadline = essential if isinstance(essential, Provider) else None, deadline
        self._refusals: dict[Provider, UserError] = {}
        self.outages: dict[object, NoAnswer] = {}  # by the model's address, or else by its provider
        self._failures_in_a_row: Counter[object] = Counter()
        self._stopped = False
        self._tasks: list[Any] = []
        self._finished: queue.SimpleQueue[Arrival | Exception | None] = queue.SimpleQueue()

    def reason_not_sent(self, job: Job) -> NoAnswer | None:
        if refusal := self._refusals.get(job.provider):
            return NoAnswer(str(refusal), refusal=refusal)
        if self._essential and self._essential in self._refusals:
            return NoAnswer(str(self._refusals[self._essential]))
        return self.outages.get(_model_of(job.provider))

    def results(self, jobs: Sequence[Job]) -> Iterator[list[Arrival]]:
        """Send the jobs. Each list that is yielded has the results that have arrived since the last."""
        endpoints: defaultdict[object, deque[list[Job]]] = defaultdict(deque)
        for provider, group in groupby(jobs, key=lambda job: job.provider):
            own, size = list(group), provider.batch_size
            with self._noting_refusal(provider):
                if not self.reason_not_sent(own[0]):
                    provider.prepare()
            endpoints[provider.endpoint_key()] += (own[n : n + size] for n in range(0, len(own), size))
        trial = [endpoints[self._essential.endpoint_key()]] if self._essential else []
        if trial and trial[0] and len(endpoints) > 1:
            # One request goes first, so that a wrong key costs nothing at the other endpoint.
            yield from self._send([deque([trial[0].popleft()])])
        yield from self._send([batches for batches in endpoints.values() if batches])

    def _send(self, endpoints: list[deque[list[Job]]]) -> Iterator[list[Arrival]]:
        seconds_left(self._deadline)
        # torch aborts the process if it exits while another thread computes.
        here = deque(batch for batches in endpoints for batch in batches if batch[0].provider.runs_in_process)
        running, failure = 0, None
        for batches in [each for each in endpoints if not each[0][0].provider.runs_in_process]:
            provider, providers = batches[0][0].provider, {batch[0].provider for batch in batches}
            for _ in range(min(len(batches), *(batch[0].provider.concurrency for batch in batches))):
                if isinstance(provider, HostedProvider):
                    self._tasks.append(provider.start(self._work_on_the_loop(batches, providers)))
                else:
                    threading.Thread(target=self._work, args=[batches], daemon=True).start()
                running += 1
        while here or running:
            items, seconds = [], seconds_left(self._deadline)
            if here:
                self._work(deque([here.popleft()]))
                running += 1  # for the mark that it leaves when it ends
            else:
                with suppress(queue.Empty):
                    items.append(self._finished.get(timeout=seconds))
            items += [self._finished.get() for _ in range(self._finished.qsize())]
            running -= items.count(None)
            failure = failure or next((item for item in items if isinstance(item, Exception)), None)
            yield [item for item in items if isinstance(item, tuple)]
        if failure:  # only now, so that the answers that were on their way are not paid for twice
            raise failure

    def _taken(self, batches: deque[list[Job]]) -> Iterator[list[Job]]:
        with suppress(IndexError):  # another worker took the last
            while not self._stopped:
                if not self.reason_not_sent((batch := batches.popleft())[0]):
                    yield batch

    @contextmanager
    def _as_a_worker(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._stopped = True
            self._finished.put(error)
        finally:
            self._finished.put(None)

    @contextmanager
    def _noting_refusal(self, provider: Provider) -> Iterator[None]:
        try:
            yield
        except UserError as refusal:
            self._refusals.setdefault(provider, refusal)

    def _work(self, batches: deque[list[Job]]) -> None:
        with self._as_a_worker():
            for batch in self._taken(batches):
                self._call(batch)

    async def _work_on_the_loop(self, batches: deque[list[Job]], providers: set[Provider]) -> None:
        ahead, began = self._ahead, time.monotonic()
        with self._as_a_worker():
            for (job,) in self._taken(batches):
                assert isinstance(job.provider, HostedProvider)
                began = time.monotonic()
                with self._noting_refusal(job.provider):
                    call = ahead.answer(job) if ahead else job.provider.answer_later(job.request())
                    self._arrived([job], [await call], 0)
        if ahead:
            await ahead.work(providers, time.monotonic() - began, self._is_going_well)

    def _is_going_well(self) -> bool:
        return not (self._stopped or self._refusals or self.outages or any(self._failures_in_a_row.values()))

    def _call(self, batch: list[Job]) -> None:
        with self._noting_refusal(provider := batch[0].provider):
            requests, began = [job.request() for job in batch], time.monotonic()
            self._arrived(batch, list(provider.answer(requests)), (time.monotonic() - began) / len(batch))

    def _arrived(self, batch: list[Job], results: list[Answer | NoAnswer], seconds: float) -> None:
        provider, model = batch[0].provider, _model_of(batch[0].provider)
        for n, result in enumerate(results):
            if isinstance(result, Answer):
                self._failures_in_a_row[model] = 0
                results[n] = replace(
                    result, seconds=round(result.seconds or seconds, 4), created=result.created or time.time()
                )
                continue
            self._failures_in_a_row[model] += result.outage
            if self._failures_in_a_row[model] >= max(LEAST_FAILURES_FOR_OUTAGE, provider.concurrency):
                reason = f"not sent, after repeated failures: {batch[n].redactor.text(result.reason)}"
                self.outages[model] = NoAnswer(reason, outage=True)
        for arrival in zip(batch, results, strict=True):
            self._finished.put(arrival)

    def close(self) -> None:
        self._stopped = True
        for task in self._tasks:
            task.cancel()


def _model_of(provider: Provider) -> object:
    return provider.model_address() or provider
