"""A prompt that promptreg renders and sends to a model."""

import time
from collections.abc import Sequence
from dataclasses import replace

from promptreg_action.checks.cases import Case
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import finished
from promptreg_action.records import Answer, NoAnswer, Request
from promptreg_action.subjects.base import Definition, Episode, Needs, Played, Run, Subject, as_episode
from promptreg_action.subjects.registry import provider_class


class PromptSubject(Subject):
    def __init__(self, definition: Definition) -> None:
        provider = provider_class(definition.model)(definition.model, definition.snapshot, definition.origin)
        self.responder = Responder(provider, definition.watch, definition.scopes)

    def request(self, definition: Definition, case: Case) -> Request:
        return definition.rendered(case)

    @classmethod
    def run(cls, runs: Sequence[Run], models: Models) -> list[Played]:
        return list(map(as_episode, models.results([run.job for run in runs])))

    @classmethod
    def needs(cls, runs: Sequence[Run], models: Models) -> Needs:
        return Needs(*models.scheduler.count(run.job for run in runs))

    def stored(self, job: Job, models: Models) -> Episode | None:
        answer = models.scheduler.cached(job, models.budget)
        return Episode((answer,)) if answer else None

    def run_unstored(self, job: Job, models: Models) -> Answer | NoAnswer:
        job.provider.prepare()
        (result,) = job.provider.answer([job.request()])
        return finished(replace(result, created=time.time()), job) if isinstance(result, Answer) else result
