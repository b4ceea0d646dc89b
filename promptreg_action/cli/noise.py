"""`promptreg noise`."""

from __future__ import annotations

import argparse
import io
import sys
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.cli import setup
from promptreg_action.suite.golden.loading import perturbed_cases_of
from promptreg_action.suite.settings import PerturbationSettings
from promptreg_action.text import readable_json


def run(arguments: argparse.Namespace) -> int:
    side = setup.only_side(Repository(Path.cwd()), arguments)
    cases = side.golden.cases
    perturbed_cases = [case for case in cases if case.perturbed_from] + perturbed_cases_of(
        cases, side.settings.noise or PerturbationSettings()
    )
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for perturbed in perturbed_cases:
        # With its file in the id, where two files share one.
        print(readable_json({**perturbed.written, "id": perturbed.name}))
    return 0
