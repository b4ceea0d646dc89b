"""Links what git has no version of, such as .env and node_modules, from the checkout into a side's copy."""

import os
import posixpath
import shutil
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from promptreg_action.change.entries import SUBMODULE
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot


def link_ignored(snapshot: Snapshot, tree: Path, only: Callable[[str], bool] = bool) -> list[str]:
    """Gives the paths that were linked."""
    root, linked = snapshot.repo.root, []
    submodules = ((path, snapshot.repo.submodule(path)) for path in snapshot.entries.with_mode(SUBMODULE))
    inner = [f"{path}/{each}" for path, repo in submodules if repo for each in _ignored_paths(repo)]
    for path in filter(only, [*_ignored_paths(snapshot.repo), *inner]):
        source, link = root / path, tree / path
        # Python would take the checkout's bytecode for this side's source.
        if "__pycache__" in link.parts or os.path.lexists(link) or not source.exists():
            continue
        link.parent.mkdir(parents=True, exist_ok=True)
        if source.name == "node_modules":
            _mirror_packages(source, root, tree)
        else:
            _link(source, link)
        linked.append(path)
    return linked


@lru_cache(maxsize=8)
def _ignored_paths(repo: Repository) -> list[str]:
    listed = repo.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # git also lists a folder that merely holds ignored files; those files stand for it.
    paths = [path.rstrip("/") for path in listed]
    parents = {parent.as_posix() for path in paths for parent in Path(path).parents}
    return sorted(path for path in paths if path not in parents)


def _mirror_packages(folder: Path, root: Path, tree: Path) -> None:
    """A workspace's own packages are links into the checkout. Here they must lead into this side's copy."""
    (mirror := tree / folder.relative_to(root)).mkdir()
    for package in folder.iterdir():
        real = package.resolve()
        if real == package and package.is_dir() and package.name.startswith(("@", ".bin")):
            _mirror_packages(package, root, tree)
        elif real.is_relative_to(root) and "node_modules" not in real.relative_to(root).parts:
            _link(real, mirror / package.name, tree / real.relative_to(root))
        elif real.exists():
            _link(package, mirror / package.name)


def _link(source: Path, link: Path, destination: Path | None = None) -> None:
    if sys.platform == "win32":
        # Symlinks need a privilege there; junctions and copies do not.
        import _winapi

        if source.is_dir() and (destination or source).is_dir():
            _winapi.CreateJunction(str(destination or source), str(link))
        elif (destination or source).is_file():
            shutil.copy(destination or source, link)
    else:
        link.symlink_to(destination or source)


def is_dotenv(path: str) -> bool:
    return posixpath.basename(path).startswith(".env")
