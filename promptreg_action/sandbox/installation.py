"""Runs `setup`, which installs and builds in a template of one side. Its copies get what it made."""

import filecmp
import os
import posixpath
import re
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest
from promptreg_action.errors import UserError
from promptreg_action.sandbox.environment import (
    in_site_packages,
    own_installed_files,
    prepended,
    relocator,
    user_environment,
    user_python,
)
from promptreg_action.sandbox.extras import Extras, extras_in, is_environment
from promptreg_action.sandbox.packages import all_manifests, dependency_files
from promptreg_action.sandbox.program import Program
from promptreg_action.sandbox.trees import trees_of

LONGEST_SECONDS = 1800
_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
_IN_A_NEW_VIRTUALENV = ("pip-", "setuptools-")
_INSTALLS_PACKAGES = re.compile(r"\b(?:pip[\d.]*|uv|poetry|pdm|pipenv)\b")
# Each of these would send an installer to the user's own environment.
_OTHER_TARGETS = (
    *("PIP_TARGET", "PIP_PREFIX", "PIP_USER", "PIP_PYTHON"),
    *("UV_PROJECT_ENVIRONMENT", "UV_SYSTEM_PYTHON", "UV_PYTHON"),
)
_LAYER = "promptreg-user-packages.pth"
_WRITE_LAYER = (
    "import site, sys\n"
    "folders = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)\n"
    "open(sys.argv[1], 'w').write('import site; list(map(site.addsitedir, %a))' % folders)"
)


class Installation:
    """An installation is the result of `setup` for one side."""

    def __init__(
        self, command: str, snapshot: Snapshot, folder: str, checkouts: Sequence[Path], keys: Sequence[str]
    ) -> None:
        self._command, self._snapshot, self._keys = command, snapshot, keys
        self._python = user_python(user_environment(), snapshot.repo, [folder])
        # A project that installs its own packages must show that it names them all.
        self._is_isolated = bool(
            dependency_files(snapshot, [folder], "python") or _INSTALLS_PACKAGES.search(command)
        )
        manifests = [(path, snapshot.fingerprint(path)) for path in all_manifests(snapshot)]
        self._dependencies = digest([self._python, manifests])
        self._files = digest([self._dependencies, snapshot.contents_of(snapshot.entries).digest()])
        self._trees = trees_of(snapshot.repo)
        self._tree = self._trees.borrow_for_setup(
            digest([command, folder])[:8], lambda tree: tree.notes.get("files") == self._files
        )
        self.root, self._folder = self._tree.path, self._tree.path / folder
        self._relocated = relocator(checkouts, self.root)
        self._programs: list[Program] = []
        self._made: list[str] = []

    def run(self) -> Extras:
        """Run the command, unless this template holds its result for the same files. Raises UserError."""
        tree, notes = self._tree, self._tree.notes
        # What it takes from the checkout may have changed unseen.
        if notes.get("files") != self._files or "PROMPTREG_CHECKOUT" in self._command:
            tree.notes = {}  # in case this run is killed
            is_alike = notes.get("dependencies") == self._dependencies
            tree.export.update(self._snapshot, keep=self._reusable(notes) if is_alike else ())
            self._folder.mkdir(parents=True, exist_ok=True)
            self._run_command()
            contents = self._snapshot.contents_of(self._snapshot.entries)
            notes = {
                "dependencies": self._dependencies,
                "files": self._files,
                "made": sorted({*tree.export.untracked(), *tree.export.edited()}),
                "sources": {path: contents[path].blob for path in contents},
            }
        tree.notes, self._made = notes | {"used": time.time()}, notes["made"]
        return extras_in(self.root, self._made, is_from_setup=True)

    def _reusable(self, notes: Mapping[str, Any]) -> list[str]:
        """Pick the folders of installed packages that hold nothing of the revision before.

        All else that the command made is removed, since a build does not delete what has lost its source.
        """
        now, sources = self._snapshot.contents_of(self._snapshot.entries), notes["sources"]
        stale = [path for path, blob in sources.items() if path not in now or now[path].blob != blob]
        folders = (p for p in notes["made"] if p.endswith("node_modules") or is_environment(self.root / p))
        return [path for path in folders if not self._holds_own_files(self.root / path, stale)]

    def _holds_own_files(self, packages: Path, stale: Sequence[str]) -> bool:
        if own_installed_files(packages):  # an installer may take them for up to date
            return True
        names = {posixpath.basename(path) for path in stale}
        return any(
            filecmp.cmp(Path(folder, name), self.root / path, shallow=False)
            for folder, _, files in os.walk(packages)
            for name in names.intersection(files)
            for path in stale
            if path.endswith(name) and (self.root / path).is_file() and Path(folder, name).is_file()
        )

    def _run_command(self) -> None:
        own = {name: self._relocated(value) for name, value in user_environment().items()}
        environment = {name: value for name, value in own.items() if name not in _OTHER_TARGETS}
        environment |= {"PYTHONDONTWRITEBYTECODE": "1", "PWD": str(self._folder)}
        virtualenv = self._folder / ".venv"
        if not virtualenv.exists():
            self._make_virtualenv(virtualenv, environment)
        environment |= {"PIP_REQUIRE_VIRTUALENV": "1", "PROMPTREG_CHECKOUT": str(self._snapshot.repo.root)}
        environment |= {} if self._is_isolated else {"PIP_IGNORE_INSTALLED": "1"}
        self._finish(self._relocated(self._command), environment | _activated(virtualenv, environment))

    def _make_virtualenv(self, virtualenv: Path, environment: Mapping[str, str]) -> None:
        """Give the command an environment of its own, so that no installer reaches the user's.

        If the project names no packages here, the user's can still be imported from it.
        """
        borrows_pip = not self._is_isolated and sys.platform != "win32"  # installing one takes seconds
        self._finish(
            [self._python, "-m", "venv", *["--without-pip"] * borrows_pip, str(virtualenv)], environment
        )
        for packages in () if self._is_isolated else in_site_packages(virtualenv, ""):
            self._finish([self._python, "-c", _WRITE_LAYER, str(packages / _LAYER)], environment)
        for script in (virtualenv / _PROGRAMS / name for name in ("pip", "pip3") * borrows_pip):
            script.write_text('#!/bin/sh\nexec "${0%/*}/python" -m pip "$@"\n', encoding="ascii")
            script.chmod(0o755)

    def _finish(self, command: list[str] | str, environment: Mapping[str, str]) -> None:
        # It is stopped only when the side closes, since it may have started a database for the cases.
        self._programs.append(
            program := Program(command, self._folder, environment, self._trees.scratch, self._keys)
        )
        label = self._snapshot.label
        if problem := program.failure(lambda event: f"`setup` {event} for {label}", LONGEST_SECONDS):
            remedy = "It runs in a fresh copy of the config's folder, without the files that git ignores."
            raise UserError(problem.replace(f"{self.root}{os.sep}", ""), remedy)

    def activation(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Give the variables that select the virtual environment into which the command installed."""
        made = (self.root / path for path in self._made if is_environment(self.root / path))
        for virtualenv in (self._folder / ".venv", *made):
            packages = in_site_packages(virtualenv, "*.dist-info")
            if any(not each.name.startswith(_IN_A_NEW_VIRTUALENV) for each in packages):
                return _activated(virtualenv, environment)
        return {}

    def close(self) -> None:
        for program in self._programs:
            program.stop()
        self._tree.close()


def _activated(virtualenv: Path, environment: Mapping[str, str]) -> dict[str, str]:
    if not (python := shutil.which("python", path=virtualenv / _PROGRAMS)):
        return {}
    path = prepended(environment, "PATH", [virtualenv / _PROGRAMS])
    return {"VIRTUAL_ENV": str(virtualenv), "PATH": path, "PROMPTREG_PYTHON": python}
