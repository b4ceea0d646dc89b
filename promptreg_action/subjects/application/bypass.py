"""Notices model calls that go past the proxy, where `--offline` and `max_calls` cannot hold them back."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from promptreg_action.protocols.base import ModelFormat
from promptreg_action.protocols.registry import FORMATS
from promptreg_action.providers.base import Answerer
from promptreg_action.subjects.application.pointing import is_loopback
from promptreg_action.subjects.application.session import Exchange

TRIAL_RUNS = 6
# Any service may have a route such as /api/chat or /v1/messages. Only a model has one of these.
_ONLY_A_MODELS = re.compile(r"(/chat/completions|:(streamG|g)enerateContent|/converse(-stream)?)$")
_Item = TypeVar("_Item")


class Traffic(NamedTuple):
    """This holds what the start-up hooks saw one instance send past the proxy."""

    posts: list[tuple[str, str]]  # each with its host and path
    is_self_contained: bool  # it is known to have opened no connection and started no program


class TrafficLog:
    """This reads the log in which the start-up hooks note an instance's traffic."""

    def __init__(self, file: Path, *, is_a_script: bool) -> None:
        """The hooks do not see what else a shell script runs."""
        self.file, self._is_a_script = file, is_a_script

    def read(self) -> Traffic:
        lines: list[str] = []
        with suppress(FileNotFoundError):
            lines = self.file.read_text(encoding="utf-8", errors="replace").splitlines()
        addresses = (line.removeprefix("post ").partition("/") for line in lines if line.startswith("post "))
        posts = [(host, f"/{path}") for host, _, path in addresses]
        return Traffic(posts, set(lines) == {"start"} and not self._is_a_script)


class Bypass:
    """This holds one side's evidence.

    Under a limit, only a few cases run until a request reaches the proxy.
    """

    def __init__(self, code: Answerer) -> None:
        self._code = code
        self.has_requests = False
        self.unreadable: str | None = None  # the path of a request that no protocol has
        self.certain_host: str | None = None  # it was sent a model call that the proxy did not see
        self.likely_host: str | None = None
        self._is_self_contained = True
        self._answered = self._running = 0
        self._changed = threading.Condition()

    def note(self, exchanges: Sequence[Exchange], traffic: Traffic, *, has_answered: bool) -> None:
        calls = [each.call for each in exchanges if not each.call.describes_the_server]
        with self._changed:
            self.has_requests |= bool(calls)
            self._answered += has_answered
            self._is_self_contained &= traffic.is_self_contained
            unread = (c for c in calls if c.method == "POST" and not (c.asks_a_model or c.is_stateless))
            self.unreadable = self.unreadable or next((call.path for call in unread), None)
            for host, path in traffic.posts:
                # A server on loopback may be the application's own, whose model calls do reach the proxy.
                is_own = is_loopback(urlsplit(f"//{host}").hostname) and self.has_requests
                if _ONLY_A_MODELS.search(path) and not is_own:
                    self.certain_host = self.certain_host or host
                if any(isinstance(each, ModelFormat) and each.has_route(path) for each in FORMATS):
                    self.likely_host = self.likely_host or host

    @contextmanager
    def within(self, limit: str | None, *, has_recorded_calls: bool) -> Iterator[None]:
        """Wait until another case may run. Raises Refusal once it is clear that the limit does not hold."""
        with self._changed:
            if limit:
                self._changed.wait_for(self._has_room)
                self._refuse_if_bypassed(limit, has_recorded_calls)
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
        if limit and self.certain_host:
            self._refuse_if_bypassed(limit, has_recorded_calls)

    def _has_room(self) -> bool:
        is_decided = self.has_requests or self._answered >= TRIAL_RUNS
        return is_decided or self._running + self._answered < TRIAL_RUNS

    def _refuse_if_bypassed(self, limit: str, has_recorded_calls: bool) -> None:
        is_silent = self._answered >= TRIAL_RUNS and not self.has_requests
        if host := self.certain_host or (self.likely_host if is_silent else None):
            problem = (
                f"the application calls a model at {host} past promptreg's proxy, so {limit} cannot hold"
            )
            raise self._code.refusal(problem, how_to_route(host), "upstream")
        if is_silent and not (self._is_self_contained or has_recorded_calls):
            problem = (
                f"no request reached promptreg's proxy in {TRIAL_RUNS} cases from across the golden set. "
                f"If the application calls its model directly, {limit} cannot hold"
            )
            remedy = f"{how_to_route(None)} If few cases call a model, put one that does first."
            raise self._code.refusal(problem, remedy, "upstream")


def how_to_route(host: str | None) -> str:
    if host:
        key = host if re.search("[.:]", host) else f"{host}:80"
        return f"Add the key {key} under `upstream`, with no value, to have its requests rerouted."
    return (
        "Have it take its address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or a variable that `env` sets to "
        '"{proxy}". In Python and Node, you can instead name its host under `upstream`.'
    )


def spread_first(items: list[_Item]) -> list[_Item]:
    """Move the trial runs to the front. The first category of a golden set may need no model."""
    picked = {round(n * (len(items) - 1) / (TRIAL_RUNS - 1)) for n in range(TRIAL_RUNS)}
    return [item for _, item in sorted(enumerate(items), key=lambda pair: pair[0] not in picked)]
