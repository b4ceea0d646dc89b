"""A subject's only way to reach a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptreg_action.engine.jobs import Job
from promptreg_action.engine.scheduler import NOT_RECORDED, Budget, Scheduler
from promptreg_action.providers.base import Answerer
from promptreg_action.records import Answer, NoAnswer


@dataclass(frozen=True)
class Models:
    """This puts every call through the cache and one suite's budget.

    `results` takes jobs that are known beforehand. `model_calls.Gateway` takes calls as they come.
    """

    scheduler: Scheduler
    budget: Budget
    title: str = ""  # for the progress bar
    essential: Answerer | None = None  # if it refuses to answer, nothing more is run
    only_cached: str | None = None  # why no call may be sent

    @property
    def reason_not_to_send(self) -> str | None:
        return NOT_RECORDED if self.scheduler.offline else self.only_cached

    def results(self, jobs: Sequence[Job]) -> list[Answer | NoAnswer]:
        return self.scheduler.run(jobs, self.budget, self.title, self.essential)
