"""Runs `promptreg calibrate` for `grounded_in` on the BEGIN data set. See docs/judge.md."""

from __future__ import annotations

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from scratch import commit_all

HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}


def calibrate(data: Path, rows: slice, model: str = "google/flan-t5-base") -> Any:
    with data.open(encoding="utf-8", newline="") as file:
        labelled = [
            {
                "query": row["message"],
                "vars": {"passage": row["knowledge"]},
                "answer": row["response"],
                "label": "pass" if row["begin_label"] == "Fully attributable" else "fail",
            }
            for row in list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[rows]
        ]
    judge = {"provider": "local", "name": model, "params": {"max_new_tokens": 8}}
    suite = {"prompt": "prompt.txt", "model": judge, "judge": judge, "checks": [{"grounded_in": "passage"}]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prompt.txt").write_text("{{ passage }}")
        Path(folder, "promptreg.yaml").write_text(json.dumps({"suites": {"begin": suite}}))
        Path(folder, "labelled.json").write_text(json.dumps(labelled))
        commit_all(Path(folder))
        command = [str(Path(sys.executable).with_name("promptreg")), "calibrate", "labelled.json"]
        (check,) = json.loads(subprocess.check_output([*command, "--format", "json"], cwd=folder))["checks"]
    return check


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="begin_dev_wow.tsv")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--model", default="google/flan-t5-base")
    arguments = parser.parse_args()
    found = calibrate(arguments.data, HALVES[arguments.half], arguments.model)
    print(json.dumps({**found, "disagreements": len(found["disagreements"])}, indent=1))
