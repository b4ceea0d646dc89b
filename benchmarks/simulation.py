"""Runs a decision rule on a stand-in for a model, and counts the calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.errors import Place
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult

BASELINE, CANDIDATE = 0, 1
# Takes a case's index, a side and a sample's number, and says whether that answer passes.
Model = Callable[[int, int, int], bool]
_OUTCOMES = {True: Outcome("pass"), False: Outcome("fail")}


class Run(NamedTuple):
    verdict: str
    calls: float  # as a multiple of one answer from each side for each case

    @property
    def blocked(self) -> bool:
        return self.verdict in ("regression", "false_improvement")


# Takes each case's category, the model and the policy.
Rule = Callable[[Sequence[str], Model, Policy], Run]


def current_rule(categories: Sequence[str], model: Model, policy: Policy) -> Run:
    def samples(index: int, numbers: range) -> list[tuple[Outcome, ...]]:
        return [tuple(_OUTCOMES[model(index, side, n)] for n in numbers) for side in (BASELINE, CANDIDATE)]

    results = []
    for index, category in enumerate(categories):
        case = Case(str(index), str(index), "", category, (), Place("simulated"))
        before, after = samples(index, range(policy.repeat))
        results.append(CaseResult(case, before, after, policy.repeat))
    while isinstance(step := decide(results, policy), MoreSamples):
        for result, count in step.counts.items():
            index = int(result.case.id)
            results[index] = result.with_samples(*samples(index, range(len(result.candidate), count)))
    return Run(step.verdict.value, sum(len(result.candidate) for result in results) / len(results))


def remembered(draw: Model) -> Model:
    """As with the cache, each sample is drawn once. So every rule sees the same answers."""
    answers: dict[tuple[int, int, int], bool] = {}

    def model(index: int, side: int, number: int) -> bool:
        if (key := (index, side, number)) not in answers:
            answers[key] = draw(*key)
        return answers[key]

    return model


def summary(runs: Sequence[Run]) -> list[str]:
    """The shares blocked and warned about, and the mean calls."""
    blocked, warned = sum(run.blocked for run in runs), sum(run.verdict == "warning" for run in runs)
    calls = sum(run.calls for run in runs)
    return [f"{blocked / len(runs):.2%}", f"{warned / len(runs):.1%}", f"{calls / len(runs):.2f}x"]


def table_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
