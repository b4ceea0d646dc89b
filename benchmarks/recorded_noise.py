"""How often the product's `decide` blocks a change, on recorded runs of hosted models.

Each JSON file in the data folder holds `category`, with each item's category, and `variants`, which maps a
prompt or a model to its runs. A run is a string with a 1 for each item that passed and a 0 for the others.
"""

from __future__ import annotations

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from simulation import Model, Run, current_rule, print_table, remembered, summary, table_row

from promptreg_action.verdict.policy import Policy

CATEGORIES = 5  # in each suite
DATA = Path(__file__).parents[2] / "shared" / "data" / "recorded-runs"


class Recording(NamedTuple):
    variants: dict[str, list[str]]
    items: list[list[int]]  # of each category


class Change(NamedTuple):
    baseline: list[str]  # runs
    candidate: list[str]
    pools: list[list[int]]  # for each category of the suite, the items that its cases are drawn from


@cache
def recordings(folder: Path, *patterns: str) -> list[Recording]:
    found = []
    for file in sorted(file for pattern in patterns for file in folder.glob(f"{pattern}.json")):
        data, items = json.loads(file.read_bytes()), defaultdict(list)
        for item, category in enumerate(data["category"]):
            items[category].append(item)
        found.append(Recording(data["variants"], list(items.values())))
    if not found:
        raise SystemExit(f"{folder} has no file named {' or '.join(patterns)}. Name the folder with --data.")
    return found


def pools_of(recording: Recording, rng: random.Random) -> list[list[int]]:
    """A recording with one category supplies all of the suite's."""
    items = recording.items
    return rng.sample(items, CATEGORIES) if len(items) >= CATEGORIES else rng.choices(items, k=CATEGORIES)


def unchanged(folder: Path, rng: random.Random, files: str) -> Change:
    recording = rng.choice(recordings(folder, files))
    runs = rng.choice(list(recording.variants.values()))
    return Change(runs, runs, pools_of(recording, rng))


def _two_variants(recording: Recording, rng: random.Random) -> Change:
    baseline, candidate = rng.sample(list(recording.variants.values()), 2)
    return Change(baseline, candidate, pools_of(recording, rng))


def reworded(folder: Path, rng: random.Random) -> Change:
    return _two_variants(rng.choice(recordings(folder, "frontier_*")), rng)


def edited(folder: Path, rng: random.Random, above: float, up_to: float) -> Change:
    """Another prompt or model, whose worst category drops by that much over all of its items."""
    while True:
        change = _two_variants(rng.choice(recordings(folder, "llmbar_*", "bbh_*", "mmlu_*")), rng)
        before, after = change.baseline[0], change.candidate[0]
        if above < max(fmean(int(before[n]) - int(after[n]) for n in pool) for pool in change.pools) <= up_to:
            return change


class Row(NamedTuple):
    title: str
    draw: Callable[[Path, random.Random], Change]
    size: int  # cases in a category
    policy: Policy = Policy()


UNCHANGED = {"frontier models": "frontier_*", "GPT-4o": "repeat_gpt-4o*", "a noisy agent": "repeat_tau*"}
_CHANGES: dict[str, Callable[[Path, random.Random], Change]] = {
    "A harmless rewording": reworded,
    "Another prompt or model, at most 5 points worse": partial(edited, above=-1, up_to=0.05),
    "A real drop of 15 to 25 points": partial(edited, above=0.15, up_to=0.25),
    "A real drop of over 25 points": partial(edited, above=0.25, up_to=1),
}
ROWS = [
    *(
        Row(f"Unchanged: {name}{remark}", partial(unchanged, files=files), size, Policy(critical))
        for remark, critical in (("", None), (", one category critical", frozenset("0")))
        for name, files in UNCHANGED.items()
        for size in (12, 40)
    ),
    *(Row(title, draw, size) for title, draw in _CHANGES.items() for size in (12, 40)),
    *(Row(f"{title}, `min_broken: 3`", draw, 12, Policy(min_broken=3)) for title, draw in _CHANGES.items()),
]


def model_of(change: Change, items: Sequence[int], rng: random.Random) -> Model:
    """Each side's first samples are one whole run, never the same one. Later samples come from any run."""
    sides = change.baseline, change.candidate
    first = rng.sample(sides[0], 2) if sides[0] is sides[1] else [rng.choice(runs) for runs in sides]
    return remembered(
        lambda case, side, n: (rng.choice(sides[side]) if n else first[side])[items[case]] == "1"
    )


def simulate(row: Row, folder: Path, changes: int, seed: int) -> list[Run]:
    runs, categories = [], [str(category) for category in range(CATEGORIES) for _ in range(row.size)]
    for number in range(changes):
        rng = random.Random(f"{seed} {row.title} {row.size} {number}")
        change = row.draw(folder, rng)
        model = model_of(change, [item for pool in change.pools for item in rng.sample(pool, row.size)], rng)
        runs.append(current_rule(categories, model, row.policy))
    return runs


def _line(row: Row, folder: Path, changes: int, seed: int) -> str:
    return table_row([row.title, row.size, *summary(simulate(row, folder, changes, seed))])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of recorded runs")
    parser.add_argument("--changes", type=int, default=2000, help="for each row")
    parser.add_argument("--seed", type=int, default=1226)
    arguments = parser.parse_args()
    line = partial(_line, folder=arguments.data, changes=arguments.changes, seed=arguments.seed)
    print_table(["Change", "Cases", "Blocked", "Warning", "Calls"], line, ROWS)
