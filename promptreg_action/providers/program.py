"""A process of the user's that speaks no protocol: a command, a server or `setup`."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from promptreg_action.api_keys import keys_in, scrub
from promptreg_action.change.janitor import end
from promptreg_action.change.scratch import Scratch

LINES_SHOWN = 4
SECONDS_TO_END = 2


class Program:
    def __init__(
        self,
        command: Sequence[str] | str,
        folder: Path,
        environment: Mapping[str, str],
        scratch: Scratch,
        stdin: str,
    ) -> None:
        """A command given as one string runs in a shell. Its streams are files, which never block it."""
        self._scratch, self._keys, self._is_stopped = scratch, keys_in(environment), False
        self._folder = tempfile.TemporaryDirectory(dir=scratch.path, ignore_cleanup_errors=True)
        given, self._out, self._errors = (Path(self._folder.name, name) for name in ("in", "out", "errors"))
        given.write_bytes(stdin.encode())
        with given.open("rb") as source, self._out.open("ab") as out, self._errors.open("ab") as errors:
            self._process = subprocess.Popen(
                command,
                shell=isinstance(command, str),
                cwd=folder,
                env=environment,
                stdin=source,
                stdout=out,
                stderr=errors,
                start_new_session=True,  # so that its children can be ended with it
            )
        scratch.note_process(self._process.pid, is_running=True)

    def wait(self, seconds: float) -> int | None:
        """Its exit status, or None if it is still running."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def output(self) -> str:
        return self._out.read_bytes().decode(errors="replace")

    def explain(self, event: str) -> str:
        printed = scrub(_end_of(self._errors).strip() or _end_of(self._out), self._keys)
        lines = [line.strip()[:200] for line in printed.splitlines() if line.strip(" ^~\t")]
        return f"{event}; it last printed: {' | '.join(lines[-LINES_SHOWN:])}" if lines else event

    def stop(self) -> None:
        if self._is_stopped:
            return
        self._is_stopped = True
        if self._process.poll() is None:  # so that it can end children that left its group
            self._process.terminate()
            self.wait(SECONDS_TO_END)
        end(self._process.pid)
        self._scratch.note_process(self._process.pid, is_running=False)
        self._process.wait()
        self._folder.cleanup()


def _end_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - 8000))
        return stream.read().decode(errors="replace")
    return ""
