"""`promptreg schema`."""

from __future__ import annotations

import argparse
from importlib.resources import files


def run(arguments: argparse.Namespace) -> int:
    print(files("promptreg_action").joinpath("promptreg.schema.json").read_text(encoding="utf-8"), end="")
    return 0
