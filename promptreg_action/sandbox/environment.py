"""The user's own environment and interpreter, as opposed to the ones that pre-commit made for the hook."""

import csv
import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from promptreg_action.change.paths import folders_above
from promptreg_action.change.repository import Repository
from promptreg_action.sandbox.extras import is_environment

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


def user_python(environment: dict[str, str], repo: Repository, folders: Sequence[str]) -> str:
    """`folders` are the config's, and then those of the code."""
    if chosen := environment.get("PROMPTREG_PYTHON"):
        return os.path.abspath(shutil.which(chosen, path=environment.get("PATH")) or chosen)
    on_path = _find_python(environment.get("PATH", ""))
    if on_path and _is_activated(Path(on_path), environment):
        return on_path
    # A virtual environment that is committed could be a stranger's.
    project_folders = [] if repo.tracks_a_virtualenv else _homes(repo.root, folders)
    scripts = "Scripts" if sys.platform == "win32" else "bin"
    in_project = (str(folder / name / scripts) for folder in project_folders for name in (".venv", "venv"))
    return _find_python(os.pathsep.join(in_project)) or on_path or sys.executable


def _homes(root: Path, folders: Sequence[str]) -> list[Path]:
    """List where a virtual environment may be. A command such as `make dev` names no folder of its own."""
    below = [each.parents[1] for each in (root / folders[0]).glob("*/*venv/pyvenv.cfg")]
    of_the_code = (root / each for folder in folders[1:] for each in folders_above(folder))
    return [root / folders[0], root, *of_the_code, *(below if len(below) == 1 else ())]


def _find_python(search_path: str) -> str | None:
    names = ("python",) if sys.platform == "win32" else ("python3", "python")
    found = (shutil.which(name, path=search_path) for name in names)
    return next((os.path.abspath(path) for path in found if path), None)


def _is_activated(python: Path, environment: dict[str, str]) -> bool:
    # conda's base environment is active in every shell, so it says nothing about this project.
    return (python.parent.parent / "pyvenv.cfg").exists() or environment.get(
        "CONDA_DEFAULT_ENV", "base"
    ) != "base"


def prepended(environment: Mapping[str, str], variable: str, folders: Iterable[Path]) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), environment.get(variable)]))


def checkouts_of(repo: Repository) -> list[Path]:
    """List every worktree of the repository, the deepest first. An editable install may point at any."""
    listing = repo.text("worktree", "list", "--porcelain").splitlines()
    others = (Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree "))
    return sorted({repo.root, *(each for each in others if (each / ".git").exists())}, key=str, reverse=True)


def relocator(origins: Sequence[Path], tree: Path) -> Callable[[str], str]:
    """Make a function that points the paths in a text at `tree`, wherever they lead into an origin.

    Paths into .git and into a Python environment stay as they are, since those are not copied.
    """
    # The shell's name for a folder may go through a link, as /tmp does on macOS.
    here = Path(os.environ.get("PWD", "/"))
    aliases = {each: each.resolve() for each in (here, *here.parents) if each.resolve() in origins}
    roots = {str(name): real for name, real in {**aliases, **{each: each for each in origins}}.items()}
    names = "|".join(map(re.escape, sorted(roots, key=len, reverse=True)))
    pattern = re.compile(rf"""(?<![\w.-])({names})((?:[/\\][^\s:;,"'?]*)?)(?![\w.-])""")

    def moved(match: re.Match[str]) -> str:
        root, inner = roots[match[1]], Path(match[2].lstrip("/\\"))
        is_shared = inner.parts[:1] == (".git",) or any(
            is_environment(root / folder) for folder in (inner, *inner.parents)
        )
        return match[0] if is_shared or Path(match[0]).is_relative_to(tree) else f"{tree}{match[2]}"

    return lambda text: pattern.sub(moved, text) if any(name in text for name in roots) else text


def in_site_packages(virtualenv: Path, pattern: str) -> Iterator[Path]:
    for folder in ("lib/*/site-packages", "Lib/site-packages"):
        yield from virtualenv.glob(f"{folder}/{pattern}".rstrip("/"))


def own_installed_files(virtualenv: Path) -> dict[str, Path]:
    """Find the files that were copied in from a local folder, as by `pip install .`, by their short paths."""
    found: dict[str, Path] = {}
    for source in in_site_packages(virtualenv, "*.dist-info/direct_url.json"):
        with suppress(OSError, ValueError, KeyError):
            if not json.loads(source.read_bytes())["dir_info"].get("editable"):
                rows = csv.reader(source.with_name("RECORD").read_text(encoding="utf-8").splitlines())
                found |= {row[0]: source.parents[1] / row[0] for row in rows if row}
    return found
