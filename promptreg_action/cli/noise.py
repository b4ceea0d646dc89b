"""`promptreg noise`."""

from __future__ import annotations

import argparse
import io
import sys
from pathlib import Path

from promptreg_action.cli import setup
from promptreg_action.inputs.golden.loading import twins_of
from promptreg_action.inputs.settings import NoiseSettings
from promptreg_action.snapshots.repository import Repository
from promptreg_action.text import readable_json


def run(arguments: argparse.Namespace) -> int:
    side = setup.only_side(Repository(Path.cwd()), arguments)
    cases = side.golden.cases
    twins = [case for case in cases if case.twin_of] + twins_of(cases, side.settings.noise or NoiseSettings())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    for twin in twins:
        # With its file in the id, where two files share one.
        print(readable_json({**twin.written, "id": twin.name}))
    return 0
