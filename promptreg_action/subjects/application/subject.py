"""A whole application. It always runs, and it is its model calls that are cached, counted and recorded."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from promptreg_action.checks.cases import Case
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.model_calls import CaseCalls, Gateway
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import finished
from promptreg_action.errors import UserError, suggest
from promptreg_action.records import Answer, NoAnswer, Request
from promptreg_action.sandbox.stubs.stubbed import parsed
from promptreg_action.subjects.application import hidden_state, remarks, stub_remarks
from promptreg_action.subjects.application.bypass import spread_first
from promptreg_action.subjects.application.code import ApplicationCode
from promptreg_action.subjects.application.conversation import query_of
from promptreg_action.subjects.application.instance import Instance
from promptreg_action.subjects.application.runner import Runner, Task
from promptreg_action.subjects.application.session import vendors_in
from promptreg_action.subjects.application.sharing import find_sharing
from promptreg_action.subjects.application.side import ApplicationSide, stubbed_source
from promptreg_action.subjects.base import (
    Definition,
    Episode,
    Needs,
    Played,
    Review,
    Run,
    Sharing,
    Sides,
    as_episode,
)
from promptreg_action.subjects.dialogues import most_calls
from promptreg_action.suite.app_templates import app_request, later_app_request
from promptreg_action.suite.prompts.literals import is_program

RUNS_FOR_AN_ESTIMATE = 20


class Application(ApplicationSide):
    """This subject runs a whole application, with its model calls going through the proxy."""

    has_side_effects = True
    builds_its_own_requests = True

    def __init__(self, definition: Definition) -> None:
        super().__init__(definition)
        # Made without some ignored files. They are stored only once a review has accepted that run.
        self._on_trial: dict[str, tuple[Job, Answer]] = {}

    def request(self, definition: Definition, case: Case) -> Request:
        return app_request(self.code.app, case, definition.settings.vars, definition.origin.place("app"))

    def later_request(self, definition: Definition, case: Case) -> Request:
        return later_app_request(case, definition.settings.vars)

    def stubs_for(self, definition: Definition, case: Case) -> Mapping[str, Any]:
        """The suite's own results are in the source."""
        return case.stubs

    def check_stubs(self, definition: Definition, cases: Sequence[Case]) -> None:
        own = definition.settings.stubs or {}
        stubbed_source(definition).require(own)
        for name, case in ((name, each) for each in cases for name in each.stubs if name not in own):
            problem = f"case '{case.name}' has a result for '{name}', which is not among the suite's `stubs`"
            raise UserError(problem, suggest(name, own) if own else "Add it there.", case.place)
        for path in self.code.clock_files:
            if not (is_program(path) and definition.snapshot.exists(path)):
                problem = (
                    f"`clock` names {path}, which is no Python, JavaScript or TypeScript file that git knows"
                )
                remedy = "Name the file that reads the time, by its path from the config's folder."
                raise UserError(problem, remedy, definition.origin.place("app", "clock", "files"))

    def check_stubs_against(self, definition: Definition, other: Definition) -> None:
        stubbed_source(definition).check_against(stubbed_source(other))

    @classmethod
    def run(cls, runs: Sequence[Run], models: Models) -> list[Played]:
        scheduler, waiting = models.scheduler, {job.identity: (_own(subject), job) for subject, job in runs}
        results: dict[tuple[Responder, str], Answer | NoAnswer] = {}
        apps = [subject.code for subject, _ in waiting.values()]
        # What `reset` restores is shared, so one case at a time is all that it can serve.
        at_once = min(1 if code.app.reset else code.concurrency for code in apps)
        runner = Runner(models.essential, models.budget.deadline)
        models.budget.answers += len(runs)
        for code in dict.fromkeys(apps):
            _note_recording(code, models)
        with closing(Gateway(models)) as gateway:
            # Of two sides that seem alike, only one is run. That shows whether the other can share its run.
            while waiting:
                known = ((at, subject._from_this_run(job, models)) for at, (subject, job) in waiting.items())
                results |= {at: answer for at, answer in known if answer}
                jobs = scheduler.distinct(
                    job for at, (_, job) in waiting.items() if at not in results
                ).values()
                if tasks := [waiting[job.identity][0]._task(job, gateway) for job in jobs]:
                    scheduler.expect_answers()
                    with scheduler.progress(models.title, len(tasks)) as advance:
                        for job, result in runner.results(_for_a_trial(tasks, models), at_once):
                            with gateway.lock:
                                results[job.identity] = waiting[job.identity][0]._taken_in(
                                    job, result, models
                                )
                                scheduler.cache.store.save()
                            advance(1)
                waiting = {at: each for at, each in waiting.items() if at not in results}
        return [as_episode(results[job.identity]) for _, job in runs]

    def _task(self, job: Job, gateway: Gateway) -> Task:
        query = query_of(job.request())

        def work(instance: Instance | None) -> Answer | NoAnswer:
            limit, is_recorded = _limit(gateway.models), bool(self.code.replayed_vendors)
            with self.pool.bypass.within(limit, has_recorded_calls=is_recorded):
                result, exchanges = self.pool.run(instance, CaseCalls(gateway, job))
            return self.history.note_exchanges(result, query, exchanges, gateway)

        return Task(job, query, self.pool, work)

    def _from_this_run(self, job: Job, models: Models) -> Answer | None:
        oldest = min(job.oldest, models.scheduler.began)
        if self.code.withheld:
            _, answer = self._on_trial.get(job.key, (job, None))
            return answer if answer and answer.created >= oldest else None
        entry = models.scheduler.cache.find(job, oldest, from_this_run=True)
        return entry.answer if entry else None

    def _taken_in(self, job: Job, result: Answer | NoAnswer, models: Models) -> Answer | NoAnswer:
        if isinstance(result, Answer):
            answer = _finished(result, job)
            result = self.history.checked(job, answer, partial(_stored_answer, job, models))
        if isinstance(result, NoAnswer):
            return replace(result, reason=job.redactor.text(result.reason))
        if self.code.withheld:
            self._on_trial[job.key] = job, result
        elif not result.doubt:
            models.scheduler.cache.add(job, result)
        return result

    @classmethod
    def needs(cls, runs: Sequence[Run], models: Models) -> Needs:
        jobs = [job for subject, job in runs if not _own(subject)._from_this_run(job, models)]
        missing = set(models.scheduler.distinct(jobs))
        stored = (_stored_answer(job, models) for _, job in runs[:RUNS_FOR_AN_ESTIMATE])
        most = max(_own(subject).history.most_calls for subject, _ in runs) or max(
            [*(most_calls(job.scenario) for _, job in runs), *(len(a.proxied("model")) for a in stored if a)]
        )
        return Needs(missing, set(models.scheduler.distinct(job for _, job in runs)) - missing, most, True)

    def stored(self, job: Job, models: Models) -> Episode | None:
        """An earlier check's episode serves only a job of any age, which is one that cannot be run."""
        answer = (
            self._from_this_run(job, models) if job.oldest else models.scheduler.cached(job, models.budget)
        )
        return Episode(answer) if answer else None

    def run_unstored(self, job: Job, models: Models) -> Answer | NoAnswer:
        _note_recording(self.code, models)
        self.code.prepare()
        with closing(Gateway(models)) as gateway:
            _, instance = self.pool.claim(iter([query_of(job.request())]))
            result = self._task(job, gateway).work(instance)
        return _finished(result, job) if isinstance(result, Answer) else result

    def takes_a_history(self) -> bool:
        code, (written, _, name) = self.code, (self.code.app.call or "").rpartition(":")
        if not written or code.app.body is not None:
            return True
        source = code.snapshot.read(path := code.origin.path(written, "app", "call")) or b""
        found = (each.span for each in parsed(path, source) or () if each.answers_to(f".{name}"))
        parameters = [source[span.start : span.stop].partition(b")")[0] for span in found]
        return all((b"history" if path.endswith(".py") else b",") in each for each in parameters)

    def calls_in(self, answer: Answer) -> int:
        return max(1, len(answer.proxied("model")))

    def entry_files(self) -> set[str]:
        return {path for path in self.code.named_files() if path in self.code.snapshot.entries}

    def unused_settings(self) -> list[str]:
        return ["unrecorded", "freeze", "template"]

    def sharing(self, sides: Sides, models: Models) -> Sharing | None:
        return find_sharing(sides)

    def review(self, sides: Sides, models: Models) -> Review:
        for side in filter(None, (sides.baseline, sides.candidate)):
            for job, answer in (
                side.subject._on_trial.values() if isinstance(side.subject, Application) else ()
            ):
                models.scheduler.cache.add(job, answer)
        findings = [*hidden_state.findings(sides, models), *remarks.findings(sides, models)]
        findings += stub_remarks.findings(sides)
        return Review(findings, [*stub_remarks.notes(sides), *remarks.notes(sides)])


def _limit(models: Models) -> str | None:
    """Name the limit on model calls that is in force."""
    return (
        "--offline" if models.scheduler.offline else "max_calls" if models.budget.most is not None else None
    )


def _for_a_trial(tasks: list[Task], models: Models) -> list[Task]:
    if not _limit(models):
        return tasks
    pools = dict.fromkeys(task.pool for task in tasks)
    return [each for pool in pools for each in spread_first([task for task in tasks if task.pool is pool])]


def _note_recording(code: ApplicationCode, models: Models) -> None:
    if models.scheduler.offline and not code.replayed_vendors:
        code.replayed_vendors = vendors_in(models.scheduler.cache.answers())


def _own(subject: object) -> Application:
    assert isinstance(subject, Application)
    return subject


def _finished(answer: Answer, job: Job) -> Answer:
    """An answer is as old as its oldest reply, and one that took no reply is new."""
    answer = replace(answer, seconds=round(answer.seconds or 0, 4), created=answer.created or time.time())
    return finished(answer, job)


def _stored_answer(job: Job, models: Models) -> Answer | None:
    entry = models.scheduler.cache.find(job)
    return entry.answer if entry else None
