"""Makes a provider's calls, several at once."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer, Request

LEAST_FAILURES_FOR_OUTAGE = 3
Result = tuple[str, Answer | NoAnswer]


class Stopped(Exception):
    """Work that is not needed for a verdict has reached the limit that this names."""


class Dispatch:
    """Runs the calls on daemon threads, so that Ctrl-C need not wait for a slow server."""

    def __init__(self, provider: Provider, requests: dict[str, Request], deadline: float | None) -> None:
        self._deadline = deadline
        self.outage: NoAnswer | None = None
        self._provider = provider
        self._stopped = False
        self._failures_in_a_row = 0
        self._finished: queue.SimpleQueue[Result | Exception | None] = queue.SimpleQueue()
        self._waiting: queue.SimpleQueue[list[tuple[str, Request]]] = queue.SimpleQueue()
        items = list(requests.items())
        for start in range(0, len(items), provider.batch_size):
            self._waiting.put(items[start : start + provider.batch_size])

    def results(self) -> Iterator[list[Result]]:
        """Each time, all that have arrived meanwhile."""
        if self._provider.runs_in_process:
            # torch aborts the process if it exits while another thread computes.
            while not self._stopped and not self._waiting.empty():
                self._seconds_left()
                yield list(self._call(self._waiting.get()))
            return
        self._seconds_left()
        running = min(self._provider.concurrency, self._waiting.qsize())
        for _ in range(running):
            threading.Thread(target=self._work, daemon=True).start()
        failure = None
        while running:
            try:
                items = [self._finished.get(timeout=self._seconds_left())]
            except queue.Empty:
                continue
            items += [self._finished.get() for _ in range(self._finished.qsize())]
            running -= items.count(None)
            failure = failure or next((item for item in items if isinstance(item, Exception)), None)
            if arrived := [item for item in items if isinstance(item, tuple)]:
                yield arrived
        if failure:  # only now, so that the answers that were on their way are not paid for twice
            raise failure

    def _seconds_left(self) -> float | None:
        left = None if self._deadline is None else self._deadline - time.monotonic()
        if left is not None and left <= 0:
            raise Stopped("the hook's time limit")
        return left

    def _work(self) -> None:
        try:
            while not self._stopped:
                for result in self._call(self._waiting.get_nowait()):
                    self._finished.put(result)
        except queue.Empty:
            pass
        except Exception as error:
            self._stopped = True
            self._finished.put(error)
        finally:
            self._finished.put(None)

    def _call(self, batch: list[tuple[str, Request]]) -> Iterator[Result]:
        began = time.monotonic()
        results = self._provider.answer([request for _, request in batch])
        seconds = (time.monotonic() - began) / len(batch)
        for (key, _), result in zip(batch, results, strict=True):
            if isinstance(result, Answer):
                self._failures_in_a_row = 0
                yield key, replace(result, seconds=round(result.seconds or seconds, 4), created=time.time())
                continue
            self._failures_in_a_row += result.outage
            if self._failures_in_a_row >= max(LEAST_FAILURES_FOR_OUTAGE, self._provider.concurrency):
                self.outage = NoAnswer(f"not asked, after repeated failures: {result.reason}", outage=True)
                self._stopped = True
            yield key, result

    def close(self) -> None:
        self._stopped = True
