"""A process of the user's that speaks no protocol: a command, a server, `setup` or `reset`."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from promptreg_action.api_keys import scrub
from promptreg_action.change.janitor import marked
from promptreg_action.change.scratch import Scratch

LINES_SHOWN = 4
SECONDS_TO_END = 2
LEAST_PIPE_CAPACITY = 4096


class Program:
    """A program is a running command whose output goes to files."""

    def __init__(
        self,
        command: Sequence[str] | str,
        folder: Path,
        environment: Mapping[str, str],
        scratch: Scratch,
        keys: Sequence[str],
        stdin: str | int = "",
    ) -> None:
        """A command given as one string runs in a shell. Its streams are files, which never block it.

        `stdin` is the text that it is given, or a file descriptor.
        """
        self._keys, self._is_stopped = keys, False
        self._folder = tempfile.TemporaryDirectory(dir=scratch.path, ignore_cleanup_errors=True)
        given, self._out, self._errors = (Path(self._folder.name, name) for name in ("in", "out", "errors"))
        source = _holding(stdin.encode(), given) if isinstance(stdin, str) else os.fdopen(os.dup(stdin), "rb")
        with source, self._out.open("ab") as out, self._errors.open("ab") as errors:
            streams = {"stdin": source, "stdout": out, "stderr": errors}
            self._process, self._mark, self._kill = scratch.start(command, environment, cwd=folder, **streams)

    def wait(self, seconds: float) -> int | None:
        """Wait for its exit status. Returns None if it is still running."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def failure(self, template: Callable[[str], str], seconds: float) -> str | None:
        """Wait for it to end. Unless it succeeds, say what happened."""
        if (status := self.wait(seconds)) == 0:
            return None
        event = f"did not end in {seconds:g} s" if status is None else f"exited with status {status}"
        return self.explain(template(event))

    def has_children(self) -> bool:
        return bool(marked(self._mark) - {self._process.pid})

    def output(self) -> str:
        return self._out.read_bytes().decode(errors="replace")

    def streams(self) -> list[Path]:
        """Give the files that its stdout and its stderr go to."""
        return [self._out, self._errors]

    def explain(self, event: str) -> str:
        printed = scrub(_end_of(self._errors).strip() or _end_of(self._out), self._keys)
        lines = [line.strip()[:200] for line in printed.splitlines() if line.strip(" ^~\t")]
        return f"{event}; it last printed: {' | '.join(lines[-LINES_SHOWN:])}" if lines else event

    def stop(self) -> None:
        if self._is_stopped:
            return
        self._is_stopped = True
        if self._process.poll() is None:  # so that it can clear up after itself
            self._process.terminate()
            self.wait(SECONDS_TO_END)
        self._kill()
        self._folder.cleanup()


def _holding(text: bytes, file: Path) -> BinaryIO:
    """Prefer a pipe, since a line editor such as prompt_toolkit cannot wait on a file."""
    if not 0 < len(text) <= LEAST_PIPE_CAPACITY:
        file.write_bytes(text)
        return file.open("rb")
    source, sink = os.pipe()
    with open(sink, "wb") as pipe:
        pipe.write(text)
    return open(source, "rb")


def _end_of(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        stream.seek(max(0, stream.seek(0, os.SEEK_END) - 8000))
        return stream.read().decode(errors="replace")
    return ""
