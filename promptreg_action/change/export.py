"""Writes a snapshot to a folder, for code that needs real files."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from promptreg_action.change.entries import CONFLICT, SUBMODULE
from promptreg_action.change.snapshot import Snapshot


def export(snapshot: Snapshot, target: Path, under: str = "") -> None:
    """Writes the files whose paths start with `under`, leaving the user's index alone."""
    repo = snapshot.repo
    chosen = {
        path: entry
        for path, entry in snapshot.entries.items()
        if path.startswith(under) and entry.mode not in (SUBMODULE, CONFLICT)
    }
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as scratch, tempfile.TemporaryFile() as listing:
        for path, entry in chosen.items():
            if entry.blob:
                listing.write(os.fsencode(f"{entry.mode} {entry.blob}\t{path}\0"))
        own_index = {"GIT_INDEX_FILE": str(Path(scratch, "index"))}
        # A split index would write into .git, and a hook there has no business with this one.
        plain = ("-c", "core.splitIndex=false", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={scratch}")
        repo.run(*plain, "update-index", "-z", "--index-info", istream=listing, env=own_index)
        repo.run(
            *plain, "checkout-index", "--all", "--force", f"--prefix={target.as_posix()}/", env=own_index
        )
    for path, entry in chosen.items():
        if entry.blob is None:
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            if path in snapshot.overlay:
                (target / path).write_bytes(snapshot.overlay[path])
            else:
                shutil.copy(repo.root / path, target / path, follow_symlinks=False)


def link_unversioned(snapshot: Snapshot, target: Path) -> list[str]:
    """Links in what git has no version of: ignored files and submodules. Returns their paths."""
    repo = snapshot.repo
    listed = repo.records("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    submodules = [path for path, entry in snapshot.entries.items() if entry.mode == SUBMODULE]
    linked = []
    for path in sorted(_only_ignored(listed)) + submodules:
        source, link = repo.root / path, target / path
        # Python would take the checkout's bytecode for this side's source.
        if "__pycache__" in link.parts or os.path.lexists(link) or not source.exists():
            continue
        link.parent.mkdir(parents=True, exist_ok=True)
        _link(source, link)
        linked.append(path.rstrip("/"))
    return linked


def _only_ignored(listed: list[str]) -> list[str]:
    """git also lists a folder that merely holds ignored files; those files stand for it."""
    parents = {str(parent) for path in listed for parent in Path(path).parents}
    return [path for path in listed if str(Path(path)) not in parents]


def _link(source: Path, link: Path) -> None:
    if sys.platform == "win32":
        # Symlinks need a privilege there; junctions and copies do not.
        import _winapi

        if source.is_dir():
            _winapi.CreateJunction(str(source), str(link))
        else:
            shutil.copy(source, link)
    else:
        link.symlink_to(source)
