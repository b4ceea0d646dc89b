"""Takes model calls through the cache and the budget one at a time, as an application makes them."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import finished
from promptreg_action.providers.base import Answerer
from promptreg_action.records import Answer, NoAnswer, Request


class ModelCall(NamedTuple):
    upstream: Answerer
    request: Request | None  # stands for the call in the cache; None if it cannot be cached
    send: Callable[[], Awaitable[Answer | NoAnswer]]  # a reply with no step is not kept
    is_paid: bool = True
    is_for_this_run: bool = False  # an earlier run's reply will not do, unless it is in a recording


class Gateway:
    """Serves the calls of the cases that run at one time. Once it is closed, calls no longer count."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self.lock = threading.Lock()  # guards the cache: calls arrive on the event loop's thread
        self._is_closed = False
        self._under_way: dict[str, asyncio.Event] = {}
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
        """Returns the reply, and whether it came from the cache."""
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

    async def _sent(self, call: ModelCall) -> Answer | NoAnswer:
        budget = self.models.budget
        with self.lock:
            if (reason := self.models.reason_not_to_send) or self._is_closed:
                return NoAnswer(reason or "the run was stopped")
            if not budget.allows(call.is_paid):
                budget.capped = True
                return NoAnswer("not sent: max_calls was reached")
            budget.live += call.is_paid
        result = await call.send()
        return replace(result, created=time.time()) if isinstance(result, Answer) else result


@dataclass(frozen=True)
class CaseCalls:
    """The calls of one run of a case. They take its sample number, its age limit and its redaction."""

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
