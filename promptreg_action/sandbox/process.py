"""One worker process, and the JSON-lines protocol that docs/providers.md describes."""

import contextlib
import json
import queue
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from promptreg_action.api_keys import scrub
from promptreg_action.change.scratch import Scratch

PROTOCOL = 1
EXIT_GRACE = 2


class WorkerLost(Exception):
    """A worker died, timed out or broke the protocol."""

    def __init__(self, reason: str, *, timed_out: bool = False) -> None:
        super().__init__(reason)
        self.timed_out = timed_out


class WorkerProcess:
    """This sends requests to one worker, and reads its replies."""

    def __init__(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        on_files: Callable[[list[str]], None],
        scratch: Scratch,
        keys: Sequence[str],
    ) -> None:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._process, _, self._kill = scratch.start(command, environment, cwd=folder, **pipes)
        self._on_files, self._keys, self._is_stopped = on_files, keys, False
        self._incoming: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._last_words: deque[str] = deque(maxlen=3)
        self._requests = 0
        self.busy = False
        # Each pipe has a thread, so that a worker that stops reading or writing cannot outlast a time-out.
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()
        for job in (self._read_messages, self._write_messages):
            threading.Thread(target=job, daemon=True).start()

    def ask(self, request: Mapping[str, Any], timeout: float) -> dict[str, Any]:
        self._requests += 1
        self.send({"type": "request", "id": self._requests, **request})
        return self.wait_for(lambda message: message.get("id") == self._requests, timeout)

    def send(self, message: Mapping[str, Any]) -> None:
        self.write({"protocol": PROTOCOL, **message})

    def write(self, message: Mapping[str, Any]) -> None:
        self._outgoing.put(json.dumps(message).encode() + b"\n")

    def wait_for(self, wanted: Callable[[dict[str, Any]], bool], timeout: float) -> dict[str, Any]:
        self.busy = True
        deadline = time.monotonic() + timeout
        while True:
            try:
                message = self._incoming.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise WorkerLost(self._explain(f"gave no answer in {timeout:g} s"), timed_out=True) from None
            if message is None:
                self.busy = False
                self.stop()
                raise WorkerLost(self._explain(f"exited with status {self._process.returncode}"))
            if message.get("protocol", PROTOCOL) != PROTOCOL:
                raise WorkerLost(f"the worker speaks protocol {message['protocol']}, not {PROTOCOL}")
            if isinstance(message.get("files"), list):
                self._on_files([path for path in message["files"] if isinstance(path, str)])
            if wanted(message):
                self.busy = False
                return message
            if "output" in message and "id" not in message:
                raise WorkerLost("the worker's reply does not repeat the request's `id`")

    def stop(self) -> None:
        """Close its input, which asks it to end, and end it if it does not."""
        if self._is_stopped:
            return
        self._is_stopped = True
        self._outgoing.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if self.busy else EXIT_GRACE)
        self._kill()
        self._error_reader.join(EXIT_GRACE)

    def _explain(self, event: str) -> str:
        printed = " | ".join(self._last_words.copy())
        return f"the worker {event}" + (f"; it last printed: {printed}" if printed else "")

    def _read_messages(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                try:
                    message = json.loads(line)
                except (ValueError, RecursionError):
                    message = None
                if isinstance(message, dict):
                    if message.get("error"):
                        message["error"] = scrub(str(message["error"]), self._keys)
                    self._incoming.put(message)
                else:
                    self._note(line)
        self._incoming.put(None)

    def _read_errors(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                self._note(line)

    def _note(self, line: bytes) -> None:
        if text := scrub(line.decode(errors="replace"), self._keys).strip():
            self._last_words.append(text[:200])

    def _write_messages(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:  # a dead worker shows in its output
            while line := self._outgoing.get():
                pipe.write(line)
                pipe.flush()
