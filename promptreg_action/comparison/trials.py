"""Tries versions that lie between the two sides, for blame and coverage."""

from collections.abc import Sequence
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.slots import Result, Slot
from promptreg_action.subjects.base import answer_of, run_all
from promptreg_action.subjects.variants import Variant


class Attempt(NamedTuple):
    """An attempt is one case to be run on one in-between variant."""

    variant: Variant
    case: Case
    slot: Slot


def try_variants(plan: Plan, attempts: Sequence[Attempt], purpose: str) -> list[Result]:
    """Run each case on its variant, and then stop whatever those variants started."""
    try:
        played = run_all([plan.run_of(*attempt) for attempt in attempts], plan.models(purpose))
    finally:
        for variant in {id(each.variant): each.variant for each in attempts}.values():
            (variant.builders if variant.host else variant).close()  # a host's workers serve the next one too
    return list(map(answer_of, played))
