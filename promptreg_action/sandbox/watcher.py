"""Says whether anything in a folder may have changed, so that a stateless application needs no scan."""

import ctypes
import os
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# From inotify(7): a write, a change of mode, a close after writing, a move, a new file, a removal.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200
_EVENT = struct.Struct("iIII")


class Watcher:
    """This uses Linux's inotify, whose events are queued by the time that a write returns.

    Libraries deliver them later, on a thread. Without inotify, or past its limits, the answer is always yes.
    """

    def __init__(self, root: Path, counts: Callable[[str], bool]) -> None:
        self._root, self._counts = root, counts
        self._folders: dict[int, str] = {}
        self._queue = -1
        if sys.platform == "linux":
            self._library = ctypes.CDLL(None)
            self._queue = self._library.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def watch(self, prefix: str) -> None:
        """`prefix` is a folder's path with its closing slash, or empty for the root."""
        if self._queue >= 0:
            number = self._library.inotify_add_watch(self._queue, os.fsencode(self._root / prefix), _CHANGES)
            if number < 0:
                self.close()
            self._folders[number] = prefix

    def saw_a_change(self) -> bool:
        """Say whether anything happened since the last call."""
        found = self._queue < 0
        with suppress(BlockingIOError):
            while self._queue >= 0:
                events, position = os.read(self._queue, 65536), 0
                while position < len(events) and not found:
                    number, _, _, length = _EVENT.unpack_from(events, position)
                    position += _EVENT.size + length
                    name = os.fsdecode(events[position - length : position].rstrip(b"\0"))
                    # An event with no name is about a folder itself, or says that the queue overflowed.
                    found = not name or self._counts(self._folders.get(number, "") + name)
        return found

    def close(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
        self._queue = -1
