"""Takes the model calls that an application makes through the cache and the budget. Each becomes a job."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.scheduler import finished
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer, Request

if TYPE_CHECKING:
    from promptreg_action.engine.scheduler import Budget, Scheduler

_Send = Callable[[], Awaitable[Answer | NoAnswer]]


@dataclass
class Batch:
    """What the cases that run at one time share. Once it has ended, its calls no longer count."""

    scheduler: Scheduler
    budget: Budget
    lock: threading.Lock  # the calls arrive on another thread than the scheduler's
    only_cached: str | None = None  # why nothing may be sent
    has_ended: bool = False
    under_way: dict[str, asyncio.Event] = field(default_factory=dict)
    responders: dict[Provider, Responder] = field(default_factory=dict)


@dataclass(frozen=True)
class CaseCalls:
    batch: Batch
    case: Job

    def afresh(self) -> CaseCalls:
        return replace(self, case=replace(self.case, oldest=self.batch.scheduler.began))

    def at_start(self) -> CaseCalls:
        return replace(self, case=replace(self.case, sample=0, oldest=0, is_stored=True))

    async def result(
        self, upstream: Provider, request: Request | None, send: _Send, *, is_paid: bool
    ) -> tuple[Answer | NoAnswer, bool]:
        batch, case = self.batch, self.case
        if request is None or not case.is_stored:
            return await self._sent(send, is_paid), False
        responder = batch.responders.setdefault(upstream, Responder(upstream))
        job = Job(responder, lambda: request, case.redactor, case.sample, case.oldest)
        while other := batch.under_way.get(job.key):  # the other side, or another instance, is making it
            await other.wait()
        with batch.lock:
            known = None if batch.has_ended else batch.scheduler.cached(job, batch.budget)
        if known:
            return known, True
        batch.under_way[job.key] = asyncio.Event()
        try:
            result = await self._sent(send, is_paid)
            with batch.lock:
                if isinstance(result, Answer) and result.steps and not batch.has_ended:
                    kept = finished(result, job)
                    # With its raw form, it serves this run and is never stored.
                    kept = kept if _is_whole(kept) and not kept.raw else replace(kept, raw=result)
                    batch.budget.seen.add(batch.scheduler.cache.add(job, kept).name)
            return result, False
        finally:
            batch.under_way.pop(job.key).set()

    async def _sent(self, send: _Send, is_paid: bool) -> Answer | NoAnswer:
        batch = self.batch
        with batch.lock:
            if batch.only_cached or batch.has_ended:
                return NoAnswer(batch.only_cached or "the run was stopped")
            if not batch.budget.allows(is_paid):
                batch.budget.capped = True
                return NoAnswer("not sent: max_calls was reached")
            batch.budget.live += is_paid
        result = await send()
        return replace(result, created=time.time()) if isinstance(result, Answer) else result


def _is_whole(reply: Answer) -> bool:
    """A reply that was redacted cannot be given to the application again."""
    return not reply.steps[0].redacted
