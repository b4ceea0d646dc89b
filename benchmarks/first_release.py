"""The first release's decision rule, read from this clone's git history, to compare today's with."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from simulation import BASELINE, CANDIDATE, Model, Run

from promptreg_action.verdict.policy import Policy

COMMIT = "203b5cff88ea5b8ae4fd9966fcdc595741733ebd"
_PARTS = ("scoring", "traces", "digest.py", "errors.py", "phrase.py", "records.py")
_PACKAGE = "promptreg_first_release"


def _git(*arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=Path(__file__).parents[1], encoding="utf-8")


@cache
def _modules() -> list[Any]:
    """Imported under another package name, so that both versions can run in one process."""
    paths = _git("ls-tree", "-r", "--name-only", COMMIT, *(f"promptreg_action/{part}" for part in _PARTS))
    with tempfile.TemporaryDirectory() as folder:
        for path in paths.split():
            file = Path(folder, path.replace("promptreg_action", _PACKAGE))
            file.parent.mkdir(parents=True, exist_ok=True)
            source = _git("show", f"{COMMIT}:{path}")
            file.write_text(source.replace("promptreg_action", _PACKAGE), encoding="utf-8")
        sys.path.append(folder)
        names = ("cases", "checks", "judgement", "trials")
        return [import_module(f"{_PACKAGE}.scoring.{name}") for name in names]


def first_release_rule(categories: Sequence[str], model: Model, policy: Policy) -> Run:
    cases, checks, judgement, trials = _modules()
    outcomes = {True: checks.Outcome("pass"), False: checks.Outcome("fail")}

    def resample(wanted: Sequence[Any], count: int) -> None:
        for trial in wanted:
            for side, samples in ((BASELINE, trial.baseline), (CANDIDATE, trial.candidate)):
                samples += [outcomes[model(int(trial.case.id), side, n)] for n in range(len(samples), count)]

    suite = [
        trials.Trial(
            cases.Case(str(index), str(index), "", category, cases.Expectations(), cases.Place("simulated")),
            *([outcomes[model(index, side, 0)]] for side in (BASELINE, CANDIDATE)),
        )
        for index, category in enumerate(categories)
    ]
    verdict = judgement.judge(suite, trials.Terms(policy.critical, policy.threshold), resample).verdict
    return Run(verdict.value, sum(len(trial.candidate) for trial in suite) / len(suite))
