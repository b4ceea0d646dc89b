"""Runs a recorded case again with chosen inputs set free, and works out which changes its answer."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.comparison.samples import Samples
from promptreg_action.engine.jobs import Job
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import Budget
from promptreg_action.engine.traces.format import KINDS, replayable
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.subjects.variants import Variant
from promptreg_action.verdict.statistics import permutation_p

SAMPLES = 8
SAMPLES_FOR_VARIANCE = 24
SIGNIFICANCE = 0.001  # for each of the few inputs that differ
_KIND_THAWED_BY = {"retrieval": "retrieval", "tools": "tool", "clock": "clock"}
FACTORS = ("prompt", "model", "retrieval", "tools", "clock", "code")


class Run(NamedTuple):
    """A run is one replayed answer, with its outcome."""

    answer: Answer
    outcome: str


class FactorTest(NamedTuple):
    """This records how often the answer changed when one input was set free."""

    factor: str  # "variance" for the model alone, and "together" for all that differ
    changed: int
    samples: int
    example: Run


class Explanation(NamedTuple):
    """An explanation names the inputs that change a case's answer."""

    causes: list[str]
    trials: list[FactorTest]
    unchanged: list[str]
    by_outcome: bool  # else a change is any other text


class Replay:
    """This runs one recorded case again, with some of its inputs taken from today."""

    def __init__(self, samples: Samples, index: int, recorded: Answer) -> None:
        comparison = samples.comparison
        assert comparison.baseline
        self._samples, self._slot = samples, (index, 0)
        self._then, self._now = comparison.baseline, comparison.candidate
        self._variants = {(False, False): self._then.variant, (True, True): self._now.variant}
        self.recorded = self._graded(recorded, "baseline")
        self.calls = 0

    def _variant(self, thawed: Collection[str]) -> Variant:
        choice = "code" in thawed, "model" in thawed
        if choice not in self._variants:
            code, model = ((self._now if is_new else self._then).variant for is_new in choice)
            self._variants[choice] = replace(code, model_override=model.model)
        return self._variants[choice]

    def _graded(self, answer: Answer, kind: str) -> Run:
        return Run(answer, self._samples.plan.grading.grade({self._slot: answer}, kind)[self._slot].status)

    def close(self) -> None:
        for variant in self._variants.values():
            variant.close()

    def run(self, thawed: Collection[str]) -> Run:
        """With nothing thawed, no tool and no model is called."""
        if self._then.variant.subject.builds_its_own_requests:
            return self._run_on_recorded_replies(thawed)
        variant, steps = self._variant(thawed), [s for s in self.recorded.answer.steps if not s.proxy]
        if not thawed and not steps:
            return self.recorded  # the answer itself is all that there is to replay
        kinds = [
            kind
            for kind in KINDS
            if kind not in map(_KIND_THAWED_BY.get, thawed) and not (thawed and kind == "model")
        ]
        frozen = replayable(steps, kinds)
        if not thawed and len(frozen) < len(steps):
            step = next(step for step in steps if step not in frozen)
            why = "raised an error" if step.error else "was redacted"
            problem = f"step {step.index} ({step.tool}) {why}, so it cannot be replayed whole"
            raise UserError(problem, "Set it free with --thaw.")
        side = self._now if "prompt" in thawed else self._then
        task = side.tasks[self._slot[0]]
        if task.error:
            raise task.error
        _, job = self._samples.plan.run_of(side.variant, task.case, self._slot)
        job = replace(
            job, responder=variant.responder, frozen=frozen, unrecorded="live" if thawed else "error"
        )
        return self._answered(variant, job, thawed)

    def _run_on_recorded_replies(self, thawed: Collection[str]) -> Run:
        """Replay an application's model calls. Its prompts are in its code, and its tools always run."""
        variant = (
            self._now.variant if {"prompt", "model", "code"}.intersection(thawed) else self._then.variant
        )
        _, job = self._samples.plan.run_of(variant, self._then.tasks[self._slot[0]].case, self._slot)
        return self._answered(variant, replace(job, oldest=0, is_stored=not thawed), thawed)

    def _answered(self, variant: Variant, job: Job, thawed: Collection[str]) -> Run:
        only_cached = (
            None if thawed else "that request was not recorded; set the model free with --thaw model"
        )
        raw = variant.subject.run_unstored(
            job, Models(self._samples.plan.scheduler, Budget(), only_cached=only_cached)
        )
        self.calls += bool(thawed)
        if isinstance(raw, NoAnswer):
            raise UserError(
                f"the replay gave no answer: {job.redactor.text(raw.reason)}", "Fix that, and try again."
            )
        return self._graded(raw, "candidate" if "prompt" in thawed else "baseline")

    def explain(self) -> Explanation:
        """Set each input free in turn. The model runs live in all, so its own variance is the control."""
        control = self._sample(["variance"], SAMPLES)
        free = {factor: self._sample([factor], 1) for factor in FACTORS if self._may_differ(factor)}
        free = {factor: runs for factor, runs in free.items() if self._did_differ(factor, runs[0])}
        unchanged = [factor for factor in FACTORS if factor not in free]
        for factor, runs in free.items():
            runs += self._sample([factor], SAMPLES - 1)
        if len(free) > 1:
            free["together"] = self._sample(list(free), SAMPLES)
        for by_outcome in (True, False):
            trials = [
                self._trial(factor, runs, by_outcome)
                for factor, runs in {"variance": control, **free}.items()
            ]
            causes = [
                t.factor
                for t in trials[1:]
                if permutation_p([(t.changed, trials[0].changed, SAMPLES)]) <= SIGNIFICANCE
            ]
            if causes:
                return Explanation(
                    [c for c in causes if c != "together"] or causes, trials, unchanged, by_outcome
                )
            if trials[0].changed:
                return Explanation(["variance"], trials, unchanged, by_outcome)
        control += self._sample(["variance"], SAMPLES_FOR_VARIANCE - SAMPLES)
        trials[0] = self._trial("variance", control, by_outcome=False)
        return Explanation(["variance"] * bool(trials[0].changed), trials, unchanged, by_outcome=False)

    def _sample(self, thawed: Sequence[str], count: int) -> list[Run]:
        runs = [self.run(thawed)]
        is_steady = self._variant(thawed).answerer.is_deterministic
        return runs * count if is_steady else runs + [self.run(thawed) for _ in range(count - 1)]

    def _may_differ(self, factor: str) -> bool:
        then, now = self._then.variant, self._now.variant
        if now.subject.builds_its_own_requests:
            return factor == "code" and not self._samples.comparison.sides_are_alike(
                self._samples.plan.scheduler.files
            )
        if factor == "prompt":
            old, new = (side.tasks[self._slot[0]] for side in (self._then, self._now))
            return not old.is_tied and bool(old.error or then.request(old.case) != now.request(new.case))
        if factor == "model":
            return then.answerer.identity() != now.answerer.identity()
        if factor == "code":
            return not self._samples.plan.scheduler.files.are_alike(
                self._variant(["code"]).responder, then.responder
            )
        return any(step.kind == _KIND_THAWED_BY[factor] for step in self.recorded.answer.steps)

    def _did_differ(self, factor: str, run: Run) -> bool:
        if factor not in _KIND_THAWED_BY:
            return True
        then, now = (
            [
                (step.tool, step.args, step.response)
                for step in each.answer.steps
                if step.kind == _KIND_THAWED_BY[factor]
            ]
            for each in (self.recorded, run)
        )
        return then != now

    def _trial(self, factor: str, runs: Sequence[Run], by_outcome: bool) -> FactorTest:
        def signature(run: Run) -> object:
            return run.outcome if by_outcome else (run.answer.text, run.answer.tool_calls)

        changed = [run for run in runs if signature(run) != signature(self.recorded)]
        return FactorTest(factor, len(changed), len(runs), (changed or runs)[0])
