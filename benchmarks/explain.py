"""Plants faults in the traced-agent example, whose model is a simulator, for `replay --explain` to name."""

from __future__ import annotations

import argparse
import json
import random
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import yaml
from scratch import EXAMPLES, commit_all, promptreg_json

CAUSES = ("prompt", "model", "retrieval", "tools", "variance")
INSTRUCTIONS = {"policy": "quote the best article", "order": "give its status", "stock": "how many are left"}


def plant(cause: str, case: Any, folder: Path, params: dict[str, Any], rng: random.Random) -> None:
    """Along with harmless changes in other places, each half of the time."""
    prompt, shop = (folder / "prompt.md").read_text(), json.loads((folder / "shop.json").read_text())
    if rng.random() < 0.5:
        prompt += "Be warm.\n"
    if rng.random() < 0.5:
        shop["articles"]["news"] = "We have moved to a larger site."
    if rng.random() < 0.5:
        shop["orders"] = {number: {**order, "carrier": "post"} for number, order in shop["orders"].items()}
    if rng.random() < 0.5:
        params["max_words"] = 60

    if cause == "prompt":
        prompt = prompt.replace(INSTRUCTIONS[case["category"]], "be brief")
    elif cause == "model":
        params["max_words"] = rng.randint(1, 3)
    elif cause == "retrieval":
        (wanted,), articles = case["expected_patterns"], shop["articles"]
        name = next(name for name, text in articles.items() if wanted in text)
        edited = {**articles, name: articles[name].replace(wanted, "something else")}
        outranked = {**articles, "forum": f"{case['query']} Nobody knows."}
        shop["articles"] = rng.choice(
            [edited, outranked, {key: articles[key] for key in articles.keys() - {name}}]
        )
    elif cause == "tools":
        shop["orders"] = {number: {"status": "delayed"} for number in shop["orders"]}
        shop["stock"] = dict.fromkeys(shop["stock"], rng.randint(0, 3))
    (folder / "prompt.md").write_text(prompt)
    (folder / "live").mkdir()
    (folder / "live/shop.json").write_text(json.dumps(shop))


def trial(number: int, seed: int = 1) -> tuple[str, list[str]]:
    cause, rng = CAUSES[number % len(CAUSES)], random.Random(f"{seed} {number}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(EXAMPLES / "traced-agent", Path(scratch, "shop")))
        config, cases = (
            yaml.safe_load((folder / name).read_text()) for name in ("promptreg.yaml", "golden.yaml")
        )
        reached = {"retrieval": ["policy"], "tools": ["order", "stock"]}.get(cause, list(INSTRUCTIONS))
        case = rng.choice([case for case in cases if case["category"] in reached])
        model = config["suites"]["support"]["model"]
        model["concurrency"] = 1
        if cause == "variance":
            model["params"]["temperature"] = rng.uniform(0.6, 1.2)
        (folder / "promptreg.yaml").write_text(yaml.safe_dump(config))
        commit_all(folder)
        promptreg_json(folder, "check", "--all")
        plant(cause, case, folder, model["params"], rng)
        (folder / "promptreg.yaml").write_text(yaml.safe_dump(config))
        return cause, promptreg_json(folder, "replay", case["id"], "--explain")["causes"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=150)
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(trial, range(parser.parse_args().cases)))
    tally = Counter(
        (cause, "right" if causes == [cause] else "wrong" if causes else "none") for cause, causes in results
    )
    print("| Planted cause | Named | Nothing named | Named wrongly |\n" + "|---" * 4 + "|")
    for cause in CAUSES:
        print(
            f"| {cause} | {' | '.join(str(tally[cause, result]) for result in ('right', 'none', 'wrong'))} |"
        )
