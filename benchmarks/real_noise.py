"""Compares bank-router's prompt with itself on the real model at temperature 0.7. Needs the `local` extra."""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import yaml
from scratch import EXAMPLES, commit_all, promptreg_json

METHODS = {"Confirmation": {}, "Plain rule": {"confirm": False}}


def set_up(folder: Path) -> None:
    shutil.copytree(EXAMPLES / "bank-router", folder, dirs_exist_ok=True)
    suite = yaml.safe_load((folder / "promptreg.yaml").read_bytes())["suites"]["router"]
    suite["model"]["params"]["temperature"] = 0.7
    # A watched file that differs gives each side samples of its own, though the requests are the same.
    suite["watch"] = ["side.txt"]
    del suite["critical"]
    for method, settings in METHODS.items():
        (folder / f"{method}.yaml").write_text(yaml.safe_dump({"suites": {"router": {**suite, **settings}}}))
    (folder / "side.txt").write_text("baseline")
    commit_all(folder)
    (folder / "side.txt").write_text("candidate")


def main(comparisons: int) -> None:
    verdicts: dict[str, Counter[str]] = {method: Counter() for method in METHODS}
    calls: Counter[str] = Counter()
    disagreements = 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "repository")
        set_up(folder)
        for number in range(comparisons):
            os.environ["PROMPTREG_CACHE_DIR"] = (
                f"{scratch}/{number}"  # both methods see the same first samples
            )
            for method in METHODS:
                (suite,) = promptreg_json(folder, "check", "--config", f"{method}.yaml")["suites"]
                verdicts[method][suite["verdict"]] += 1
                calls[method] += sum(suite["calls"].values())
            disagreements += suite["overall"]["fixed"] + suite["overall"]["broken"]
    print(f"The sides disagreed on {disagreements / comparisons:.1f} of 60 cases, on average.")
    for method, seen in verdicts.items():
        print(f"{method}: {dict(seen)}, at {calls[method] / comparisons / 120:.2f}x the calls")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comparisons", type=int, default=20)
    main(parser.parse_args().comparisons)
