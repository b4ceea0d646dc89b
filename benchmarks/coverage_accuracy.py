"""Runs `promptreg coverage` on simulated prompts whose truth is known. See docs/coverage.md."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from scratch import commit_all, promptreg_json

from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, NoAnswer, Request

CASES = 60
FLAKY_PASS_RATES = (0.3, 0.9)


class World(NamedTuple):
    instructions: list[str]
    needs: list[list[set[str]]]  # for each case: it passes if it is sent one instruction from each set
    exceptions: list[list[tuple[str, str]]]  # and fails if it is sent the first of a pair without the second
    pass_rates: list[float]
    queries: list[str]

    def passes(self, case: int, prompt: str) -> bool:
        is_helped = all(any(each in prompt for each in group) for group in self.needs[case])
        return is_helped and not any(
            rule in prompt and but not in prompt for rule, but in self.exceptions[case]
        )

    def is_tested(self, instruction: str) -> bool:
        rest = "\n".join(each for each in self.instructions if each != instruction)
        return not all(self.passes(case, rest) for case in range(CASES))


def world(rng: random.Random, size: int, flaky: float) -> World:
    topics = ["".join(rng.choices("bcdfgklmnprstvz", k=7)) for _ in range(size)]
    lines = [f"Always mind the {topic} rule." for topic in topics]
    needs: list[list[set[str]]] = [[] for _ in range(CASES)]
    exceptions: list[list[tuple[str, str]]] = [[] for _ in range(CASES)]
    queries = [f"Question {n}" for n in range(CASES)]
    order = rng.sample(range(size), size)
    tested = round(size * rng.uniform(0.2, 0.8))
    for number in order[:tested]:
        kind, is_named = rng.random(), rng.random() < 0.5
        for case in rng.sample(range(CASES), rng.randint(20, CASES) if kind < 0.1 else rng.randint(1, 4)):
            if kind > 0.9:
                rule = number - 1 if rng.random() < 0.75 else rng.choice(order[tested:])
                exceptions[case].append((lines[rule], lines[number]))
            else:
                needs[case].append({lines[number]})
            queries[case] += f" {topics[number]}" * is_named
    for case in rng.sample(range(CASES), 2):  # two instructions that say the same
        needs[case].append({lines[number] for number in order[tested:][:2]})
    unsteady = rng.sample(range(CASES), round(CASES * flaky))
    rates = [rng.uniform(*FLAKY_PASS_RATES) if case in unsteady else 1.0 for case in range(CASES)]
    return World(lines, needs, exceptions, rates, queries)


def measured(folder: Path, truth: World, rng: random.Random) -> Any:
    class Simulator(Provider):
        runs_in_process = True

        def prepare(self) -> None:
            pass

        def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
            return [Answer("yes" if self.is_right(each) else "no") for each in requests]

        def is_right(self, request: Request) -> bool:
            case = int(request.vars["query"].split()[1])
            return (
                truth.passes(case, request.messages[0]["content"]) and rng.random() < truth.pass_rates[case]
            )

    suite = {
        "prompt": "prompt.txt",
        "golden": "golden.json",
        "model": {"provider": "local", "name": "simulator"},
    }
    (folder / "promptreg.yaml").write_text(json.dumps({"suites": {"simulated": suite}}))
    (folder / "prompt.txt").write_text("\n".join(truth.instructions))
    (folder / "golden.json").write_text(json.dumps([{"query": q, "expected": "yes"} for q in truth.queries]))
    with patch("promptreg_action.subjects.prompt.provider_class", lambda settings: Simulator):
        return promptreg_json(folder, "coverage", "--no-cache")["suites"][0]


def counts(seed: int, runs: int, sizes: range, flaky: float) -> Counter[str]:
    rng, found = random.Random(seed), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "prompt.txt").touch()
        commit_all(Path(scratch))
        for _ in range(runs):
            truth = world(rng, rng.choice(sizes), flaky)
            report = measured(Path(scratch), truth, rng)
            found.update(calls=report["calls"]["live"], one_by_one=len(truth.instructions) * CASES)
            for each in report["instructions"]:
                right = "tested" if truth.is_tested(each["text"]) else "untested"
                found.update(["instructions", right, f"{right} called {each['status']}"])
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="for each row")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print("| Model | Instructions | Right | Unknown | Untested, called tested | Calls |")
    print("|---" * 6 + "|")
    for model, flaky in (("Steady", 0.0), ("A fifth flaky", 0.2)):
        total: Counter[str] = Counter()
        for sizes in (range(10, 20), range(20, 40), range(40, 61), None):
            row = (
                counts(arguments.seed + sizes.start, arguments.runs, sizes, flaky) if sizes else total.copy()
            )
            total += row
            shares = (
                (row["tested called tested"] + row["untested called untested"]) / row["instructions"],
                (row["tested called unknown"] + row["untested called unknown"]) / row["instructions"],
                row["untested called tested"] / row["untested"],
                row["calls"] / row["one_by_one"],
            )
            span = f"{sizes[0]} to {sizes[-1]}" if sizes else f"all {row['instructions']:,}"
            print(f"| {model} | {span} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
