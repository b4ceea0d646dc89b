"""Runs jobs: takes what it can from the cache, and sends the rest within a budget."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from promptreg_action.digest import digest
from promptreg_action.engine.cache import Cache, CacheEntry, trace_fields
from promptreg_action.engine.dispatch import Dispatch
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.store import Store
from promptreg_action.engine.traces.format import build_trace
from promptreg_action.providers.base import Answerer
from promptreg_action.providers.hosted import HostedProvider
from promptreg_action.records import Answer, Calls, NoAnswer
from promptreg_action.values import listed

if TYPE_CHECKING:
    from promptreg_action.engine.look_ahead import LookAhead

NOT_RECORDED = "it is not in the recording"
RUNS_REMEMBERED = 500
UNKNOWN_RUN_SECONDS = 3 * 3600
# Given a title and a number of calls, gives a function that is told how many more are done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
_Results = dict[tuple[Responder, str], Answer | NoAnswer]  # by the job's identity
Call = tuple[str, str]  # a job's key, and the state of the code that would answer it


@dataclass
class Budget:
    """A budget counts one suite's model calls. An answer that serves both sides counts once."""

    most: int | None = None
    live: int = 0
    cached: int = 0
    judge_live: int = 0  # of `live`
    judge_cached: int = 0
    user_live: int = 0  # the simulated user's
    user_cached: int = 0
    answers: int = 0  # of the subject, live or cached; one may take several calls
    capped: bool = False
    deadline: float | None = None  # on the monotonic clock
    seen: set[str] = field(default_factory=set)

    @property
    def calls(self) -> Calls:
        return Calls(
            self.live, self.cached, self.judge_live, self.judge_cached, self.user_live, self.user_cached
        )

    def allows(self, calls: int) -> bool:
        return not calls or not (self.capped or (self.most is not None and self.live + calls > self.most))


class Scheduler:
    """The scheduler runs all jobs that are known beforehand, for every suite of a run."""

    def __init__(self, store: Store, progress: Progress | None = None, *, offline: bool = False) -> None:
        self.files = FileRecord(store)
        self.cache = Cache(store, self.files)
        self.offline = offline
        self.began = time.time()
        self.progress = progress or (lambda title, total: nullcontext(lambda done: None))
        self._failures: dict[str, NoAnswer] = {}
        self._down: dict[object, NoAnswer] = {}  # by the model's address
        self._ahead: LookAhead | None = None

    def run(
        self, jobs: Sequence[Job], budget: Budget, title: str, essential: Answerer | None = None
    ) -> list[Answer | NoAnswer]:
        """Take what it can from the cache, and sends the rest if all of it fits the budget."""
        waiting = {job.identity: job for job in jobs}
        results: _Results = {}
        calls_before = budget.live + budget.cached
        with closing(Dispatch(essential, budget.deadline, self._ahead)) as dispatch:
            dispatch.outages |= self._down
            # Of two sides that seem alike, only one is sent. Its run shows whether the other can share it.
            while waiting:
                with self.cache.store.reading():
                    for identity, job in waiting.items():
                        if known := self.cached(job, budget) or self._failures.get(job.key):
                            results[identity] = known
                missing = self.distinct(job for identity, job in waiting.items() if identity not in results)
                results |= self._send(list(missing.values()), dispatch, budget, title)
                waiting = {identity: job for identity, job in waiting.items() if identity not in results}
        budget.answers += budget.live + budget.cached - calls_before
        return [results[job.identity] for job in jobs]

    def look_ahead(self, jobs: Iterable[Job], budget: Budget) -> None:
        """Name the jobs that may come next. Under a cap none is sent early, which could cost the verdict."""
        from promptreg_action.engine.look_ahead import LookAhead

        if budget.most is None and not self.offline:
            self._ahead = self._ahead or LookAhead()
            plain = (job for job in jobs if isinstance(job.answerer, HostedProvider) and not job.scenario)
            with self.cache.store.reading():
                self._ahead.offer(self.distinct(job for job in plain if not self._find(job)).values())

    def stop_looking_ahead(self, budget: Budget) -> None:
        """Count the early calls that were not needed, and keep their answers for a later run."""
        ahead, self._ahead = self._ahead, None
        for job, result in ahead.abandon() if ahead else ():
            if isinstance(result, Answer):
                self._taken_in(job, replace(result, created=time.time()), budget)
            else:
                budget.live += 1

    def expect_answers(self) -> None:
        """Prepare the cache for new answers, and note when the run that gives them began."""
        self.cache.store.expect_writes()
        if self.began not in self._starts:
            self._starts[:] = [*self._noted_starts()[-RUNS_REMEMBERED:], self.began]
            self.cache.store.put_memo("runs", self._starts)

    def start_of_run(self, created: float) -> float:
        """Find when the run began that gave an answer at this time. A shard's run is not known here."""
        if created >= self.began:
            return self.began
        return max([created - UNKNOWN_RUN_SECONDS, *(start for start in self._starts if start <= created)])

    @cached_property
    def _starts(self) -> list[float]:
        return self._noted_starts()

    def _noted_starts(self) -> list[float]:
        return [each for each in listed(self.cache.store.memo("runs")) if isinstance(each, float)]

    def cached(self, job: Job, budget: Budget) -> Answer | None:
        if (entry := self._find(job)) is None:
            return None
        budget.cached += job.answerer.is_a_model and entry.name not in budget.seen
        budget.seen.add(entry.name)
        return entry.answer

    def count(self, jobs: Iterable[Job]) -> tuple[set[Call], set[Call]]:
        """Give the calls that the jobs would need, and those that the cache would spare."""
        jobs = list(jobs)
        with self.cache.store.reading():
            missing = set(self.distinct(job for job in jobs if not self._find(job)))
        return missing, set(self.distinct(jobs)) - missing

    def _find(self, job: Job) -> CacheEntry | None:
        if self.offline:
            return self.cache.find(replace(job, needs_every_file=False) if job.needs_every_file else job)
        entry = self.cache.find(job, min(job.oldest, self.began))
        if entry and job.is_reusable and entry.answer.created < self.began:
            return entry if job.is_reusable(entry.answer) else None
        if entry and entry.answer.outcomes and not entry.answer.raw:
            # Its raw text is gone, so it serves only the checks that it has already been through.
            graded = {checks for checks, outcome in entry.answer.outcomes.items() if outcome[0] != "error"}
            return entry if graded.issuperset(job.check_hashes()) else None
        return entry

    def distinct(self, jobs: Iterable[Job]) -> dict[Call, Job]:
        """Keep the first of any jobs that would meet the same code with the same request."""
        states: dict[Responder, str] = {}
        calls: dict[Call, Job] = {}
        for job in jobs:
            if (responder := job.responder) not in states:
                states[responder] = digest(responder.fingerprints(self.files.code_files(responder)))
            calls.setdefault((job.key, states[responder]), job)
        return calls

    def _send(self, jobs: list[Job], dispatch: Dispatch, budget: Budget, title: str) -> _Results:
        identities = [job.identity for job in jobs]
        model_calls = sum(job.provider.is_a_model for job in jobs)
        if not jobs or (model_calls and self.offline):
            return dict.fromkeys(identities, NoAnswer(NOT_RECORDED))
        if not budget.allows(model_calls):
            budget.capped = True
            return dict.fromkeys(identities, NoAnswer("not sent: max_calls was reached"))
        results: _Results = {}
        answering: set[object] = set()
        self.expect_answers()
        # Early calls come first: each then holds a connection's place, so the limit on concurrency holds.
        in_order = sorted(jobs, key=self._ahead.has_started, reverse=True) if self._ahead else jobs
        with self.progress(title, len(jobs)) as advance:
            for arrivals in dispatch.results(in_order):
                results |= {job.identity: self._taken_in(job, result, budget) for job, result in arrivals}
                self.cache.store.save()
                answering |= {
                    job.provider.model_address() for job, each in arrivals if isinstance(each, Answer)
                }
                advance(len(arrivals))
        for job, identity in zip(jobs, identities, strict=True):
            if identity not in results and (reason := dispatch.reason_not_sent(job)):
                results[identity], address = reason, job.provider.model_address()
                if reason.outage and address and address not in answering:
                    self._down[address] = reason  # later suites need not wait for it too
        return results

    def _taken_in(self, job: Job, result: Answer | NoAnswer, budget: Budget) -> Answer | NoAnswer:
        budget.live += job.provider.is_a_model
        if isinstance(result, Answer):
            budget.seen.add(self._keep(job, answer := finished(result, job)).name)
            return answer
        if not job.provider.runs_repository_code:  # the other side's code may be the one that works
            self._failures[job.key] = _redacted(result, job)
        return _redacted(result, job)

    def _keep(self, job: Job, answer: Answer) -> CacheEntry:
        live = replace(job, frozen=(), unrecorded="live")
        if job.is_frozen and not self.cache.find(live, job.oldest):
            # It can be tomorrow's baseline too, but only as young as the oldest response that it was given.
            oldest = min([answer.created, *(step.created for step in answer.steps)])
            self.cache.add(live, replace(answer, created=oldest), was_frozen=bool(job.frozen))
        return self.cache.add(job, answer, was_frozen=bool(job.frozen))


def _redacted(failure: NoAnswer, job: Job) -> NoAnswer:
    return replace(failure, reason=job.redactor.text(failure.reason))


def finished(raw: Answer, job: Job) -> Answer:
    """Add the answer's trace, and take out its secrets.

    If that alters it, the raw one is kept for grading.
    """
    settings = job.answerer.settings
    trace = build_trace(job.request(), raw, settings.name, settings.params, job.redactor)
    fields, output = trace_fields(trace, job.redacted_messages), trace["output"]
    turns = fields.pop("turns")
    raw = replace(raw, **fields)
    is_unaltered = (output["text"], output["tool_calls"], turns) == (raw.text, raw.tool_calls, [*raw.turns])
    return raw if is_unaltered else replace(raw, **output, turns=turns, outcomes={}, raw=raw)
