"""A temporary folder that, along with the processes working in it, never outlives promptreg."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from promptreg_action.change import janitor


class Child(NamedTuple):
    """A child is a running process, and the means to end it with all that it started."""

    process: "subprocess.Popen[bytes]"
    mark: int
    kill: Callable[[], None]  # ends its children too


class Scratch:
    """This owns a temporary folder and its processes. The janitor clears them up after a kill."""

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

    def start(self, command: Sequence[str] | str, environment: Mapping[str, str], **options: Any) -> Child:
        """A command given as one string runs in a shell. `options` are those of Popen."""
        mark = janitor.new_mark()
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            env={**environment, janitor.MARK_VARIABLE: str(mark)},
            start_new_session=True,  # so that its children can be ended with it
            **options,
        )
        janitor.set_mark(process.pid, mark)
        self._tell(f"+{process.pid} {mark}")

        def kill() -> None:
            janitor.end(process.pid, mark)
            self._tell(f"-{process.pid} {mark}")
            process.wait()

        return Child(process, mark, kill)

    def note_file(self, file: Path) -> None:
        """Have a file outside this folder removed too, if promptreg is killed."""
        self._tell(f"={json.dumps(str(file))}")

    def _tell(self, line: str) -> None:
        assert self._janitor.stdin
        with suppress(OSError, ValueError):
            self._janitor.stdin.write(f"{line}\n".encode())

    def close(self) -> None:
        """Call it once the processes have ended."""
        self._folder.cleanup()
        self._janitor.kill()
        self._janitor.communicate()
