"""How often the pin, `drift` and `must_pass` stop a change or raise an alarm, by the product's own rules.

The first two tables use recorded runs of hosted models, as recorded_noise.py does. The others use a
simulator, not a language model: each case has a chance of passing.
"""

from __future__ import annotations

import argparse
import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from noise import BROKEN
from recorded_noise import CATEGORIES, DATA, UNCHANGED, pools_of, recordings
from simulation import BASELINE, Model, Sampled, print_table, remembered, table_row

from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.falls import PIN_SAMPLES
from promptreg_action.verdict.must_pass import weigh_against_pin, weigh_case
from promptreg_action.verdict.pins import Fall, PinnedGroups, pinned_groups
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict, worst

Trial = Callable[[random.Random], tuple[Verdict, float]]  # gives the verdict and the calls


def against_the_pin(suite: Sampled, passes: Sequence[int]) -> Verdict:
    def rule(results: list[CaseResult]) -> list[Fall] | MoreSamples:
        return PinnedGroups(
            pinned_groups(results, dict(zip(results, passes, strict=True)), Policy()), Policy()
        ).decide()

    return worst(fall.verdict for fall in suite.settled(rule))


def _categories(size: int, number: int = CATEGORIES) -> list[str]:
    return [str(category) for category in range(number) for _ in range(size)]


def _replayed(sides: Sequence[Sequence[str]], items: Sequence[int], rng: random.Random) -> Model:
    """Each side's first samples are one whole run. Later samples come from any run."""
    first = [rng.choice(runs) for runs in sides]
    return remembered(
        lambda case, side, n: (rng.choice(sides[side]) if n else first[side])[items[case]] == "1"
    )


def _pinned(runs: Sequence[str], items: Sequence[int], rng: random.Random) -> list[int]:
    """Draw with replacement, so that the pin is as noisy as later samples are."""
    return [sum(rng.choice(runs)[item] == "1" for _ in range(PIN_SAMPLES)) for item in items]


def three_rewordings(rng: random.Random, folder: Path, size: int) -> tuple[Verdict, float]:
    """Give only what the pin adds to the verdict and the calls of the main rule."""
    recording = rng.choice(recordings(folder, "frontier_*"))
    pin, *sides = rng.sample(list(recording.variants.values()), 3)
    items = [item for pool in pools_of(recording, rng) for item in rng.sample(pool, size)]
    suite = Sampled(_categories(size), _replayed(sides, items, rng))
    usual, calls = suite.settled(lambda results: decide(results, Policy())).verdict, suite.calls
    added = Verdict.PASS if usual.exit_code else against_the_pin(suite, _pinned(pin, items, rng))
    return Verdict.PASS if added is usual else added, suite.calls - calls


def unchanged_model(rng: random.Random, folder: Path, files: str, size: int) -> tuple[Verdict, float]:
    recording = rng.choice(recordings(folder, files))
    runs = rng.choice(list(recording.variants.values()))
    items = [item for pool in pools_of(recording, rng) for item in rng.sample(pool, size)]
    suite = Sampled(_categories(size), _replayed([runs, runs], items, rng), has_baseline=False)
    return against_the_pin(suite, _pinned(runs, items, rng)), suite.calls


def simulated_drift(
    rng: random.Random, before: float, after: float, is_scattered: bool = True
) -> tuple[Verdict, float]:
    """One of five categories of 40 cases falls. Either every case fails more often, or some break."""
    then = [
        before if is_scattered else rng.uniform(0.2, 0.8) if n >= 10 and rng.random() < 0.2 else 1
        for n in range(200)
    ]
    fallen = [after] * 40 if is_scattered else [0.0] * round(40 * (before - after))
    now = [*fallen, *then[len(fallen) :]]
    suite = Sampled(
        _categories(40), remembered(lambda case, *_: rng.random() < now[case]), has_baseline=False
    )
    passes = [sum(rng.random() < chance for _ in range(PIN_SAMPLES)) for chance in then]
    return against_the_pin(suite, passes), suite.calls


def must_pass(
    rng: random.Random, before: float, after: float, cases: int, is_drift: bool = False
) -> tuple[Verdict, float]:
    model = remembered(lambda _, side, __: rng.random() < (before if side == BASELINE else after))
    suite = Sampled(["all"] * cases, model, has_baseline=not is_drift)
    weigh = partial(
        weigh_against_pin if is_drift else partial(weigh_case, baseline_is_retired=False),
        optional_samples=True,
    )
    watched = [
        n for n in range(cases) if not is_drift or sum(model(n, BASELINE, k) for k in range(PIN_SAMPLES)) > 1
    ]

    def state_of(case: int) -> str:
        return suite.settled(lambda results: weigh(results[case]))

    states = list(map(state_of, watched))
    return (
        Verdict.REGRESSION if "broken" in states else Verdict.WARNING if "worse" in states else Verdict.PASS,
        suite.calls,
    )


def rows(folder: Path) -> dict[str, Trial]:
    found: dict[str, Trial] = {}
    for size in (12, 40):
        found[f"Added by the pin: three rewordings, {size} cases"] = partial(
            three_rewordings, folder=folder, size=size
        )
    for name, files in UNCHANGED.items():
        for size in (12, 40):
            found[f"`drift`, unchanged: {name}, {size} cases"] = partial(
                unchanged_model, folder=folder, files=files, size=size
            )
    return found | SIMULATED


SIMULATED: dict[str, Trial] = {
    "`drift`: every case stays at 80%": partial(simulated_drift, before=0.8, after=0.8),
    "`drift`: 10 of 40 cases break": partial(simulated_drift, before=1, after=0.75, is_scattered=False),
    "`drift`: every case from 100% to 75%": partial(simulated_drift, before=1, after=0.75),
    "`drift`: every case from 80% to 55%": partial(simulated_drift, before=0.8, after=0.55),
    "`must_pass`: from 100% to 0%": partial(must_pass, before=1, after=0, cases=1),
    "`must_pass`: from 100% to 5%": partial(must_pass, before=1, after=BROKEN, cases=1),
    "`must_pass`: from 90% to 0%": partial(must_pass, before=0.9, after=0, cases=1),
    "`must_pass`: from 100% to 50%": partial(must_pass, before=1, after=0.5, cases=1),
    "`must_pass`: ten cases stay at 90%": partial(must_pass, before=0.9, after=0.9, cases=10),
    "`must_pass` in `drift`: from 100% to 5%": partial(
        must_pass, before=1, after=BROKEN, cases=1, is_drift=True
    ),
    "`must_pass` in `drift`: ten cases stay at 90%": partial(
        must_pass, before=0.9, after=0.9, cases=10, is_drift=True
    ),
}


def rates(title: str, trial: Trial, runs: int, seed: int) -> tuple[float, float, float]:
    """Give the shares that were stopped and warned about, and the mean calls."""
    found = [trial(random.Random(f"{seed} {title} {number}")) for number in range(runs)]
    verdicts = [verdict for verdict, _ in found]
    stopped = sum(verdict.exit_code > 0 for verdict in verdicts)
    return stopped / runs, verdicts.count(Verdict.WARNING) / runs, sum(calls for _, calls in found) / runs


def _line(row: tuple[str, Trial], runs: int, seed: int) -> str:
    stopped, warned, calls = rates(*row, runs, seed)
    return table_row([row[0], f"{stopped:.2%}", f"{warned:.1%}", f"{calls:.2f}x"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of recorded runs")
    parser.add_argument("--runs", type=int, default=10000, help="for each row")
    parser.add_argument("--seed", type=int, default=1229)
    arguments = parser.parse_args()
    line = partial(_line, runs=arguments.runs, seed=arguments.seed)
    print_table(["Row", "Exit 1", "Warning", "Calls"], line, rows(arguments.data).items())
