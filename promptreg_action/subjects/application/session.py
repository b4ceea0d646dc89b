"""Serves the model calls that an application makes for one case, and notes how each ended."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from promptreg_action.engine.model_calls import CaseCalls, ModelCall
from promptreg_action.protocols.aws import EVENT_STREAM, events_as_bytes
from promptreg_action.protocols.headers import patience
from promptreg_action.providers.client import HttpReply
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.subjects.application.incoming import Incoming
from promptreg_action.subjects.application.masking import Mask
from promptreg_action.subjects.application.upstream import Upstream

NEGLIGIBLE_DELAY = 0.1  # seconds
_TOO_LATE = NoAnswer("the application stopped waiting while promptreg was retrying, queueing or buffering it")
_HELD_BACK = NoAnswer("the request holds an earlier case")


@dataclass(eq=False)
class Exchange:
    """An exchange is one model call of an application, and how it ended."""

    upstream: Upstream
    call: Incoming
    began: float = field(default_factory=time.monotonic)
    ended: float = float("inf")  # when the application got the reply, or stopped waiting for it
    result: Answer | NoAnswer = _TOO_LATE
    was_cached: bool = False
    was_found_by_released_key: bool = False
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)

    def abandon(self) -> None:
        if self.ended == float("inf"):
            self.ended = time.monotonic()
            self.abandoned.set()

    def was_lost_to_us(self, reply: Answer) -> bool:
        """Say whether the application gave up on a reply that it would have had in time without the proxy."""
        if not self.abandoned.is_set():
            return False
        own_time, now = reply.seconds or 0, time.monotonic()
        if self.call.is_streamed:  # its first bytes would have come sooner
            return now - self.began > NEGLIGIBLE_DELAY
        return own_time < self.ended - self.began and now - self.began - own_time > NEGLIGIBLE_DELAY


class Session:
    """A session serves the calls that one instance makes for one case."""

    def __init__(
        self, calls: CaseCalls, mask: Mask, holds_back: Callable[[Exchange, list[Exchange]], bool]
    ) -> None:
        """`holds_back` sees each request, and those before it, before it is sent."""
        self.mask, self.has_ended = mask, False
        self.exchanges: list[Exchange] = []
        self._calls, self._holds_back = calls, holds_back
        self._occurrences: Counter[tuple[bool, str]] = Counter()
        self._given_up: set[object] = set()  # if the application repeats such a request, it is tried once
        self._tasks: dict[asyncio.Task[HttpReply | None], Exchange] = {}

    async def handle(self, upstream: Upstream, call: Incoming) -> HttpReply | None:
        """Serve a call. Returns None if the request only looks for a server, and there is none."""
        if self._holds_back(exchange := Exchange(upstream, call), self.exchanges):
            return _error_reply(_HELD_BACK)
        self.exchanges.append(exchange)
        # A task of its own: if the application hangs up, the reply has still been paid for.
        self._tasks[task := asyncio.ensure_future(self._serve(exchange))] = exchange
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            exchange.abandon()
            raise

    async def _serve(self, exchange: Exchange) -> HttpReply | None:
        call, replies = exchange.call, list[HttpReply]()
        result = await self._result(exchange, replies)
        if isinstance(result, Answer) and not replies:
            stored = _response_in(result)
            if stored.get("abandoned") or (result.seconds or 0) > patience(call.headers):
                await _wait(exchange, result.seconds or 0)
            replies.append(_reply(stored["status"], stored["type"], self.mask.undone(stored["text"])))
        if isinstance(result, Answer) and exchange.was_lost_to_us(result):
            result = _TOO_LATE
        exchange.result, exchange.ended = result, min(exchange.ended, time.monotonic())
        if isinstance(result, NoAnswer) and not (replies and replies[-1].status >= 400):
            return None if call.is_a_probe else _error_reply(result)
        return replies[-1]

    async def _result(self, exchange: Exchange, replies: list[HttpReply]) -> Answer | NoAnswer:
        call, upstream, request, released = exchange.call, exchange.upstream, None, None
        if call.is_stateless or call.describes_the_server:
            names = (False, call.fingerprint), (True, call.released_fingerprint)
            self._occurrences.update(names)
            request, released = (call.as_request(name[1], self._occurrences[name]) for name in names)
        send = partial(self._send, exchange, replies)
        is_paid = call.method == "POST" and not call.describes_the_server
        asked = ModelCall(upstream, request, send, is_paid, is_for_this_run=call.describes_the_server)
        result, exchange.was_cached = await self._calls.result(asked)
        if isinstance(result, Answer):
            return exchange.result if replies and not result.steps else result
        if released and released != request and self._calls.gateway.models.scheduler.offline:
            found = self._calls.cached(upstream, released)
            if found and not _response_in(found).get("keyed_by_headers"):
                exchange.was_cached = exchange.was_found_by_released_key = True
                return found
        return result

    async def _send(self, exchange: Exchange, replies: list[HttpReply]) -> Answer | NoAnswer:
        """Send the call, and give the reply as it is to be cached. One without its step is not cached."""
        name = exchange.upstream, exchange.call.fingerprint
        result = await exchange.upstream.send(exchange.call, replies, only_once=name in self._given_up)
        if isinstance(result, NoAnswer):
            self._given_up.add(name)
            return result
        if exchange.was_lost_to_us(result):
            return _TOO_LATE
        may_split_the_path = exchange.call.is_streamed and self.mask.has_the_path(result)  # over two events
        result = replace(self.mask.in_reply(result) if result.steps else result, created=time.time())
        exchange.result = result
        if not result.steps or may_split_the_path:
            return replace(result, steps=())
        marks = {"keyed_by_headers": True, "vendor": exchange.upstream.protocol.name}
        marks |= {"abandoned": True} if exchange.abandoned.is_set() else {}
        return replace(result, steps=[replace(result.steps[0], response=result.steps[0].response | marks)])

    async def end(self, seconds: float) -> None:
        """Refuse further calls, and wait for those that the application made and did not wait for."""
        self.has_ended = True
        for exchange in self.exchanges:
            exchange.abandon()
        if pending := [task for task in self._tasks if not task.done()]:
            for late in (await asyncio.wait(pending, timeout=seconds))[1]:
                late.cancel()
        for task in (each for each in self._tasks if each.done() and not each.cancelled()):
            task.result()


async def _wait(exchange: Exchange, seconds: float) -> None:
    """Let a cached reply take as long as it took, so that the application gives up on it again."""
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(exchange.abandoned.wait(), exchange.began + seconds - time.monotonic())


def _response_in(reply: Answer) -> dict[str, Any]:
    response: dict[str, Any] = (reply.raw or reply).steps[0].response
    return response


def _error_reply(failure: NoAnswer) -> HttpReply:
    message = f"promptreg: {failure.reason}"
    error = {"type": "error", "error": {"type": "api_error", "message": message}, "message": message}
    return _reply(502 if failure.outage else 400, "application/json", json.dumps(error))


def _reply(status: int, content_type: str, text: str) -> HttpReply:
    content = events_as_bytes(text) if content_type.startswith(EVENT_STREAM) else text.encode()
    return HttpReply(status, text, {"content-type": content_type}, content)


def vendors_in(replies: Iterable[Answer]) -> set[str]:
    """Name the protocols of the stored replies among these answers."""
    responses = (step.response for reply in replies for step in reply.steps[:1] if not step.proxy)
    return {str(each.get("vendor")) for each in responses if isinstance(each, dict) and "status" in each}
