"""Runs the jobs that checks need: the user's functions, and the judge's grades."""

from collections.abc import Callable
from dataclasses import replace

from promptreg_action.engine.jobs import Job
from promptreg_action.engine.scheduler import Budget, Scheduler
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer


class CheckJobs:
    """This runs the checks' jobs through the scheduler, and counts the judge's calls."""

    def __init__(
        self, scheduler: Scheduler, budget: Budget, suite: str, oldest: Callable[[int], float]
    ) -> None:
        """`oldest` gives the time from which a cached result counts, for a sample's number."""
        self._scheduler, self._budget, self._suite, self._oldest = scheduler, budget, suite, oldest
        self._judge_version: str | None = None  # as of this run
        self.judge_refusal: UserError | None = None

    def dated(self, jobs: list[Job]) -> list[Job]:
        return [j if j.answerer.is_deterministic else replace(j, oldest=self._oldest(j.sample)) for j in jobs]

    def run(self, jobs: list[Job]) -> list[Answer | NoAnswer]:
        """The jobs are all the judge's, or all functions'."""
        scheduler, budget = self._scheduler, self._budget
        if not jobs[0].provider.is_a_model:
            return scheduler.run(self.dated(jobs), budget, f"{self._suite}: checks")
        live, cached, title = budget.live, budget.cached, f"{self._suite}: grades"
        results = scheduler.run(self.dated(jobs), budget, title)
        # A name such as `latest` may have moved on since the other side's answers were graded.
        if stale := self._from_another_version(results):
            afresh = [replace(jobs[n], oldest=scheduler.began) for n in stale]
            for n, result in zip(stale, scheduler.run(afresh, budget, title), strict=True):
                results[n] = result
        budget.judge_live += budget.live - live
        budget.judge_cached += budget.cached - cached
        refusals = (each.refusal for each in results if isinstance(each, NoAnswer) and each.refusal)
        self.judge_refusal = self.judge_refusal or next(refusals, None)
        return results

    def _from_another_version(self, results: list[Answer | NoAnswer]) -> list[int]:
        replies = {
            n: each for n, each in enumerate(results) if isinstance(each, Answer) and each.model_version
        }
        cached = {n: each for n, each in replies.items() if each.created < self._scheduler.began}
        fresh = (each.model_version for n, each in replies.items() if n not in cached)
        self._judge_version = version = next(fresh, self._judge_version)
        return [n for n, each in cached.items() if version and each.model_version != version]
