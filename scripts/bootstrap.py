"""Builds private environments for the demo, the tests and the action. Needs only Python."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
RIGS = CHECKOUT / ".rigs"
PROGRAMS = RIGS / "venv" / ("Scripts" if os.name == "nt" else "bin")
PYTHON = str(PROGRAMS / "python")
TORCH = "torch==2.13.0"
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"


def install(extras: list[str]) -> dict[str, str]:
    """Installs promptreg with these extras, and returns an environment that has it on PATH."""
    if sys.version_info < (3, 10):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("promptreg needs Python 3.10 or later.")
    wanted = hashlib.sha256((CHECKOUT / "pyproject.toml").read_bytes() + os.fsencode(CHECKOUT)).hexdigest()
    stamps = [PROGRAMS.parent / f"installed-{extra}" for extra in extras]
    if not all(stamp.exists() and stamp.read_text() == wanted for stamp in stamps):
        print(f"Installing into {PROGRAMS.parent} ...", flush=True)
        if not any(PROGRAMS.glob("pip*")):
            venv.create(PROGRAMS.parent, with_pip=True, symlinks=os.name != "nt")
        if "local" in extras:
            install_cpu_torch(PYTHON)
        install_checkout(PYTHON, extras)
        for stamp in stamps:
            stamp.write_text(wanted)
    return {**os.environ, "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}


def install_checkout(python: str, extras: list[str]) -> None:
    result = pip(python, "--editable", f"{CHECKOUT}[{','.join(extras)}]")
    if result.returncode:
        sys.exit(f"{result.stderr}\nThe installation failed.")


def install_cpu_torch(python: str) -> None:
    if sys.platform != "linux":  # elsewhere the ordinary build is the CPU one
        return
    for source in ([], ["--index-url", CPU_TORCH_INDEX]):
        if pip(python, "--no-deps", f"{TORCH}+cpu", *source).returncode == 0:
            return
    print("No CPU build of torch is to be had here; taking the ordinary one (several GB).", flush=True)


def pip(python: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    # -I: the current folder may hold a stranger's pip.py.
    command = [python, "-I", "-m", "pip", "install", "--quiet", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
