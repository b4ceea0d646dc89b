"""A prompt that promptreg renders and sends to a model."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from promptreg_action.checks.cases import Case
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import Budget, finished
from promptreg_action.errors import UserError, suggest
from promptreg_action.records import Answer, NoAnswer, Request
from promptreg_action.subjects.base import Definition, Episode, Needs, Played, Run, Subject, as_episode
from promptreg_action.subjects.dialogues import most_calls, play_all
from promptreg_action.subjects.registry import provider_class


class PromptSubject(Subject):
    """This subject sends a rendered prompt to a provider."""

    def __init__(self, definition: Definition) -> None:
        provider = provider_class(definition.model)(definition.model, definition.snapshot, definition.origin)
        self.responder = Responder(provider, definition.watch, definition.scopes)

    def request(self, definition: Definition, case: Case) -> Request:
        return definition.rendered(case)

    @classmethod
    def run(cls, runs: Sequence[Run], models: Models) -> list[Played]:
        jobs, budget = [run.job for run in runs], models.budget
        if not any(job.scenario for job in jobs):
            return list(map(as_episode, models.results(jobs)))
        answers = budget.answers
        played = play_all(jobs, partial(_results, {job.responder for job in jobs}, models))
        budget.answers = answers + len(jobs)
        return list(map(as_episode, played))

    @classmethod
    def needs(cls, runs: Sequence[Run], models: Models) -> Needs:
        scheduler = models.scheduler
        missing, cached = scheduler.count(run.job for run in runs if not run.job.scenario)
        is_estimate = False
        for case in scheduler.distinct(run.job for run in runs if run.job.scenario).values():
            known: list[Job] = []
            if isinstance(play_all([case], partial(_from_the_cache, models, Budget(), known))[0], NoAnswer):
                *known, unknown = known
                later = range(most_calls(case.scenario) - len(known) - 1)
                missing |= {*scheduler.distinct([unknown]), *((case.key, str(n)) for n in later)}
                is_estimate |= bool(case.scenario and (case.scenario.user or case.scenario.stubs))
            cached |= set(scheduler.distinct(known))
        return Needs(missing, cached, is_estimate=is_estimate and not scheduler.offline)

    def stored(self, job: Job, models: Models) -> Episode | None:
        (answer,) = play_all([job], partial(_from_the_cache, models, models.budget, []))
        return Episode(answer) if isinstance(answer, Answer) else None

    def run_unstored(self, job: Job, models: Models) -> Answer | NoAnswer:
        def results(jobs: list[Job]) -> list[Answer | NoAnswer]:
            return [
                _unstored(j) if j.responder is job.responder else _results((), models, [j])[0] for j in jobs
            ]

        return play_all([job], results)[0]

    def check_stubs(self, definition: Definition, cases: Sequence[Case]) -> None:
        if definition.settings.stubs is None or definition.snapshot.is_untrusted:
            return
        offered = [tool["name"] for tool in definition.tools]
        if self.responder.answerer.runs_repository_code and not offered:
            return
        named = [(name, definition.origin.place("stubs")) for name in definition.settings.stubs or ()]
        for name, place in [*named, *((name, case.place) for case in cases for name in case.stubs)]:
            if name not in offered:
                remedy = suggest(name, offered) if offered else "Give the prompt its `tools`."
                raise UserError(f"the stub '{name}' names no tool that the model is offered", remedy, place)


def _results(subjects: Collection[Responder], models: Models, jobs: list[Job]) -> list[Answer | NoAnswer]:
    """Jobs of any other responder are the simulated user's, and are counted apart."""
    budget, users = models.budget, [job for job in jobs if job.responder not in subjects]
    live, cached = budget.live, budget.cached
    of_users = iter(replace(models, title=f"{models.title}, simulated user").results(users) if users else ())
    budget.user_live += budget.live - live
    budget.user_cached += budget.cached - cached
    own = iter(models.results([job for job in jobs if job.responder in subjects]))
    return [next(own if job.responder in subjects else of_users) for job in jobs]


def _from_the_cache(
    models: Models, budget: Budget, asked: list[Job], jobs: list[Job]
) -> list[Answer | NoAnswer]:
    asked += jobs
    return [models.scheduler.cached(job, budget) or NoAnswer("not run") for job in jobs]


def _unstored(job: Job) -> Answer | NoAnswer:
    job.provider.prepare()
    (result,) = job.provider.answer([job.request()])
    return finished(replace(result, created=time.time()), job) if isinstance(result, Answer) else result
