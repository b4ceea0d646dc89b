"""A temporary folder that, along with the processes working in it, never outlives promptreg."""

import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from promptreg_action.change import janitor


class Scratch:
    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="promptreg-", ignore_cleanup_errors=True)
        self.path = Path(self._folder.name).resolve()
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, self.path],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # out of reach of a signal to the whole group
        )

    def note_process(self, process: int, *, is_running: bool) -> None:
        """It must lead a process group of its own."""
        assert self._janitor.stdin
        with suppress(OSError, ValueError):
            self._janitor.stdin.write(f"{'+' if is_running else '-'}{process}\n".encode())

    def close(self) -> None:
        """Call it once the processes have ended."""
        self._folder.cleanup()
        self._janitor.kill()
        self._janitor.communicate()
