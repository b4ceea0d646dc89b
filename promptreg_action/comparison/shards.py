"""Gets one share of the first answers, so that several machines can do the asking."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from itertools import cycle
from typing import NamedTuple

from promptreg_action.comparison.evaluation import over_the_cap
from promptreg_action.comparison.plans import Plan
from promptreg_action.comparison.sampling import Sampler
from promptreg_action.digest import digest
from promptreg_action.engine.collect import Collector
from promptreg_action.engine.responder import Question


class Gathered(NamedTuple):
    live: int
    cached: int
    unanswered: int


def gather(plans: Sequence[Plan], collector: Collector, number: int, shards: int) -> Gathered:
    unanswered = 0
    for plan, indexes in zip(plans, _shares(plans, number, shards), strict=True):
        with closing(plan):
            if indexes and not over_the_cap(plan, collector):
                unanswered += Sampler(plan, collector).gather(indexes)
    return Gathered(sum(p.calls.live for p in plans), sum(p.calls.cached for p in plans), unanswered)


def _shares(plans: Sequence[Plan], number: int, shards: int) -> list[list[int]]:
    """Deals the requests round. What is cached plays no part, since each machine may have another cache.

    A case keeps both its sides in one shard: the candidate may need the baseline's recorded inputs.
    """
    turns, shares = cycle(range(1, shards + 1)), []
    for plan in plans:
        alike: dict[tuple[bool, str], list[int]] = {}
        for index, task in enumerate(plan.candidate_tasks):
            needs_one_call = not plan.baseline_tasks or plan.baseline_tasks[index] is task
            asked = task.question.request.messages if isinstance(task.question, Question) else None
            alike.setdefault((needs_one_call, digest(asked)), []).append(index)
        dealt = zip(sorted(alike), turns, strict=False)
        shares.append(sorted(index for key, turn in dealt if turn == number for index in alike[key]))
    return shares
