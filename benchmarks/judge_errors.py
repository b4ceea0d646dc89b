"""How often a judge's mistakes block a harmless change, or let a harmful one through.

The judge and the model are simulators. The grading, the second opinions and the decisions are the product's.
"""

from __future__ import annotations

import argparse
import random
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

from simulation import Run, print_table, summary, table_row

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.judge_replies import Ruling
from promptreg_action.checks.judged import Criterion, Inputs
from promptreg_action.comparison.judging import NONSENSE, Judging
from promptreg_action.comparison.preferences import Preferences
from promptreg_action.comparison.slots import Outcomes, Slot
from promptreg_action.engine.judge import Asking
from promptreg_action.errors import Place
from promptreg_action.records import Answer
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.preferences import decide_preferences
from promptreg_action.verdict.results import CaseResult


class Row(NamedTuple):
    worse: int = 0  # answers that the edit makes bad, from the first case on
    sizes: tuple[int, ...] = (10, 10, 10, 10)  # of the categories, all critical
    error_rate: float = 0.1
    # "random": afresh in each call. "fixed": by the answer's text, or in a comparison by the two texts.
    # "believed": a misjudged answer is taken for what it seems in comparisons too.
    errors: Literal["random", "fixed", "believed"] = "random"
    between_equals: Literal["tie", "taste"] = (
        "tie"  # with a taste, it always prefers the same one of two texts
    )
    position_bias: float = 0  # the chance that it names the first of two equally good answers
    answers_vary: bool = False  # each sample is worded anew; otherwise each side always says the same
    no_worse: bool = False
    min_broken: int = 1


_NO_WORSE = Row(sizes=(20,), no_worse=True)
_TASTE = _NO_WORSE._replace(between_equals="taste")
JUDGES = {
    "Errs at random, 1 in 10": (Row(), 4),
    "Errs at random, 1 in 5": (Row(error_rate=0.2), 4),
    "Errs at random, 3 in 10": (Row(error_rate=0.3), 4),
    "Errors fixed for each text, 1 in 10": (Row(errors="fixed"), 4),
    "The same, and never says tie": (Row(errors="fixed", between_equals="taste"), 4),
    "The same errors in comparisons too": (Row(errors="believed"), 4),
    "The same, with `min_broken: 4`": (Row(errors="believed", min_broken=4), 4),
    "no_worse: errs at random, 1 in 10": (_NO_WORSE, 10),
    "no_worse: and names the first of equals 4 times in 5": (_NO_WORSE._replace(position_bias=0.8), 10),
    "no_worse: never says tie; answers vary": (_TASTE._replace(answers_vary=True), 10),
    "no_worse: never says tie; answers do not vary": (_TASTE, 10),
}


class SimulatedJudge:
    def __init__(self, row: Row, seed: str) -> None:
        self.row, self.seed = row, seed
        self.replies: dict[Asking, Ruling] = {}  # as the cache keeps them

    def rulings(self, askings: Sequence[Asking], *, retry: bool = True) -> list[Ruling]:
        for asking in set(askings) - self.replies.keys():
            self.replies[asking] = Ruling(self._choice(asking), "")
        return [self.replies[asking] for asking in askings]

    def _luck(self, *about: object) -> random.Random:
        return random.Random(f"{self.seed} {about}")

    def _seems_good(self, text: str, *about: object) -> bool:
        return text.startswith("good") != (self._luck(text, *about).random() < self.row.error_rate)

    def _merit(self, text: str) -> int:
        if text in NONSENSE:
            return -1
        return self._seems_good(text) if self.row.errors == "believed" else text.startswith("good")

    def _choice(self, asking: Asking) -> str:
        row, texts = self.row, (asking.question.answer, asking.question.other_answer)
        call = (asking.prompt, asking.sample) if row.errors == "random" else ()
        if asking.prompt != "compare":
            return "yes" if self._seems_good(texts[0], *call) else "no"
        first, second = (self._merit(text) for text in texts)
        luck, right = self._luck(*texts, *call), "a" if first > second else "b" if first < second else "tie"
        if right == "tie" and luck.random() < row.position_bias:
            return "a"
        if right == "tie" and row.between_equals == "taste":
            right = (
                "a"
                if self._luck("taste", texts[0]).random() > self._luck("taste", texts[1]).random()
                else "b"
            )
        wrong = [choice for choice in ("a", "b", "tie") if choice != right]
        return luck.choice(wrong) if luck.random() < row.error_rate else right


def simulate_one(row: Row, seed: str, *, second_opinions: bool = True) -> Run:
    """The edit rewords every answer. `calls` is the judge's, for each case."""
    judge, checks = SimulatedJudge(row, seed), () if row.no_worse else (Criterion(value="It is good."),)
    categories = [str(number) for number, size in enumerate(row.sizes) for _ in range(size)]
    cases = [Case(str(n), str(n), "", name, checks, Place("simulated")) for n, name in enumerate(categories)]
    judging = Judging(judge.rulings, lambda *_: Inputs("", (), {}, {}), str)

    def answered(slot: Slot, side: str) -> tuple[Slot, Case, Outcome]:
        quality = "bad" if side == "new" and slot[0] < row.worse else "good"
        text = f"{quality} {side} {slot[0]} {slot[1] * row.answers_vary}"
        return slot, cases[slot[0]], Outcome("pass", Answer(text))

    def outcomes(slots: Sequence[Slot]) -> Outcomes:
        sides = (judging.graded([answered(slot, side) for slot in slots]) for side in ("old", "new"))
        pairs: Outcomes = dict(zip(slots, zip(*sides, strict=True), strict=True))
        if row.no_worse:
            return Preferences(judging, Policy(no_worse="Which is better?")).outcomes(pairs)
        return judging.with_second_opinions(pairs) if second_opinions else pairs

    first = outcomes([(n, 0) for n in range(len(cases))])
    results = [CaseResult(cases[n], (old,), (new,)) for (n, _), (old, new) in first.items()]
    while isinstance(
        step := (decide_preferences if row.no_worse else decide)(results, Policy(min_broken=row.min_broken)),
        MoreSamples,
    ):
        wanted = {int(r.case.id): range(len(r.candidate), count) for r, count in step.counts.items()}
        found = outcomes([(n, number) for n, numbers in wanted.items() for number in numbers])
        for n, numbers in wanted.items():
            results[n] = results[n].with_samples(*zip(*(found[n, each] for each in numbers), strict=True))
    return Run(step.verdict.value, len(judge.replies) / len(cases))


def simulate(
    title: str, changes: int, seed: int, *, harmful: bool, second_opinions: bool = True
) -> list[Run]:
    row, worse = JUDGES[title]
    seeds = (f"{seed} {title} {harmful} {number}" for number in range(changes))
    return [
        simulate_one(row._replace(worse=worse * harmful), s, second_opinions=second_opinions) for s in seeds
    ]


def _line(title: str, changes: int, seed: int) -> str:
    harmless, harmful = (summary(simulate(title, changes, seed, harmful=each)) for each in (False, True))
    without = (
        [""]
        if JUDGES[title][0].no_worse
        else summary(simulate(title, changes // 4, seed, harmful=False, second_opinions=False))
    )
    return table_row([title, *harmless[:2], harmless[2].removesuffix("x"), *harmful[:2], without[0]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=1000, help="for each figure")
    parser.add_argument("--seed", type=int, default=1227)
    arguments = parser.parse_args()
    line = partial(_line, changes=arguments.changes, seed=arguments.seed)
    harmless, harmful = ["Harmless: blocked", "Warning", "Calls a case"], ["Harmful: blocked", "Warning"]
    print_table(["Judge", *harmless, *harmful, "No second opinion"], line, JUDGES)
