"""How often simulated changes are blocked, and at what cost, by the product's own `decide`.

The model is a simulator, not a language model: each case has a chance of passing on each side.
"""

from __future__ import annotations

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from simulation import Model, Rule, Run, current_rule, print_table, remembered, summary, table_row

from promptreg_action.verdict.policy import Policy

SIZES = {"ten": 10, "six": 6, "c": 6, "d": 6, "e": 8, "f": 4}
TWO_CRITICAL = frozenset({"ten", "six"})
BROKEN = 0.05  # a broken case's chance of passing


class SimulatedCase(NamedTuple):
    category: str
    chances: tuple[float, float]  # of passing, under the baseline and the candidate


def mixed(
    rng: random.Random,
    flaky: float = 0.2,
    broken: int = 0,
    harmed: str = "six",
    sizes: dict[str, int] = SIZES,
) -> list[SimulatedCase]:
    """Most cases always pass, some are flaky, and a few always fail. The edit breaks some sure passes."""
    categories = [category for category, size in sizes.items() for _ in range(size)]
    while True:
        before = [
            rng.uniform(0.2, 0.8) if rng.random() < flaky else float(rng.random() < 0.85) for _ in categories
        ]
        sure = [n for n, category in enumerate(categories) if category == harmed and before[n] == 1]
        if len(sure) >= broken:  # else there is too little to break, and the suite is drawn again
            lost = set(rng.sample(sure, broken))
            return [
                SimulatedCase(category, (before[n], BROKEN if n in lost else before[n]))
                for n, category in enumerate(categories)
            ]


def uniform(_: random.Random, before: float, after: float, size: int) -> list[SimulatedCase]:
    return [SimulatedCase("all", (before, after))] * size


class Row(NamedTuple):
    draw: Callable[[random.Random], list[SimulatedCase]]
    critical: frozenset[str] | None = None


ROWS = {
    "Harmless": Row(mixed, TWO_CRITICAL),
    "Harmless, every category critical": Row(mixed),
    "Harmless, 40% flaky": Row(partial(mixed, flaky=0.4), TWO_CRITICAL),
    "1 of 10 broken, which is allowed": Row(partial(mixed, broken=1, harmed="ten"), TWO_CRITICAL),
    "2 of 6 broken": Row(partial(mixed, broken=2), TWO_CRITICAL),
    "1 of 6 broken": Row(partial(mixed, broken=1), TWO_CRITICAL),
    "Every case from 100% to 80%, 300 cases": Row(partial(uniform, before=1, after=0.8, size=300)),
    "100% to 75%, 40 cases": Row(partial(uniform, before=1, after=0.75, size=40)),
    "100% to 70%, 12 cases": Row(partial(uniform, before=1, after=0.7, size=12)),
    "80% to 55%, 40 cases": Row(partial(uniform, before=0.8, after=0.55, size=40)),
    "100% to 96%, 40 cases, which is allowed": Row(partial(uniform, before=1, after=0.96, size=40)),
    "200 of 600 broken": Row(partial(mixed, broken=200, harmed="all", sizes={"all": 600})),
}


def plain_rule(categories: Sequence[str], model: Model, policy: Policy) -> Run:
    return current_rule(categories, model, replace(policy, confirm=False))


def simulate(title: str, rules: Sequence[Rule], changes: int, seed: int) -> list[list[Run]]:
    """Each rule's runs, on the same changes and the same answers."""
    row, runs = ROWS[title], [list[Run]() for _ in rules]
    for number in range(changes):
        rng = random.Random(f"{seed} {title} {number}")
        cases = row.draw(rng)
        model = _model(cases, rng)
        for rule, own in zip(rules, runs, strict=True):
            own.append(rule([case.category for case in cases], model, Policy(row.critical)))
    return runs


def _model(cases: Sequence[SimulatedCase], rng: random.Random) -> Model:
    return remembered(lambda index, side, _: rng.random() < cases[index].chances[side])


def _line(title: str, changes: int, seed: int) -> str:
    now, plain = map(summary, simulate(title, [current_rule, plain_rule], changes, seed))
    return table_row([title, *now, plain[0]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=5000, help="for each row")
    parser.add_argument("--seed", type=int, default=1226)
    arguments = parser.parse_args()
    line = partial(_line, changes=arguments.changes, seed=arguments.seed)
    print_table(["Change", "Blocked", "Warning", "Calls", "Plain rule"], line, ROWS)
