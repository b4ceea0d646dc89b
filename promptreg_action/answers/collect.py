"""Gets a side's answers: from the cache where it can, and from the provider for the rest."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace

from promptreg_action.answers.cache import Cache
from promptreg_action.answers.providers.base import Provider
from promptreg_action.answers.records import Answer, NoAnswer, Request
from promptreg_action.answers.responder import Question, Responder

# Given a title and a number of calls, gives a function to call after each.
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
LEAST_FAILURES_FOR_OUTAGE = 3


def no_progress(title: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


class Stopped(Exception):
    """Work that is not needed for a verdict has reached the limit that this names."""


@dataclass
class Calls:
    """One suite's account. An answer that serves both sides counts once."""

    live: int = 0
    cached: int = 0
    most: int | None = None
    capped: bool = False
    deadline: float | None = None  # on the monotonic clock
    seen: set[str] = field(default_factory=set)


class Collector:
    def __init__(self, cache: Cache, progress: Progress = no_progress) -> None:
        self.cache = cache
        self.began = time.time()
        self._progress = progress
        self._failures: dict[str, NoAnswer] = {}

    def cached(
        self, responder: Responder, question: Question, calls: Calls, since: float = 0
    ) -> Answer | None:
        found = self.cache.find(responder, responder.key(question), min(since, self.began))
        if found is None:
            return None
        name, answer = found
        calls.cached += name not in calls.seen
        calls.seen.add(name)
        return answer

    def collect(
        self, responder: Responder, questions: Sequence[Question], calls: Calls, title: str, since: float
    ) -> list[Answer | NoAnswer]:
        """Cached answers from before `since` are asked for again.

        Raises Refusal if the provider will answer nothing; what arrived before that is kept.
        """
        keys = [responder.key(question) for question in questions]
        results: dict[str, Answer | NoAnswer] = {}
        missing: dict[str, Request] = {}
        for key, question in zip(keys, questions, strict=True):
            if known := self.cached(responder, question, calls, since) or self._failures.get(key):
                results[key] = known
            else:
                missing[key] = question.request
        if missing and (calls.capped or (calls.most is not None and calls.live + len(missing) > calls.most)):
            calls.capped = True
            results.update(dict.fromkeys(missing, NoAnswer("not asked: max_calls was reached")))
        elif missing:
            results.update(self._ask(responder, missing, calls, title))
        return [results[key] for key in keys]

    def _ask(
        self, responder: Responder, missing: dict[str, Request], calls: Calls, title: str
    ) -> dict[str, Answer | NoAnswer]:
        provider = responder.provider
        results: dict[str, Answer | NoAnswer] = {}
        self.cache.store.expect_writes()
        with self._progress(title, len(missing)) as advance:
            provider.prepare()
            dispatch = _Dispatch(provider, missing, calls.deadline)
            with closing(dispatch):
                for key, result in dispatch.results():
                    results[key] = result
                    calls.live += 1
                    if isinstance(result, Answer):
                        calls.seen.add(self.cache.add(responder, key, result))
                    advance()
        if dispatch.outage:
            results.update({key: dispatch.outage for key in missing if key not in results})
        if not provider.runs_repository_code:  # the other side's code may be the one that works
            self._failures.update(
                {k: result for k, result in results.items() if isinstance(result, NoAnswer)}
            )
        return results


class _Dispatch:
    """Runs the calls on daemon threads, so that Ctrl-C need not wait for a slow server."""

    def __init__(self, provider: Provider, requests: dict[str, Request], deadline: float | None) -> None:
        self._deadline = deadline
        self.outage: NoAnswer | None = None
        self._provider = provider
        self._stopped = False
        self._failures_in_a_row = 0
        self._finished: queue.SimpleQueue[tuple[str, Answer | NoAnswer] | Exception | None] = (
            queue.SimpleQueue()
        )
        self._waiting: queue.SimpleQueue[list[tuple[str, Request]]] = queue.SimpleQueue()
        items = list(requests.items())
        for start in range(0, len(items), provider.batch_size):
            self._waiting.put(items[start : start + provider.batch_size])

    def results(self) -> Iterator[tuple[str, Answer | NoAnswer]]:
        if self._provider.runs_in_process:
            # torch aborts the process if it exits while another thread computes.
            while not self._stopped and not self._waiting.empty():
                self._seconds_left()
                yield from self._call(self._waiting.get())
            return
        self._seconds_left()
        running = min(self._provider.concurrency, self._waiting.qsize())
        for _ in range(running):
            threading.Thread(target=self._work, daemon=True).start()
        failure = None
        while running:
            try:
                item = self._finished.get(timeout=self._seconds_left())
            except queue.Empty:
                continue
            if isinstance(item, tuple):
                yield item
            elif item is None:
                running -= 1
            else:
                failure = failure or item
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

    def _call(self, batch: list[tuple[str, Request]]) -> Iterator[tuple[str, Answer | NoAnswer]]:
        began = time.monotonic()
        results = self._provider.answer([request for _, request in batch])
        seconds = round((time.monotonic() - began) / len(batch), 4)
        for (key, _), result in zip(batch, results, strict=True):
            if isinstance(result, Answer):
                self._failures_in_a_row = 0
                yield key, replace(result, seconds=seconds, created=time.time())
                continue
            self._failures_in_a_row += result.outage
            if self._failures_in_a_row >= max(LEAST_FAILURES_FOR_OUTAGE, self._provider.concurrency):
                self.outage = NoAnswer(f"not asked, after repeated failures: {result.reason}", outage=True)
                self._stopped = True
            yield key, result

    def close(self) -> None:
        self._stopped = True
