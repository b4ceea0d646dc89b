"""The user's own environment and interpreter, as opposed to the ones that pre-commit made for the hook."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

# Markers that pre-commit and prek leave in the environments that they build.
_HOOK_MARKERS = (".install_state_v1", ".install_state_v2", ".prek-hook.json")
# The first three would aim a worker's own git commands at the commit in progress.
_WITHHELD = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")


def user_environment() -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    if (own := environment.pop("PROMPTREG_JOB_LIBRARY_PATH", None)) is not None:  # see action.yml
        environment["LD_LIBRARY_PATH"] = own
    prefix = Path(sys.prefix)
    if any((prefix / marker).exists() for marker in _HOOK_MARKERS):
        environment["PATH"] = os.pathsep.join(p for p in os.get_exec_path() if Path(p).parent != prefix)
        environment.pop("VIRTUAL_ENV", None)
    return environment


def user_python(environment: dict[str, str], project_folders: Iterable[Path]) -> str:
    if chosen := environment.get("PROMPTREG_PYTHON"):
        return os.path.abspath(shutil.which(chosen, path=environment.get("PATH")) or chosen)
    on_path = _find_python(environment.get("PATH", ""))
    if on_path and _is_activated(Path(on_path), environment):
        return on_path
    scripts = "Scripts" if sys.platform == "win32" else "bin"
    in_project = (str(folder / name / scripts) for folder in project_folders for name in (".venv", "venv"))
    return _find_python(os.pathsep.join(in_project)) or on_path or sys.executable


def _find_python(search_path: str) -> str | None:
    names = ("python",) if sys.platform == "win32" else ("python3", "python")
    found = (shutil.which(name, path=search_path) for name in names)
    return next((os.path.abspath(path) for path in found if path), None)


def _is_activated(python: Path, environment: dict[str, str]) -> bool:
    # conda's base environment is active in every shell, so it says nothing about this project.
    return (python.parent.parent / "pyvenv.cfg").exists() or environment.get(
        "CONDA_DEFAULT_ENV", "base"
    ) != "base"
