"""Runs a recorded case again with chosen inputs set free, and works out which changes its answer."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.comparison.plans import Plan
from promptreg_action.comparison.questions import ready
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.collect import finished
from promptreg_action.engine.responder import Question
from promptreg_action.engine.traces.format import KINDS, replayable, steps_of
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.verdict.statistics import permutation_p

SAMPLES = 8
SAMPLES_FOR_VARIANCE = 24
SIGNIFICANCE = 0.001  # for each of the few inputs that differ
_KIND_THAWED_BY = {"retrieval": "retrieval", "tools": "tool", "clock": "clock"}
FACTORS = ("prompt", "model", "retrieval", "tools", "clock", "code")


class Run(NamedTuple):
    answer: Answer
    outcome: str


class Trial(NamedTuple):
    factor: str  # "variance" for the model alone, and "together" for all that differ
    changed: int
    samples: int
    example: Run


class Explanation(NamedTuple):
    causes: list[str]
    trials: list[Trial]
    unchanged: list[str]
    by_outcome: bool  # else a change is any other text


class Replay:
    def __init__(self, plan: Plan, index: int, recorded: Answer, cache: Cache) -> None:
        assert plan.baseline and plan.baseline.side
        self.plan, self.index, self.then, self.now = plan, index, plan.baseline.side, plan.candidate
        self.recorded = Run(recorded, plan.grade(index, recorded, by_baseline=True).status)
        self.calls = 0
        self._cache = cache
        self._sides = {(False, False): self.then, (True, True): self.now}

    def _side(self, thawed: Collection[str]) -> Side:
        choice = new_code, new_model = "code" in thawed, "model" in thawed
        if choice not in self._sides:
            files, model = (self.now if is_new else self.then for is_new in (new_code, new_model))
            self._sides[choice] = Side(files.snapshot, files.origin, files.settings)
            self._sides[choice].model = model.model
        return self._sides[choice]

    def close(self) -> None:
        for side in self._sides.values():
            side.close()

    def run(self, thawed: Collection[str]) -> Run:
        """With nothing thawed, no tool and no model is called."""
        side, steps = self._side(thawed), steps_of(self.recorded.answer)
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
            why = "raised an error" if step["error"] else "was redacted"
            problem = f"step {step['index']} ({step['tool']}) {why}, so it cannot be replayed whole"
            raise UserError(problem, "Set it free with --thaw.")
        tasks = self.plan.candidate_tasks if "prompt" in thawed else self.plan.baseline_tasks
        question = tasks[self.index].question
        if isinstance(question, UserError):
            raise question
        request = replace(question.request, frozen=frozen, unrecorded="live" if thawed else "error")
        question = ready(self.plan, Question(request), (self.index, 0), is_baseline=True)
        side.provider.prepare()
        (raw,) = side.provider.answer([request])
        self.calls += bool(thawed)
        if isinstance(raw, NoAnswer):
            raise UserError(
                f"the replay gave no answer: {self.plan.redactor.text(raw.reason)}",
                "Fix that, and try again.",
            )
        answer = finished(replace(raw, created=time.time()), [question], side.provider)
        return Run(answer, self.plan.grade(self.index, answer, by_baseline="prompt" not in thawed).status)

    def explain(self) -> Explanation:
        """Sets each input free in turn. The model runs live in all, so its own variance is the control."""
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
        is_steady = self._side(thawed).provider.is_deterministic
        return runs * count if is_steady else runs + [self.run(thawed) for _ in range(count - 1)]

    def _may_differ(self, factor: str) -> bool:
        if factor == "prompt":
            return (
                self.plan.baseline_tasks[self.index].question
                != self.plan.candidate_tasks[self.index].question
            )
        if factor == "model":
            return self.then.provider.identity() != self.now.provider.identity()
        if factor == "code":
            return not self._side(["code"]).answers_like(self.then, self._cache)
        return any(step["kind"] == _KIND_THAWED_BY[factor] for step in steps_of(self.recorded.answer))

    def _did_differ(self, factor: str, run: Run) -> bool:
        if factor not in _KIND_THAWED_BY:
            return True
        then, now = (
            [
                (step["tool"], step["args"], step["response"])
                for step in steps_of(each.answer)
                if step["kind"] == _KIND_THAWED_BY[factor]
            ]
            for each in (self.recorded, run)
        )
        return then != now

    def _trial(self, factor: str, runs: Sequence[Run], by_outcome: bool) -> Trial:
        def signature(run: Run) -> object:
            return run.outcome if by_outcome else run.answer.trace["output"]

        changed = [run for run in runs if signature(run) != signature(self.recorded)]
        return Trial(factor, len(changed), len(runs), (changed or runs)[0])
