"""Gets a side's answers: from the cache where it can, and from the provider for the rest."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field, replace

from promptreg_action.engine.cache import Cache
from promptreg_action.engine.dispatch import Dispatch
from promptreg_action.engine.responder import Question, Responder
from promptreg_action.engine.traces.format import build_trace, steps_of
from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer

# Given a title and a number of calls, gives a function that is told how many more are done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]
NOT_RECORDED = "it is not in the recording"


def no_progress(title: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda _: None)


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
    def __init__(self, cache: Cache, progress: Progress = no_progress, *, offline: bool = False) -> None:
        self.cache = cache
        self.offline = offline
        self.began = time.time()
        self._progress = progress
        self._failures: dict[str, NoAnswer] = {}
        self._down: dict[object, NoAnswer] = {}  # by the model's address

    def cached(
        self, responder: Responder, question: Question, calls: Calls, since: float = 0
    ) -> Answer | None:
        return self._cached(responder, responder.key(question), question, calls, since)

    def _cached(
        self, responder: Responder, key: str, question: Question, calls: Calls, since: float
    ) -> Answer | None:
        found = self.cache.find(responder, key, 0 if self.offline else min(since, self.began))
        if found is None:
            return None
        name, answer = found
        if answer.outcomes and answer.created < self.began:
            # Its raw text is gone, so it serves only the checks that it has already been through.
            judged = {checks for checks, outcome in answer.outcomes.items() if outcome[0] != "error"}
            if not judged.issuperset(question.graders()):
                return None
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
        missing: dict[str, list[Question]] = {}
        with self.cache.store.reading():
            for key, question in zip(keys, questions, strict=True):
                if known := self._cached(responder, key, question, calls, since) or self._failures.get(key):
                    results[key] = known
                else:
                    missing.setdefault(key, [])
        for key, question in zip(keys, questions, strict=True):
            missing.get(key, []).append(question)
        if missing and self.offline:
            results.update(dict.fromkeys(missing, NoAnswer(NOT_RECORDED)))
        elif missing and (
            calls.capped or (calls.most is not None and calls.live + len(missing) > calls.most)
        ):
            calls.capped = True
            results.update(dict.fromkeys(missing, NoAnswer("not asked: max_calls was reached")))
        elif missing and (outage := self._down.get(responder.provider.model_address())):
            results.update(dict.fromkeys(missing, outage))
        elif missing:
            results.update(self._ask(responder, missing, calls, title, since))
        return [results[key] for key in keys]

    def _ask(
        self, responder: Responder, missing: dict[str, list[Question]], calls: Calls, title: str, since: float
    ) -> dict[str, Answer | NoAnswer]:
        provider = responder.provider
        results: dict[str, Answer | NoAnswer] = {}
        self.cache.store.expect_writes()
        provider.prepare()
        with self._progress(title, len(missing)) as advance:
            dispatch = Dispatch(
                provider, {key: asked[0].request for key, asked in missing.items()}, calls.deadline
            )
            with closing(dispatch):
                for arrived in dispatch.results():
                    calls.live += len(arrived)
                    for key, result in arrived:
                        first = missing[key][0]
                        if isinstance(result, Answer):
                            results[key] = answer = finished(result, missing[key], provider)
                            calls.seen.add(self._keep(responder, key, first, answer, since))
                        else:
                            results[key] = replace(result, reason=first.redactor.text(result.reason))
                    self.cache.store.save()
                    advance(len(arrived))
        if dispatch.outage:
            redactor = next(iter(missing.values()))[0].redactor
            outage = replace(dispatch.outage, reason=redactor.text(dispatch.outage.reason))
            is_silent = len(results) < len(missing) and not any(
                isinstance(r, Answer) for r in results.values()
            )
            if is_silent and provider.model_address():
                self._down[provider.model_address()] = outage  # the other side need not wait for it too
            results = {**dict.fromkeys(missing, outage), **results}
        if not provider.runs_repository_code:  # the other side's code may be the one that works
            self._failures.update(
                {k: result for k, result in results.items() if isinstance(result, NoAnswer)}
            )
        return results

    def _keep(self, responder: Responder, key: str, question: Question, answer: Answer, since: float) -> str:
        was_frozen = bool(question.request.frozen)
        live = question.thawed()
        thawed = key if live is question else responder.key(live)
        if thawed != key and not self.cache.find(responder, thawed, since):
            # It can be tomorrow's baseline too, but only as young as the oldest response that it was given.
            oldest = min([answer.created, *(step["created"] for step in steps_of(answer))])
            self.cache.add(responder, thawed, replace(answer, created=oldest), was_frozen=was_frozen)
        return self.cache.add(responder, key, answer, was_frozen=was_frozen)


def finished(raw: Answer, questions: Sequence[Question], provider: Provider) -> Answer:
    """With its trace and without its secrets. If that alters it, the raw answer is checked first."""
    request, _, redactor, _ = questions[0]
    trace = build_trace(request, raw, provider.settings.name, provider.settings.params, redactor)
    clean = replace(raw, **trace["output"], trace=trace)
    if (clean.text, clean.tool_calls) == (raw.text, raw.tool_calls):
        return clean
    graders = {checks: grader for question in questions for checks, grader in question.graders().items()}
    return replace(
        clean, outcomes={checks: grader(replace(raw, trace=trace)) for checks, grader in graders.items()}
    )
