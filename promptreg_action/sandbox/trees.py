"""Lends out folders that hold a snapshot. Each is reused, so that only differences have to be written.

Those that are slow to make again are kept between runs, in the user's cache folder. Inside the repository,
Node would find the checkout's own node_modules by looking upwards.
"""

import json
import os
import shutil
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from promptreg_action.change.export import Export
from promptreg_action.change.repository import Repository
from promptreg_action.change.scratch import Scratch
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest

FILES_WORTH_KEEPING = 500
DAYS_KEPT = 14
SETUPS_KEPT = 3  # the two sides, and a version that blame tries
_CANNOT_KEEP = OSError, sqlite3.Error, RuntimeError


class Tree:
    """A tree is a borrowed folder that holds a snapshot."""

    def __init__(self, repo: Repository, home: Path, lock: sqlite3.Connection | None = None) -> None:
        self.home, self.path = home, home / "files"
        self.export = Export(repo, self.path, home / "index")
        self.is_kept = lock is not None
        self.last_held: Snapshot | None = None
        self._lock = lock

    @property
    def notes(self) -> dict[str, Any]:
        """Read what the tree's last user wanted the next to know."""
        with suppress(OSError, ValueError):
            return dict(json.loads((self.home / "notes.json").read_bytes()))
        return {}

    @notes.setter
    def notes(self, notes: dict[str, Any]) -> None:
        (self.home / "notes.json").write_text(json.dumps(notes), encoding="utf-8")

    def close(self) -> None:
        if self._lock:
            self._lock.close()


class Trees:
    """This lends out a repository's trees, and takes them back."""

    def __init__(self, repo: Repository) -> None:
        self.scratch = Scratch()
        self._repo = repo
        self._idle: list[Tree] = []
        self._all: list[Tree] = []
        self._lock = threading.Lock()

    def borrow(self, snapshot: Snapshot, *, is_kept: bool) -> Tree:
        """Lend a tree for code to run in. The caller brings it up to date."""
        is_kept = is_kept or len(snapshot.entries) >= FILES_WORTH_KEEPING
        with self._lock:
            if fitting := [tree for tree in self._idle if tree.is_kept or not is_kept]:
                self._idle.remove(tree := max(fitting, key=lambda each: each.last_held == snapshot))
            else:
                self._all.append(tree := self._new(is_kept))
        tree.last_held = snapshot
        return tree

    def give_back(self, tree: Tree) -> None:
        with self._lock:
            self._idle.append(tree)

    def borrow_for_setup(self, name: str, is_ready: Callable[[Tree], bool]) -> Tree:
        """Lend a tree that is ready, or else the one that has been unused for longest. Close it after use."""
        with self._lock, suppress(*_CANNOT_KEEP):
            free = self._free(f"setup-{name}-")
            trees = [next(free) for _ in range(SETUPS_KEPT)]
            chosen = min(trees, key=lambda tree: (not is_ready(tree), tree.notes.get("used", 0)))
            for tree in (each for each in trees if each is not chosen):
                tree.close()
            return chosen
        return self._new(is_kept=False)

    def _new(self, is_kept: bool) -> Tree:
        if is_kept:
            with suppress(*_CANNOT_KEEP):
                return next(self._free(""))
        return Tree(self._repo, Path(tempfile.mkdtemp(dir=self.scratch.path)))

    def _free(self, kind: str) -> Iterator[Tree]:
        """Lock each kept tree in turn that no other run is using."""
        remove_kept_trees(unused_for_days=DAYS_KEPT)
        for number in count():
            home = _shelf() / f"{digest(str(self._repo.root))[:12]}-{kind}{number}"
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if lock := _locked(home):
                (home / "index.lock").unlink(missing_ok=True)  # left by a run that was killed
                os.utime(home)
                yield Tree(self._repo, home.resolve(), lock)

    def close(self) -> None:
        for tree in self._all:
            tree.close()
        self.scratch.close()


_OPEN: dict[Repository, Trees] = {}


def trees_of(repo: Repository) -> Trees:
    if repo not in _OPEN:
        _OPEN[repo] = Trees(repo)
        repo.on_close.callback(lambda: _OPEN.pop(repo).close())
    return _OPEN[repo]


def remove_kept_trees(*, unused_for_days: float) -> int:
    """Remove the kept trees of every repository, and count those that held files."""
    removed = 0
    for home in _shelf().glob("*-*"):
        if home.stat().st_mtime < time.time() - unused_for_days * 86400 and (lock := _locked(home)):
            removed += (home / "files").exists()
            with closing(lock):
                shutil.rmtree(home, ignore_errors=True)
    return removed


def _shelf() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(cache, "promptreg", "trees")


def _locked(home: Path) -> sqlite3.Connection | None:
    """Lock the folder, unless another process has.

    SQLite's lock works everywhere, and ends with the process.
    """
    connection = sqlite3.connect(home / "lock", timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        connection.close()
        if "locked" not in str(error):
            raise
        return None
    return connection
