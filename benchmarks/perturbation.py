"""Scores prompts on a golden set and its noisy twins, on google/flan-t5-base. Needs the `local` extra."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from scratch import commit_all, promptreg_json

CONFIG = """\
suites:
  s:
    prompt: prompt.txt
    golden: golden.jsonl
    model: {provider: local, name: google/flan-t5-base, params: {max_new_tokens: 16}}
    noise: true
"""


def main(golden: Path, prompts: list[Path]) -> None:
    print("| Prompt | Cases | Clean | Noisy | Lost to noise | Gained |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "promptreg.yaml").write_text(CONFIG)
        shutil.copyfile(golden, folder / "golden.jsonl")
        for prompt in prompts:
            shutil.copyfile(prompt, folder / "prompt.txt")
            commit_all(folder)
            (suite,) = promptreg_json(folder, "check", "--all")["suites"]
            passes = {case["id"]: case["candidate"]["outcome"] == "pass" for case in suite["cases"]}
            changes = [
                passes[case["id"]] - passes[case["twin_of"]] for case in suite["cases"] if case["twin_of"]
            ]
            figures = [
                suite["twins"]["pairs"],
                *suite["twins"]["candidate"].values(),
                changes.count(-1),
                changes.count(1),
            ]
            print(f"| {' | '.join(map(str, [prompt.stem, *figures]))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("golden", type=Path, help="a JSON Lines golden set")
    parser.add_argument("prompts", type=Path, nargs="+")
    main(**vars(parser.parse_args()))
