"""How often early stopping gives a full run's exit code, and with how many calls, on recorded runs.

recorded_noise.py describes the data. Cases are drawn with replacement, since no recording has enough.
"""

from __future__ import annotations

import argparse
import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from recorded_noise import CATEGORIES, DATA, Change, edited, model_of, reworded
from simulation import Model, Sampled, print_table, table_row

from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.stopping import Conclusion, Limit, Rounds, groups_of, score_limits, stop_early

POLICY = Policy()
CHANGES: dict[str, Callable[[Path, random.Random], Change]] = {
    "A harmless rewording": reworded,
    "The worst category is 10 to 15 points down": partial(edited, above=0.10, up_to=0.15),
    "It is over 15 points down": partial(edited, above=0.15, up_to=1),
}
SIZES = (200, 1000)


def exit_codes_and_calls(categories: Sequence[str], model: Model) -> list[tuple[int, int]]:
    """Give the full run's, and then early stopping's. Both see the same answers."""
    suite = Sampled(categories, model)
    first, cases = list(suite.results), [result.case for result in suite.results]
    groups, samples = groups_of(cases, POLICY), dict[int, int]()

    def limits_on(chosen: list[int]) -> list[Limit]:
        samples.update({n: samples.get(n, 1) for n in chosen})
        return list(score_limits(groups, {n: first[n] for n in chosen}, POLICY))

    def conclude(chosen: list[int]) -> Conclusion[int]:
        suite.results = list(first)
        decision = suite.settled(lambda results: decide([results[n] for n in chosen], POLICY))
        samples.update({n: max(samples.get(n, 0), len(suite.results[n].candidate)) for n in chosen})
        code = decision.verdict.exit_code
        return Conclusion(code, code, [score.name for score in decision.scores if score.blocks])

    full = conclude(list(range(len(cases)))).exit_code, sum(samples.values())
    samples.clear()
    return [full, (stop_early(Rounds("simulated", cases, ()), limits_on, conclude), sum(samples.values()))]


def measure(row: tuple[str, int], folder: Path, changes: int, seed: int) -> str:
    (title, size), same, calls = row, 0, [0, 0]
    categories = [str(category) for category in range(CATEGORIES) for _ in range(size)]
    for number in range(changes):
        rng = random.Random(f"{seed} {title} {size} {number}")
        change = CHANGES[title](folder, rng)
        model = model_of(change, [item for pool in change.pools for item in rng.choices(pool, k=size)], rng)
        full, early = exit_codes_and_calls(categories, model)
        same += full[0] == early[0]
        calls = [calls[0] + full[1], calls[1] + early[1]]
    return table_row([title, f"{size:,}", f"{same / changes:.1%}", f"{calls[1] / calls[0]:.0%}"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of recorded runs")
    parser.add_argument("--changes", type=int, default=1000, help="for each row")
    parser.add_argument("--seed", type=int, default=2701)
    arguments = parser.parse_args()
    line = partial(measure, folder=arguments.data, changes=arguments.changes, seed=arguments.seed)
    print_table(["Change", "Cases in a category", "Same exit code", "Calls"], line, product(CHANGES, SIZES))
