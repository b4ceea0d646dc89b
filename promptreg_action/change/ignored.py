"""Finds what the checkout holds and git has no version of, such as .env and node_modules."""

import posixpath
import shutil
import sys
from functools import lru_cache
from pathlib import Path

from promptreg_action.change.entries import SUBMODULE
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot


def ignored_paths(snapshot: Snapshot) -> list[str]:
    """List the ignored files and folders of the checkout and its submodules."""
    submodules = ((path, snapshot.repo.submodule(path)) for path in snapshot.entries.with_mode(SUBMODULE))
    inner = [f"{path}/{each}" for path, repo in submodules if repo for each in ignored_in(repo)]
    return [*ignored_in(snapshot.repo), *inner]


@lru_cache(maxsize=8)
def ignored_in(repo: Repository) -> list[str]:
    listed = repo.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # git also lists a folder that merely holds ignored files; those files stand for it.
    paths = [path.rstrip("/") for path in listed]
    parents = {parent.as_posix() for path in paths for parent in Path(path).parents}
    return sorted(path for path in paths if path not in parents)


def link(target: Path, path: Path) -> None:
    """Make `path` lead to `target`, which may be relative to the link's folder."""
    if sys.platform == "win32":
        # Symlinks need a privilege there; junctions and copies do not.
        import _winapi

        if (real := (path.parent / target).resolve()).is_dir():
            _winapi.CreateJunction(str(real), str(path))
        elif real.is_file():
            shutil.copy(real, path)
    else:
        path.symlink_to(target)


def is_dotenv(path: str) -> bool:
    return posixpath.basename(path).startswith(".env")
