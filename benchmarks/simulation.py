"""Runs a decision rule on a stand-in for a model, and counts the calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple, TypeVar

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.errors import Place
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.gains import gain_holds
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult

BASELINE, CANDIDATE = 0, 1
# Takes a case's index, a side and a sample's number, and says whether that answer passes.
Model = Callable[[int, int, int], bool]
_Result = TypeVar("_Result")
_Row = TypeVar("_Row")
_OUTCOMES = {True: Outcome("pass"), False: Outcome("fail")}


class Run(NamedTuple):
    verdict: str
    calls: float  # as a multiple of one answer from each side for each case

    @property
    def blocked(self) -> bool:
        return self.verdict in ("regression", "false_improvement")


# Takes each case's category, the model and the policy.
Rule = Callable[[Sequence[str], Model, Policy], Run]


class Sampled:
    """A simulated suite's samples, which grow as the rules ask for more."""

    def __init__(
        self, categories: Sequence[str], model: Model, repeat: int = 1, *, has_baseline: bool = True
    ) -> None:
        self._model, self._sides = model, (BASELINE, CANDIDATE)[not has_baseline :]
        cases = (Case(str(n), str(n), "", name, (), Place("simulated")) for n, name in enumerate(categories))
        self.results = [
            CaseResult(case, *self._samples(n, range(repeat)), repeat) for n, case in enumerate(cases)
        ]

    def _samples(self, index: int, numbers: range) -> tuple[tuple[Outcome, ...], tuple[Outcome, ...]]:
        before, after = (
            tuple(_OUTCOMES[self._model(index, side, n)] for n in numbers if side in self._sides)
            for side in (BASELINE, CANDIDATE)
        )
        return before, after

    def settled(self, rule: Callable[[list[CaseResult]], _Result | MoreSamples]) -> _Result:
        while isinstance(step := rule(self.results), MoreSamples):
            for result, count in step.counts.items():
                index = int(result.case.id)
                self.results[index] = result.with_samples(
                    *self._samples(index, range(len(result.candidate), count))
                )
        return step

    @property
    def calls(self) -> float:
        return sum(len(result.candidate) for result in self.results) / len(self.results)


def current_rule(categories: Sequence[str], model: Model, policy: Policy) -> Run:
    suite = Sampled(categories, model, policy.repeat)
    verdict = suite.settled(lambda results: decide(results, policy)).verdict.value
    if verdict == "improved" and policy.confirm and not suite.settled(gain_holds):
        verdict = "pass"
    return Run(verdict, suite.calls)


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


def print_table(headings: Sequence[str], line: Callable[[_Row], str], rows: Iterable[_Row]) -> None:
    """Compute the rows in parallel, and print each as soon as it is ready."""
    print(table_row(headings))
    print("|---" * len(headings) + "|")
    with ProcessPoolExecutor() as pool:
        for text in pool.map(line, rows):
            print(text, flush=True)
