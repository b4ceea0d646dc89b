"""Makes a plan's questions ready to ask: numbered, with the baseline's inputs, and safe to store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from promptreg_action.comparison.plans import Plan, Task
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.responder import Question
from promptreg_action.engine.traces.format import INPUTS, replayable, steps_of
from promptreg_action.records import Answer, NoAnswer

Slot = tuple[int, int]  # a case's index and a sample's number


def ready(plan: Plan, question: Question, slot: Slot, *, is_baseline: bool = False) -> Question:
    index, sample = slot
    request = question.request
    # The baseline's first sample is the recording; its later ones are held to it too.
    if index in plan.frozen and not (is_baseline and sample == 0):
        request = replace(request, frozen=plan.frozen[index], unrecorded=plan.suite.settings.unrecorded)
    return Question(request, sample, plan.redactor, partial(plan.graders, index))


def questions(plan: Plan, tasks: Sequence[Task], slots: Sequence[Slot]) -> dict[Slot, Question]:
    """For the slots whose case renders."""
    own = plan.baseline_tasks
    return {
        slot: ready(plan, task.question, slot, is_baseline=bool(own) and own[slot[0]] is task)
        for slot in slots
        if isinstance((task := tasks[slot[0]]).question, Question)
    }


def freeze(
    plan: Plan,
    cache: Cache,
    first_answers: Callable[[list[Slot]], dict[Slot, Answer | NoAnswer]],
    indexes: Sequence[int] = (),
) -> None:
    """Only where both sides run the same code on the same files, so that no change to those is hidden."""
    baseline = plan.baseline.side if plan.baseline else None
    if baseline is None or not (plan.suite.settings.freeze and baseline.provider.runs_repository_code):
        return
    if baseline.answers_like(plan.candidate, cache):
        answers = first_answers([(index, 0) for index in indexes or range(len(plan.cases))])
        if baseline.answers_like(plan.candidate, cache):  # running may have shown further files
            for (index, _), answer in answers.items():
                if isinstance(answer, Answer):
                    plan.frozen[index] = replayable(steps_of(answer), INPUTS)


def freeze_from_cache(plan: Plan, cache: Cache, since: float) -> None:
    def look_up(slots: list[Slot]) -> dict[Slot, Answer | NoAnswer]:
        assert plan.baseline and plan.baseline.side
        responder, asked = plan.baseline.side.responder, questions(plan, plan.baseline_tasks, slots)
        found = {
            slot: cache.find(responder, responder.key(question), since) for slot, question in asked.items()
        }
        return {slot: hit[1] for slot, hit in found.items() if hit}

    freeze(plan, cache, look_up)
