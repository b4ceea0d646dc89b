"""Runs `setup`, which installs and builds in one side's copy of the repository."""

from __future__ import annotations

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from promptreg_action.change.trees import Tree
from promptreg_action.digest import digest
from promptreg_action.errors import UserError
from promptreg_action.providers.packages import dependency_files

if TYPE_CHECKING:
    from promptreg_action.providers.sandbox import Sandbox

LONGEST_SECONDS = 1800
_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
_IN_A_NEW_VIRTUALENV = ("pip-", "setuptools-")


def install(command: str, tree: Tree, folder: str, sandbox: Sandbox) -> None:
    """What it made last time is still there, unless the dependencies have changed since."""
    snapshot, notes = sandbox.snapshot, tree.notes
    manifests = [(path, snapshot.fingerprint(path)) for path in dependency_files(snapshot, folder)]
    dependencies = digest([command, folder, manifests])
    files = snapshot.contents_of(snapshot.entries).digest()
    notes = notes if notes.get("dependencies") == dependencies else {}
    tree.notes = {}  # in case this run is killed
    tree.export.update(snapshot, keep=set(notes.get("made", ())))
    sandbox.folder.mkdir(parents=True, exist_ok=True)
    virtualenv = sandbox.folder / ".venv"
    if notes.get("files") != files:
        # Otherwise pip would install into the user's own environment, which both sides would then share.
        if dependency_files(snapshot, folder, "python") and not virtualenv.exists():
            _run([sandbox.python(), "-m", "venv", str(virtualenv)], sandbox, {})
        own = {"PIP_REQUIRE_VIRTUALENV": "1", "PROMPTREG_CHECKOUT": str(snapshot.repo.root)}
        _run(command, sandbox, own | _activated(virtualenv, sandbox))
        if not any(not each.name.startswith(_IN_A_NEW_VIRTUALENV) for each in _packages(virtualenv)):
            shutil.rmtree(virtualenv, ignore_errors=True)
        made = [path for path in tree.export.untracked() if not path.endswith("__pycache__")]
        # Its edits to tracked files will be undone, and must then be made again.
        notes = {"dependencies": dependencies, "made": made, "files": None if tree.export.edited() else files}
    tree.notes = notes
    sandbox.environment |= _activated(virtualenv, sandbox) or _activated(tree.path / ".venv", sandbox)


def _packages(virtualenv: Path) -> list[Path]:
    patterns = ("lib/*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info")
    return [each for pattern in patterns for each in virtualenv.glob(pattern)]


def _activated(virtualenv: Path, sandbox: Sandbox) -> dict[str, str]:
    if not (python := shutil.which("python", path=virtualenv / _PROGRAMS)):
        return {}
    path = sandbox.prepended("PATH", [virtualenv / _PROGRAMS])
    return {"VIRTUAL_ENV": str(virtualenv), "PATH": path, "PROMPTREG_PYTHON": python}


def _run(command: list[str] | str, sandbox: Sandbox, variables: dict[str, str]) -> None:
    program = sandbox.program(command, variables)
    status = program.wait(LONGEST_SECONDS)
    event = f"did not end in {LONGEST_SECONDS} s" if status is None else f"exited with status {status}"
    problem = sandbox.tidy(program.explain(f"`setup` {event} for {sandbox.snapshot.label}"))
    sandbox.stop(program)
    if status != 0:
        raise UserError(
            problem, "It runs in a fresh copy of the config's folder, without the files that git ignores."
        )
