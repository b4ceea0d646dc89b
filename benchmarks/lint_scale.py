"""How lint's time grows with the golden set and the training data, and whether it finds planted leaks."""

from __future__ import annotations

import json
import random
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from scratch import commit_all, promptreg_json

CONFIG = """\
suites:
  s: {prompt: prompt.txt, golden: golden.jsonl, training: train.jsonl, model: {provider: openai, name: none}}
"""
VOCABULARY = [f"w{rank}" for rank in range(20_000)]
ZIPF = list(accumulate(1 / (rank + 1) for rank in range(len(VOCABULARY))))
OPENINGS = ["can you please tell me", "what is the", "how do i", "i would like to know the", "why is my"]


def sentence(rng: random.Random) -> list[str]:
    return [*rng.choice(OPENINGS).split(), *rng.choices(VOCABULARY, cum_weights=ZIPF, k=rng.randint(6, 12))]


def measure(cases: int) -> str:
    rng = random.Random(cases)
    queries, rows = ([sentence(rng) for _ in range(size)] for size in (cases, 10 * cases))
    planted = rng.sample(range(cases), cases // 100)
    for turn, (number, row) in enumerate(
        zip(planted, rng.sample(range(len(rows)), len(planted)), strict=True)
    ):
        rows[row] = list(queries[number])
        if turn % 2:
            rows[row][rng.randrange(len(rows[row]))] = "changed"
    golden = (
        {"id": n, "category": "a", "query": " ".join(q), "expected": "x"} for n, q in enumerate(queries)
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "promptreg.yaml").write_text(CONFIG)
        (folder / "prompt.txt").write_text("Answer.")
        (folder / "golden.jsonl").write_text("\n".join(map(json.dumps, golden)))
        (folder / "train.jsonl").write_text("\n".join(json.dumps({"text": " ".join(row)}) for row in rows))
        commit_all(folder)
        began = time.perf_counter()
        findings = promptreg_json(folder, "lint")["findings"]
        seconds = time.perf_counter() - began
    found = {int(finding["case"]) for finding in findings}
    leaks = f"{len(found & set(planted))} of {len(planted)}"
    return f"| {cases:,} | {len(rows):,} | {seconds:.1f} | {leaks} | {len(found - set(planted))} |"


if __name__ == "__main__":
    measure(100)  # so that no row pays for the imports
    print("| Cases | Training rows | Seconds | Planted leaks found | Other findings |\n" + "|---" * 5 + "|")
    for size in (1_250, 2_500, 5_000, 10_000):
        print(measure(size), flush=True)
