"""A scratch repository, and promptreg run in it without leaving this process."""

from __future__ import annotations

import io
import json
import os
import socket
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from promptreg_action.cli.main import main

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
_IDENTITY = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")


def require_loopback_only() -> None:
    """promptfoo contacts its makers."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this in a network namespace where loopback is the only interface.")


def commit_all(folder: Path) -> None:
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    for command in (["init", "-q", "-b", "main"], ["add", "--all"], ["commit", "-qm", "benchmark"]):
        subprocess.run(
            ["git", *_IDENTITY, *command], cwd=folder, env=environment, check=True, capture_output=True
        )


def promptreg_json(folder: Path, *arguments: str) -> Any:
    printed, before = io.StringIO(), Path.cwd()
    os.chdir(folder)
    try:
        with redirect_stdout(printed):
            main([*arguments, "--format", "json"])
    finally:
        os.chdir(before)
    return json.loads(printed.getvalue())
