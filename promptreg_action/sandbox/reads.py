"""Collects the files that a copy's code opens, from the log that the start-up hooks write."""

import json
import os
import re
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

_BUILT = re.compile(
    r"(?:.*/)?(?:dist|build|out|lib|bin|target|\.next|\.output)/(?:.*\.(?:[cm]?js|jar)|[^.]*[^./])"
)
_NOT_A_BUILD = re.compile(r"(?:^|/)(?:\.?venv|node_modules)/")


def looks_built(path: str) -> bool:
    return bool(_BUILT.fullmatch(path)) and not _NOT_A_BUILD.search(path)


class ReadLog:
    """This reads the log of the files that one copy's code has opened."""

    def __init__(self, file: Path, tree: Path, folder: Path, checkouts: Sequence[Path]) -> None:
        self.file = file
        self._tree, self._folder, self._checkouts = tree, folder, checkouts
        self._position, self._lock = 0, threading.Lock()
        self._paths: frozenset[str] = frozenset()
        self._in_the_checkout: frozenset[str] = frozenset()
        self._elsewhere: frozenset[Path] = frozenset()

    def note(self, paths: Iterable[str]) -> None:
        """Take paths that are absolute, or relative to the config's folder."""
        found: dict[Path, set[str]] = {root: set() for root in (self._tree, *self._checkouts)}
        elsewhere: set[Path] = set()
        for written in paths:
            # Not by relpath, which fails on Windows for a path on another drive.
            path = Path(os.path.normpath(self._folder / written))
            if root := next(filter(path.is_relative_to, found), None):
                found[root].add(path.relative_to(root).as_posix() + "/" * written.endswith("/"))
            else:
                elsewhere.add(path)
        with self._lock:
            self._elsewhere |= elsewhere
            self._paths = self._paths.union(*found.values())
            self._in_the_checkout = self._in_the_checkout.union(*map(found.__getitem__, self._checkouts))

    def paths(self) -> frozenset[str]:
        """List what the code opened or looked for. A path that ends in a slash is a folder's listing."""
        lines: list[bytes] = []
        with self._lock, suppress(OSError):
            if self.file.stat().st_size > self._position:
                with self.file.open("rb") as log:
                    log.seek(self._position)
                    *lines, unfinished = log.read().split(b"\n")
                    self._position = log.tell() - len(unfinished)
        if lines:
            with suppress(ValueError):
                self.note(map(json.loads, lines))
        return self._paths

    def in_the_checkout(self) -> frozenset[str]:
        """List the files that the code read from the user's checkout, and not from its copy."""
        self.paths()
        return self._in_the_checkout

    def elsewhere(self) -> frozenset[Path]:
        """List the files that the code read in neither place, such as those of the user's home folder."""
        self.paths()
        return self._elsewhere
