"""Takes model calls through the cache and the budget one at a time, as an application makes them."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from promptreg_action.engine.dispatch import Dispatch
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import finished
from promptreg_action.providers.base import Answerer
from promptreg_action.records import Answer, NoAnswer, Request


class ModelCall(NamedTuple):
    """This is one request that an application made to a model, and the means to send it."""

    upstream: Answerer
    request: Request | None  # stands for the call in the cache; None if it cannot be cached
    send: Callable[[], Awaitable[Answer | NoAnswer]]  # a reply with no step is not kept
    is_paid: bool = True
    is_for_this_run: bool = False  # an earlier run's reply will not do, unless it is in a recording


class Gateway:
    """A gateway serves the calls of the cases that run at one time.

    Once it is closed, calls no longer count.
    """

    def __init__(self, models: Models) -> None:
        self.models = models
        self.lock = threading.Lock()  # guards the cache: calls arrive on the event loop's thread
        self._is_closed = False
        self._under_way: dict[str, asyncio.Event] = {}
        self._asking: dict[object, threading.Lock] = {}
        self._responders: dict[Answerer, Responder] = {}

    def close(self) -> None:
        with self.lock:
            self._is_closed = True

    def job(self, upstream: Answerer, request: Request, case: Job) -> Job:
        responder = self._responders.setdefault(upstream, Responder(upstream))
        return Job(responder, lambda: request, case.redactor, case.sample, case.oldest)

    def cached(self, job: Job) -> Answer | None:
        with self.lock:
            return None if self._is_closed else self.models.scheduler.cached(job, self.models.budget)

    def recorded_requests(self, upstream: Answerer) -> list[list[dict[str, Any]]]:
        """List the messages of each request to that server in this run or its recording."""
        with self.lock:
            answers = self.models.scheduler.cache.answers(Responder(upstream))
        return [answer.trace()["prompt"]["assembled"] for answer in answers]

    async def result(self, call: ModelCall, case: Job) -> tuple[Answer | NoAnswer, bool]:
        """Give the call's reply, and whether it came from the cache."""
        if call.request is None or not case.is_stored:
            return await self._sent(call), False
        scheduler, job = self.models.scheduler, self.job(call.upstream, call.request, case)
        if call.is_for_this_run and not self.models.reason_not_to_send:
            job = replace(job, oldest=scheduler.began)
        while other := self._under_way.get(job.key):  # the other side, or another instance, is making it
            await other.wait()
        if known := self.cached(job):
            return known, True
        self._under_way[job.key] = asyncio.Event()
        try:
            result = await self._sent(call)
            with self.lock:
                if isinstance(result, Answer) and result.steps and not self._is_closed:
                    kept = finished(result, job)
                    # A redacted reply cannot be given to the application again. With its raw form, it
                    # serves this run and is never stored.
                    kept = replace(kept, raw=result) if kept.raw or kept.steps[0].redacted else kept
                    self.models.budget.seen.add(scheduler.cache.add(job, kept).name)
            return result, False
        finally:
            self._under_way.pop(job.key).set()

    def _charged(self, calls: int) -> NoAnswer | None:
        """Count a call that is about to be sent, or say why it must not be."""
        budget = self.models.budget
        with self.lock:
            if (reason := self.models.reason_not_to_send) or self._is_closed:
                return NoAnswer(reason or "the run was stopped")
            if not budget.allows(calls):
                budget.capped = True
                return NoAnswer("not sent: max_calls was reached")
            budget.live += calls
        return None

    async def _sent(self, call: ModelCall) -> Answer | NoAnswer:
        result = self._charged(call.is_paid) or await call.send()
        return replace(result, created=time.time()) if isinstance(result, Answer) else result

    def answer_of_the_user(self, job: Job) -> Answer | NoAnswer:
        """Ask the simulated user from a case's own thread. Two sides that ask the same share one reply."""
        scheduler, budget, provider = self.models.scheduler, self.models.budget, job.provider
        with self._asking.setdefault(provider if provider.runs_in_process else job.key, threading.Lock()):
            with self.lock:
                before, known = budget.cached, None if self._is_closed else scheduler.cached(job, budget)
                budget.user_cached += budget.cached - before
            if settled := known or self._charged(1):
                return settled
            with closing(Dispatch(None, None)) as dispatch:
                with self._asking.setdefault("preparing", threading.Lock()):
                    provider.prepare()
                arrivals = [result for batch in dispatch.results([job]) for _, result in batch]
                result = arrivals[0] if arrivals else dispatch.reason_not_sent(job) or NoAnswer("not sent")
            with self.lock:
                budget.user_live += 1
                if isinstance(result, Answer) and not self._is_closed:
                    budget.seen.add(scheduler.cache.add(job, result := finished(result, job)).name)
            return result


@dataclass(frozen=True)
class CaseCalls:
    """This makes the calls of one run of a case, with its sample number, its age limit and its redaction."""

    gateway: Gateway
    case: Job

    def afresh(self) -> CaseCalls:
        return replace(self, case=replace(self.case, oldest=self.gateway.models.scheduler.began))

    def at_start(self) -> CaseCalls:
        """Give the calls that are made before a case, and belong to none."""
        return replace(self, case=replace(self.case, sample=0, oldest=0, is_stored=True))

    async def result(self, call: ModelCall) -> tuple[Answer | NoAnswer, bool]:
        return await self.gateway.result(call, self.case)

    def cached(self, upstream: Answerer, request: Request) -> Answer | None:
        return self.gateway.cached(self.gateway.job(upstream, request, self.case))
