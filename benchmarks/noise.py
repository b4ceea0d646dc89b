"""How often simulated changes are blocked, and at what cost, by the product's own decision code."""

from __future__ import annotations

import argparse
import random
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from simulation import CASES, CRITICAL, draw_change, run

from promptreg_action.scoring.trials import Terms


class Row(NamedTuple):
    title: str
    flaky: float = 0.2
    broken: int = 0
    harmed: str = "six"
    critical: frozenset[str] | None = CRITICAL


ROWS = [
    Row("Harmless"),
    Row("Harmless, every category critical", critical=None),
    Row("Harmless, 40% flaky", flaky=0.4),
    Row("1 of 10 broken, which is allowed", broken=1, harmed="ten"),
    Row("2 of 6 broken", broken=2),
    Row("1 of 6 broken", broken=1),
]
METHODS = {
    "Confirmation": Terms(),
    "Plain rule": Terms(confirm=False),
    "3 repeats": Terms(confirm=False, repeat=3),
    "10 repeats": Terms(confirm=False, repeat=10),
}


def measure(row: Row, changes: int, seed: int) -> str:
    cells = []
    for terms in METHODS.values():
        suites, answers = random.Random(f"{seed} {row.title}"), random.Random(seed)
        blocked = calls = 0
        for _ in range(changes):
            chances = draw_change(suites, row.flaky, row.broken, row.harmed)
            judgement, made = run(chances, replace(terms, critical=row.critical), answers)
            blocked += judgement.verdict.exit_code != 0
            calls += made
        cells.append(f"{blocked / changes:.2%} at {calls / changes / (2 * len(CASES)):.3g}x")
    return f"| {' | '.join([row.title, *cells])} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--changes", type=int, default=10_000, help="for each row and method")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print(f"| Change | {' | '.join(METHODS)} |\n{'|---' * (len(METHODS) + 1)}|")
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(measure, changes=arguments.changes, seed=arguments.seed), ROWS):
            print(line, flush=True)
