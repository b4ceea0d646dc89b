"""How well blame finds planted culprits. The whole command runs, with real git, on a simulated model."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from scratch import commit_all, promptreg_json

from promptreg_action.providers.base import Provider
from promptreg_action.records import Answer, Request
from promptreg_action.subjects import prompt as prompt_subject

KINDS = ("single", "removed", "paired", "independent")
MODELS = {"Steady": 0.0, "A fifth flaky": 0.2}
CONFIG = "suites: {s: {prompt: prompt.txt, golden: golden.jsonl, model: {provider: openai, name: simulated}}}"
CASES = 60
CATEGORY_SIZE = 12


class Change:
    """Hunks of one to three lines that add, remove or reword sentences. Each holds a word of its own."""

    def __init__(self, rng: random.Random, kind: str, hunks: int) -> None:
        self.rng, self.kind = rng, kind
        self.old: list[str] = []
        self.new: list[str] = []
        guilty = rng.sample(range(hunks), 1 if kind in ("single", "removed") else 2)
        self.culprits: dict[str, bool] = {}  # each word, and whether it harms by being there
        for hunk in range(hunks):
            self._both(self._sentence())
            lines = rng.randint(1, 3)
            at = rng.randrange(lines) if hunk in guilty else None
            for line in range(lines):
                self._edit(is_guilty=line == at)
        self._both(self._sentence())

    def _word(self) -> str:
        return "".join(self.rng.choices("abcdefghijklmnopqrstuvwxyz", k=8))

    def _sentence(self, *extra: str) -> str:
        words = [self._word() for _ in range(self.rng.randint(4, 9))]
        words[2:2] = extra
        return f"{' '.join(words).capitalize()}."

    def _both(self, line: str) -> None:
        self.old.append(line)
        self.new.append(line)

    def _edit(self, *, is_guilty: bool) -> None:
        word = self._word()
        adds = self.kind != "removed" if is_guilty else self.rng.random() < 0.7
        if is_guilty:
            self.culprits[word] = adds
        having, lacking = (self.new, self.old) if adds else (self.old, self.new)
        sentences = [self._sentence(word), *(self._sentence() for _ in range(self.rng.randint(0, 2)))]
        self.rng.shuffle(sentences)
        having.append(" ".join(sentences))
        form = self.rng.choice(["line", "sentence", "word"])
        if form == "word":
            lacking.append(having[-1].replace(f" {word}", ""))
        elif form == "sentence" and len(sentences) > 1:
            lacking.append(" ".join(sentence for sentence in sentences if word not in sentence))


def simulated_model(change: Change, flaky: float) -> type[Provider]:
    rng = change.rng
    chances = [
        rng.uniform(0.2, 0.8) if rng.random() < flaky else float(rng.random() < 0.85) for _ in range(CASES)
    ]
    sure = [number for number in range(CASES) if chances[number] == 1]

    def victims(category: int) -> set[int]:
        members = [number for number in sure if number // CATEGORY_SIZE == category]
        return set(rng.sample(members, min(len(members), rng.randint(3, 6))))

    harmed = dict.fromkeys(change.culprits, victims(0))
    if change.kind == "independent":  # the second breaks the same cases, or another category's
        first, second = harmed
        harmed[second] = rng.choice([harmed[first], victims(1)])

    class Simulated(Provider):
        runs_in_process = True

        def prepare(self) -> None:
            pass

        def answer(self, requests: Sequence[Request]) -> list[Answer]:
            prompt, number = requests[0].messages[0]["content"], int(requests[0].messages[-1]["content"])
            active = [
                (word in prompt) == harms and number in harmed[word]
                for word, harms in change.culprits.items()
            ]
            is_broken = all(active) if change.kind == "paired" else any(active)
            chance = (0.05 if flaky else 0) if is_broken else chances[number]
            return [Answer("right" if rng.random() < chance else "wrong")]

    return Simulated


class Result(NamedTuple):
    kind: str
    hunks: int
    blocked: bool
    exact: bool
    wrong: bool
    search_calls: int
    calls: int


def trial(kind: str, flaky: float, number: int, seed: int) -> Result:
    rng = random.Random(f"{seed} {kind} {flaky} {number}")
    hunks = 2 + number % 29
    change = Change(rng, kind, hunks)
    simulated = simulated_model(change, flaky)
    vars(prompt_subject)["provider_class"] = lambda settings: simulated
    cases = (
        {"id": n, "query": str(n), "category": n // CATEGORY_SIZE, "expected": "right"} for n in range(CASES)
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "promptreg.yaml").write_text(CONFIG)
        (folder / "golden.jsonl").write_text("\n".join(map(json.dumps, cases)))
        (folder / "prompt.txt").write_text("\n".join(change.old) + "\n")
        commit_all(folder)
        (folder / "prompt.txt").write_text("\n".join(change.new) + "\n")
        promptreg_json(folder, "check", "--no-blame")
        (suite,) = promptreg_json(folder, "check")["suites"]
    named = {entry["text"] for entry in suite["blame"]}
    guilty = {text for text in named if any(word in text for word in change.culprits)}
    # One phrase for each culprit, no longer than a sentence, and nothing else.
    exact = (
        named == guilty and len(guilty) == len(change.culprits) and all(text.count(".") < 2 for text in named)
    )
    blocked = suite["verdict"] in ("regression", "false_improvement")
    calls = suite["calls"]["live"]
    return Result(kind, hunks, blocked, exact, named != guilty, calls - CASES * bool(suite["repair"]), calls)


def summary(title: str, results: Sequence[Result]) -> str:
    blocked = [result for result in results if result.blocked]
    exact, wrong = (mean(getattr(result, field) for result in blocked) for field in ("exact", "wrong"))
    return f"| {title} | {len(blocked)} | {exact:.1%} | {wrong:.1%} | {mean(r.calls for r in blocked):.0f} |"


def main(each: int, seed: int) -> None:
    print(
        "| Model, culprit | Blocked changes | Exactly right | Wrongly accused | Calls |\n" + "|---" * 5 + "|"
    )
    by_model = {}
    with ProcessPoolExecutor() as pool:
        for model, flaky in MODELS.items():
            arguments = zip(*product(KINDS, [flaky], range(each), [seed]), strict=True)
            results = by_model[model] = list(pool.map(trial, *arguments))
            for kind in KINDS:
                print(summary(f"{model}, {kind}", [result for result in results if result.kind == kind]))
            print(summary(f"**{model}, all**", results), flush=True)
    singles = [result for result in by_model["Steady"] if result.kind in ("single", "removed")]
    print("\nCalls for one culprit on the steady model, less the repair's pass:")
    for low, high in ((2, 3), (4, 7), (8, 15), (16, 30)):
        if calls := [result.search_calls for result in singles if low <= result.hunks <= high]:
            print(f"  {low} to {high} hunks: {mean(calls):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=116, help="changes of each kind, for each model")
    parser.add_argument("--seed", type=int, default=1)
    main(**vars(parser.parse_args()))
