"""Keeps a hosted model's connections busy with the next round's jobs, while a round waits for a slow call."""

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Iterable

from promptreg_action.engine.jobs import Job
from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Answer, NoAnswer

LEAST_PATIENCE = 1.0  # seconds


class LookAhead:
    """This holds the calls that were made early. Nothing reads one until its job is sent in the usual way."""

    def __init__(self) -> None:
        self._waiting: deque[Job] = deque()
        self._started: dict[str, tuple[Job, asyncio.Task[Answer | NoAnswer]]] = {}  # by the job's key
        self._sent: set[str] = set()  # two cases may send the same request

    def offer(self, jobs: Iterable[Job]) -> None:
        self._waiting = deque(job for job in jobs if not self.has_started(job))

    def has_started(self, job: Job) -> bool:
        return job.key in self._started

    async def answer(self, job: Job) -> Answer | NoAnswer:
        """Take the job's early call if it has one, and otherwise make the call."""
        self._sent.add(job.key)
        early = self._started.pop(job.key, None)
        return await (early[1] if early else _call(job))

    async def work(
        self, providers: Collection[object], usual_seconds: float, goes_on: Callable[[], bool]
    ) -> None:
        """Use an idle connection. Waiting as long as a call takes spares a round that has no slow call."""
        waiting = self._waiting
        await asyncio.sleep(max(usual_seconds, LEAST_PATIENCE))
        while waiting and goes_on():
            if (job := waiting.popleft()).provider in providers and job.key not in self._sent:
                self._started[job.key] = job, (task := asyncio.create_task(_call(job)))
                await asyncio.wait([task])  # the call goes on if the round ends first

    def abandon(self) -> list[tuple[Job, Answer | NoAnswer]]:
        """End the early calls that no round took, and give what came of each."""
        if not (started := list(self._started.values())):
            return []
        self._started = {}

        async def ended() -> list[Answer | NoAnswer | BaseException]:
            for _, task in started:
                task.cancel()
            return await asyncio.gather(*(task for _, task in started), return_exceptions=True)

        results = asyncio.run_coroutine_threadsafe(ended(), started[0][1].get_loop()).result()
        return [
            (job, result if isinstance(result, Answer) else NoAnswer("not needed"))
            for (job, _), result in zip(started, results, strict=True)
        ]


async def _call(job: Job) -> Answer | NoAnswer:
    assert isinstance(job.provider, HostedProvider)
    return await job.provider.answer_later(job.request())
