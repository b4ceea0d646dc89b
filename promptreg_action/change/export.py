"""Makes a folder hold a snapshot's files, for code that needs real ones. Only differences are written."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from promptreg_action.change.entries import CONFLICT, SUBMODULE, Entries
from promptreg_action.change.repository import GitError, Repository
from promptreg_action.change.snapshot import Snapshot, at_commit
from promptreg_action.errors import UserError

# These would write into .git, run a hook that has no business here, or leave files out.
_SETTINGS = ("core.splitIndex=false", "core.fsmonitor=", "core.untrackedCache=false")
# Clearing a file's access time alters its change time, and is no edit.
_WHOLE_AND_QUICK = (
    "core.sparseCheckout=false",
    "index.sparse=false",
    "checkout.workers=0",
    "core.trustctime=false",
)


class Export:
    """An export is a folder that is kept equal to a snapshot."""

    def __init__(self, repo: Repository, folder: Path, index: Path) -> None:
        """`index` is a git index of our own, which records what the folder holds."""
        self.folder, self._repo, self._index = folder, repo, index

    def update(self, snapshot: Snapshot, keep: Collection[str] = ()) -> None:
        """Write the snapshot, and undo whatever code did to the folder, apart from creating `keep`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        held, wanted = Entries({}), snapshot.entries
        # Each of these looks at every file, which takes git a while in a large repository.
        with ThreadPoolExecutor() as pool:
            untracked, edited = pool.submit(self.untracked), pool.submit(self.edited)
            if self._index.exists():
                held = Entries.parsed(self._git("ls-files", "-z", "--stage"))
            stale = wanted.differing(held) | edited.result()
        gone = [path for path in stale if path in held]
        for path in [*gone, *(path for path in untracked.result() if path not in keep)]:
            self._remove(path)
        entries = {path: wanted[path] for path in sorted(stale) if path in wanted}
        files = {path: entry for path, entry in entries.items() if entry.mode not in (SUBMODULE, CONFLICT)}
        in_git = {path: entry for path, entry in files.items() if entry.blob}
        if gone or in_git:
            removals = (f"0 {'0' * len(held[path].blob or '')}\t{path}" for path in gone)
            additions = (f"{entry.mode} {entry.blob}\t{path}" for path, entry in in_git.items())
            self._git("update-index", "-z", "--index-info", lines=[*removals, *additions])
        if in_git:
            self._repo.prefetch({entry.blob for entry in in_git.values() if entry.blob})
            self._git("checkout-index", "--force", "--index", "-z", "--stdin", lines=in_git)
        for path in files.keys() - in_git.keys():
            (target := self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            self._remove(path, with_empty_folders=False)
            if path in snapshot.overlay:
                target.write_bytes(snapshot.overlay[path])
                target.chmod(0o755)  # it may stand in for a script
            else:
                shutil.copy(self._repo.root / path, target, follow_symlinks=False)
        for path, entry in entries.items():
            if entry.mode == SUBMODULE and (inner := submodule_at(snapshot, path)):
                export(inner, self.folder / path)

    def untracked(self) -> list[str]:
        """List the paths that git did not put here. A folder stands for all that is in it."""
        listed = self._git("ls-files", "-z", "--others", "--directory") if any(self.folder.iterdir()) else []
        return [path.rstrip("/") for path in listed]

    def edited(self) -> set[str]:
        return set(self._git("diff-files", "-z", "--name-only") if self._index.exists() else ())

    def _remove(self, path: str, *, with_empty_folders: bool = True) -> None:
        target = self.folder / path
        if target.parent.resolve() != target.parent:  # code put a link there, which may lead anywhere
            return
        try:
            target.unlink(missing_ok=True)
        except OSError:
            shutil.rmtree(target, ignore_errors=True)
        with suppress(OSError):  # the first folder that is not empty ends it
            for folder in Path(path).parents[:-1] if with_empty_folders else ():
                (self.folder / folder).rmdir()

    def _git(self, *arguments: str, lines: Iterable[str] = ()) -> list[str]:
        settings = (*_SETTINGS, *_WHOLE_AND_QUICK, f"core.hooksPath={os.devnull}")
        options = [word for setting in settings for word in ("-c", setting)]
        places = {
            "GIT_DIR": self._repo.git_folder,
            "GIT_WORK_TREE": self.folder,
            "GIT_INDEX_FILE": self._index,
        }
        return self._repo.records(
            *("-C", str(self.folder), *options, *arguments),
            stdin=os.fsencode("".join(f"{line}\0" for line in lines)),
            env={name: str(place) for name, place in places.items()},
        )


def export(snapshot: Snapshot, folder: Path) -> None:
    """Write a snapshot into an empty folder that will not be updated."""
    with tempfile.TemporaryDirectory(prefix="promptreg-") as scratch:
        Export(snapshot.repo, folder, Path(scratch, "index")).update(snapshot)


def submodule_at(snapshot: Snapshot, path: str) -> Snapshot | None:
    """Give a submodule at the commit that the snapshot names. Returns None if it is not checked out."""
    if not (repo := snapshot.repo.submodule(path)):
        return None
    commit = str(snapshot.entries[path].blob)
    if not repo.find_commit(commit):
        try:
            repo.run("fetch", "--quiet", "--no-tags", "origin", commit, env={"GIT_TERMINAL_PROMPT": "0"})
        except GitError as error:
            problem = f"the submodule {path} lacks the commit {commit[:7]}, which {snapshot.label} uses"
            raise UserError(problem, f"Run `git -C {path} fetch`.") from error
    return at_commit(repo, commit)
