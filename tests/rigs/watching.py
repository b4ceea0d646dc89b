"""`promptreg init -- COMMAND` in a terminal of its own, and a project for it to watch."""

import json
import os
import select
import subprocess
import time

from rigs.fake_model import messages_of
from rigs.project import CHECKOUT
from rigs.shop import ASSISTANT, HARMFUL, shop_model

QUERIES = ("Can I return a kettle?", "And how long does that take?", "Do you ship to Norway?")


def talkative_model(call):
    """Its reply depends on the whole conversation, so a replay with another history differs."""
    if "order" in (said := json.dumps(messages_of(call)[1:])):
        return shop_model(call)
    if HARMFUL in json.dumps(call.body):
        return "I would rather not say anything."
    return f"Here is my considered reply, number {len(messages_of(call))}, about {len(said)} things."


def write_the_chat(project, server, monkeypatch):
    server.intercept = talkative_model
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    project.write("assistant.py", ASSISTANT)
    project.write("server.py", (CHECKOUT / "tests/applications/chat_server.py").read_bytes())
    project.write(".gitignore", ".env\n")
    project.commit()


class Terminal:
    def __init__(self, project, *arguments, cwd="."):
        self._keys, own = os.openpty()
        command, self.shown, self._read = ["promptreg", "init", *map(str, arguments)], "", 0
        self.process = subprocess.Popen(command, cwd=project.root / cwd, stdin=own, stdout=own, stderr=own)
        os.close(own)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keys)

    def _more(self, deadline):
        assert select.select([self._keys], [], [], max(0, deadline - time.monotonic()))[0], self.shown
        try:
            self.shown += os.read(self._keys, 65536).decode(errors="replace")
        except OSError:
            return False
        return True

    def wait_for(self, words, then_type=None):
        deadline = time.monotonic() + 240
        while words not in self.shown[self._read :]:
            assert self._more(deadline), self.shown
        self._read = self.shown.index(words, self._read) + len(words)
        if then_type is not None:
            os.write(self._keys, f"{then_type}\n".encode())

    def end(self):
        deadline = time.monotonic() + 240
        while self._more(deadline):
            pass
        return self.process.wait()
