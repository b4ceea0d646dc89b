"""Notices what a run did to a copy's files, and undoes it."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from promptreg_action.sandbox.watcher import Watcher

CLOCK_TICK = 0.02  # seconds; two writes within one may get the same time


class _Status(NamedTuple):
    mode: int
    size: int = 0
    modified: int = 0
    inode: int = 0


class _Scan(NamedTuple):
    files: dict[str, _Status]
    accessed: dict[str, int]

    def differences(self, other: "_Scan") -> list[str]:
        return sorted({path for path, _ in self.files.items() ^ other.files.items()})


class State:
    """This follows a copy from its clean state, through the application's start, to each case's end."""

    def __init__(
        self, root: Path, counts: Callable[[str], bool], put_back: Callable[[Collection[str]], None]
    ) -> None:
        """`put_back` writes the given paths as a new copy has them."""
        self._root, self._counts, self._put_back = root, counts, put_back
        self._watcher = Watcher(root, counts)
        self._clean = self._started = self._latest = self._scan(clears_reads=True)
        self._watcher.saw_a_change()
        self._read: set[str] = set()
        self._rewritten: set[str] = set()

    def note_start(self) -> None:
        """Take the files as they are now as the state in which each case should find them."""
        self._started = self._current()
        if self._started.differences(self._clean):
            time.sleep(CLOCK_TICK)

    def changed_since_start(self) -> list[str]:
        return [] if (now := self._current()) is self._started else now.differences(self._started)

    def restore(self) -> None:
        """Undo every change, including those made at the start. No process may be running."""
        if (now := self._current()) is self._clean or not (changed := now.differences(self._clean)):
            return
        self._note_use(now)
        for path in reversed(changed):
            remove(self._root / path)
        self._put_back([path for path in self._clean.files if not os.path.lexists(self._root / path)])
        self._clean = self._started = self._latest = self._scan(clears_reads=True)
        self._watcher.saw_a_change()

    def use(self) -> tuple[set[str], set[str]]:
        """List the files that any program has read so far, and those that one has written.

        Reads show in the access time, so a disk that is mounted without that shows none.
        """
        self._note_use(self._scan())
        return self._read, self._rewritten

    def is_rewritten_now(self, path: str) -> bool:
        return self._current().files.get(path) != self._clean.files.get(path)

    def _note_use(self, now: _Scan) -> None:
        self._read.update(p for p, when in self._clean.accessed.items() if now.accessed.get(p, when) != when)
        self._rewritten.update(now.differences(self._clean))

    def _current(self) -> _Scan:
        if self._watcher.saw_a_change():
            self._latest = self._scan()
        return self._latest

    def _scan(self, *, clears_reads: bool = False) -> _Scan:
        found, pending = _Scan({}, {}), [""]
        while pending:
            self._watcher.watch(prefix := pending.pop())
            with suppress(OSError), os.scandir(self._root / prefix) as listing:
                for entry in (each for each in listing if self._counts(prefix + each.name)):
                    with suppress(FileNotFoundError):
                        path, status = prefix + entry.name, entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(status.st_mode):
                            found.files[path] = _Status(stat.S_IFDIR)
                            pending.append(f"{path}/")
                        elif not (path.endswith(("-wal", "-journal")) and status.st_size == 0):  # SQLite read
                            found.files[path] = _Status(
                                status.st_mode, status.st_size, status.st_mtime_ns, status.st_ino
                            )
                            if stat.S_ISREG(status.st_mode):
                                found.accessed[path] = _access_time(entry.path, status, clears_reads)
        return found

    def close(self) -> None:
        self._watcher.close()


def _access_time(file: str, status: os.stat_result, is_cleared: bool) -> int:
    """Most systems note a read only if the file has not been read since it was written."""
    if is_cleared and status.st_atime_ns > status.st_mtime_ns:
        os.utime(file, ns=(status.st_mtime_ns, status.st_mtime_ns))
        return status.st_mtime_ns
    return status.st_atime_ns


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
