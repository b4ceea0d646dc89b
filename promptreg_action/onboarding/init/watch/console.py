"""Connects a watched program to the user's terminal, and keeps what was typed."""

import os
import select
import sys
from contextlib import suppress

from promptreg_action.sandbox.program import Program


class Console:
    """The console passes keys to the watched program, and shows its output."""

    def __init__(self) -> None:
        """A program that is given a pipe may read it to its end, so one that had a terminal gets another."""
        self.typed, self._shown = b"", [0, 0]
        self._is_open, self._is_terminal = os.name == "posix", sys.stdin.isatty()
        if self._is_open and self._is_terminal:
            import termios

            self._keys, self.stdin = os.openpty()
            modes = termios.tcgetattr(self.stdin)
            modes[3] &= ~termios.ECHO
            termios.tcsetattr(self.stdin, termios.TCSANOW, modes)
        else:
            self.stdin, self._keys = os.pipe()
        if not self._is_open:
            os.close(self._keys)

    def exchange(self, program: Program) -> None:
        """Show what it has printed, and hand on what has been typed."""
        for number, (file, stream) in enumerate(
            zip(program.streams(), (sys.stdout, sys.stderr), strict=True)
        ):
            with file.open("rb") as printed:
                printed.seek(self._shown[number])
                self._shown[number] += stream.buffer.write(printed.read())
            stream.flush()
        if self._is_open and all(select.select([sys.stdin], [self._keys], [], 0)[:2]):
            self.typed += (keys := os.read(sys.stdin.fileno(), select.PIPE_BUF))
            if keys or self._is_terminal:
                os.write(self._keys, keys or b"\x04")
            else:
                self._is_open = False
                os.close(self._keys)

    def close(self) -> None:
        for descriptor in (self.stdin, *[self._keys] * self._is_open):
            with suppress(OSError):
                os.close(descriptor)
