"""Lends out folders that hold a snapshot. Each is reused, so that only differences have to be written.

Those that are slow to make again are kept between runs, in the user's cache folder. Inside the repository,
Node would find the checkout's own node_modules by looking upwards.
"""

import json
import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from promptreg_action.change.export import Export
from promptreg_action.change.repository import Repository
from promptreg_action.change.scratch import Scratch
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.digest import digest

FILES_WORTH_KEEPING = 5000
DAYS_KEPT = 14


class Tree:
    def __init__(self, repo: Repository, home: Path, guard: Scratch | sqlite3.Connection) -> None:
        self.path = home / "files"
        self.export = Export(repo, self.path, home / "index")
        self.is_kept = not isinstance(guard, Scratch)
        self.last_held: Snapshot | None = None
        self.close = guard.close
        self._notes = home / "notes.json"

    @property
    def notes(self) -> dict[str, Any]:
        """What its last user wanted the next to know."""
        with suppress(OSError, ValueError):
            return dict(json.loads(self._notes.read_bytes()))
        return {}

    @notes.setter
    def notes(self, notes: dict[str, Any]) -> None:
        self._notes.write_text(json.dumps(notes), encoding="utf-8")


class Trees:
    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._idle: list[Tree] = []
        self._all: list[Tree] = []
        self._lock = threading.Lock()

    def borrow(self, snapshot: Snapshot, *, will_install: bool) -> Tree:
        """The caller brings it up to date."""
        is_kept = will_install or len(snapshot.entries) >= FILES_WORTH_KEEPING
        with self._lock:
            if fitting := [tree for tree in self._idle if tree.is_kept or not is_kept]:
                self._idle.remove(tree := max(fitting, key=lambda each: each.last_held == snapshot))
            else:
                self._all.append(tree := (is_kept and self._kept()) or self._temporary())
        tree.last_held = snapshot
        return tree

    def give_back(self, tree: Tree) -> None:
        with self._lock:
            self._idle.append(tree)

    def _temporary(self) -> Tree:
        scratch = Scratch()
        return Tree(self._repo, scratch.path, scratch)

    def _kept(self) -> Tree | None:
        """None if the cache folder cannot be written."""
        with suppress(OSError, sqlite3.Error, RuntimeError):
            remove_kept_trees(unused_for_days=DAYS_KEPT)
            for number in count():
                home = _shelf() / f"{digest(str(self._repo.root))[:12]}-{number}"
                home.mkdir(mode=0o700, parents=True, exist_ok=True)
                if lock := _locked(home):
                    (home / "index.lock").unlink(missing_ok=True)  # left by a run that was killed
                    os.utime(home)
                    return Tree(self._repo, home.resolve(), lock)
        return None

    def close(self) -> None:
        for tree in self._all:
            tree.close()


_OPEN: dict[Repository, Trees] = {}


def trees_of(repo: Repository) -> Trees:
    if repo not in _OPEN:
        _OPEN[repo] = Trees(repo)
        repo.on_close.callback(lambda: _OPEN.pop(repo).close())
    return _OPEN[repo]


def remove_kept_trees(*, unused_for_days: float) -> int:
    """Of any repository. Gives the number removed."""
    removed = 0
    for home in _shelf().glob("*-*"):
        if home.stat().st_mtime < time.time() - unused_for_days * 86400 and (lock := _locked(home)):
            with closing(lock):
                shutil.rmtree(home, ignore_errors=True)
            removed += 1
    return removed


def _shelf() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(cache, "promptreg", "trees")


def _locked(home: Path) -> sqlite3.Connection | None:
    """SQLite's lock works on every system, and ends with the process. None if another holds it."""
    connection = sqlite3.connect(home / "lock", timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        connection.close()
        if "locked" not in str(error):
            raise
        return None
    return connection
