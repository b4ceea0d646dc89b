"""Finds a case, and the answer that was recorded for it at a revision."""

from __future__ import annotations

from collections.abc import Sequence

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.plans import Plan
from promptreg_action.comparison.questions import freeze_from_cache, questions
from promptreg_action.engine.cache import Cache
from promptreg_action.errors import UserError, suggest
from promptreg_action.records import Answer


def find_case(name: str, plans: Sequence[Plan]) -> tuple[Plan, int]:
    number, index = locate_case(name, [(plan.suite.name, plan.cases) for plan in plans])
    return plans[number], index


def locate_case(name: str, suites: Sequence[tuple[str, Sequence[Case]]]) -> tuple[int, int]:
    """The indexes of its suite, and of the case within that."""
    cases = {(s, n): case for s, (_, own) in enumerate(suites) for n, case in enumerate(own)}
    found = [at for at, case in cases.items() if name in (case.id, case.address)]
    if not found:
        raise UserError(f"no case has the id '{name}'", suggest(name, (c.name for c in cases.values())))
    if len(found) > 1:
        choices = "; ".join(f"{cases[at].name} --suite {suites[at[0]][0]}" for at in found)
        raise UserError(f"{len(found)} cases have the id '{name}'", f"Say which: {choices}")
    return found[0]


def recorded_answer(plan: Plan, index: int, cache: Cache, *, of_baseline: bool) -> Answer:
    side, tasks = plan.candidate, plan.candidate_tasks
    if of_baseline:
        if plan.baseline is None or plan.baseline.side is None:
            raise UserError(f"suite '{plan.suite.name}' does not load at that revision", "Name another.")
        side, tasks = plan.baseline.side, plan.baseline_tasks
    asked = list(questions(plan, tasks, [(index, 0)]).values())
    if not of_baseline:
        freeze_from_cache(plan, cache, 0)
        asked = [*questions(plan, tasks, [(index, 0)]).values(), *asked]
    for question in asked:
        if found := cache.find(side.responder, side.responder.key(question)):
            return found[1]
    raise UserError(
        f"no run of case '{plan.cases[index].name}' is recorded for {side.snapshot.label}",
        "Run `promptreg check --all` first, or `promptreg compare` for an earlier revision.",
    )
