"""A simulator, not a language model: each case has a chance of passing on each side."""

from __future__ import annotations

import random
from collections.abc import Sequence

from promptreg_action.errors import Place
from promptreg_action.scoring.cases import Case, Expectations
from promptreg_action.scoring.checks import Outcome
from promptreg_action.scoring.judgement import Judgement, judge
from promptreg_action.scoring.trials import Terms, Trial

SIZES = {"ten": 10, "six": 6, "c": 6, "d": 6, "e": 8, "f": 4}
CRITICAL = frozenset({"ten", "six"})
CASES = [
    Case(f"{category}{n}", f"{category}{n}", "", category, Expectations(), Place("simulated"))
    for category, size in SIZES.items()
    for n in range(size)
]
_PASS, _FAIL = Outcome("pass"), Outcome("fail")


def draw_change(rng: random.Random, flaky: float, broken: int, harmed: str = "six") -> dict[str, list[float]]:
    """Each case's chances under the baseline and the candidate."""
    while True:
        before = [
            rng.uniform(0.2, 0.8) if rng.random() < flaky else float(rng.random() < 0.85) for _ in CASES
        ]
        chances = {case.id: [chance, chance] for case, chance in zip(CASES, before, strict=True)}
        sure = [case.id for case in CASES if case.category == harmed and chances[case.id][0] == 1]
        if len(sure) >= broken:  # else there is nothing to break, and the suite is drawn again
            for name in rng.sample(sure, broken):
                chances[name][1] = 0.05
            return chances


def run(chances: dict[str, list[float]], terms: Terms, rng: random.Random) -> tuple[Judgement, int]:
    """The product's judgement, and the calls that it took."""

    def sample(chance: float, count: int) -> list[Outcome]:
        return [_PASS if rng.random() < chance else _FAIL for _ in range(count)]

    def resample(trials: Sequence[Trial], count: int) -> None:
        for trial in trials:
            for side, chance in zip((trial.baseline, trial.candidate), chances[trial.case.id], strict=True):
                side += sample(chance, count - len(side))

    trials = [
        Trial(case, sample(chances[case.id][0], terms.repeat), sample(chances[case.id][1], terms.repeat))
        for case in CASES
    ]
    judgement = judge(trials, terms, resample)
    return judgement, sum(len(trial.baseline) + len(trial.candidate) for trial in trials)
