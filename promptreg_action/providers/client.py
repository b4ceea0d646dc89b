"""Deadlines, retries and rate limits for a hosted model's calls."""

import asyncio
import json
import os
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from promptreg_action.api_keys import scrub
from promptreg_action.protocols.base import Format
from promptreg_action.protocols.http_errors import HttpError, classify
from promptreg_action.providers.endpoints import Endpoint
from promptreg_action.providers.rate_limit import rate_limit_for
from promptreg_action.records import Answer, NoAnswer, OutOfCredit, Refusal

LONGEST_WAIT = 120
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 8
TIMEOUTS_PER_REQUEST = 2
TRIES_TO_REACH = 2  # a server that has not answered yet


class HttpReply(NamedTuple):
    """This is a server's response, as it arrived."""

    status: int
    text: str
    headers: Mapping[str, str] = {}
    content: bytes = b""


Exchange = Callable[[], Awaitable[HttpReply | HttpError]]
Read = Callable[[Any], Answer | NoAnswer]


class Client(ABC):
    """A client sends one model's requests, and retries them within its limits."""

    def __init__(self, provider: Endpoint) -> None:
        self.provider, self.settings = provider, provider.settings
        self.host = urlsplit(provider.endpoint).netloc.rpartition("@")[2] or provider.endpoint
        self._limit = rate_limit_for(
            provider.model_address(), provider.concurrency, self.settings.requests_per_minute
        )
        self._has_answered = False

    @abstractmethod
    async def exchange(self, body: dict[str, Any]) -> HttpReply | HttpError:
        """Try the request once. Raises asyncio.TimeoutError once that has taken `timeout` in all."""

    @abstractmethod
    async def close(self) -> None: ...

    async def retried(
        self, exchange: Exchange, wire: Format, read: Read, *, only_once: bool = False
    ) -> Answer | NoAnswer:
        limit, errors = self._limit, list[HttpError]()
        answered = limit.answered
        while True:
            async with limit.turn() as began:
                result = await self._send(exchange, wire, read)
                if not isinstance(result, HttpError):
                    limit.got_through()
                    self._has_answered = True
                    return result
                wait = result.retry_after
                if wait is None:
                    wait = min(FIRST_BACKOFF * 2 ** len(errors), LONGEST_BACKOFF) * random.uniform(0.75, 1)
                if result.is_throttle and wait <= LONGEST_WAIT:
                    limit.throttled(began, result.retry_after or 0)
            # While others get through, a throttle only means that it is not this call's turn yet.
            if not (result.is_throttle and limit.answered > answered):
                errors.append(result)
            answered = limit.answered
            if only_once and errors and result.action == "retry":
                result = replace(result, action="give_up")
            if ending := self._ending(result, errors, wait):
                return ending
            await asyncio.sleep(wait)

    def _ending(self, error: HttpError, errors: list[HttpError], wait: float) -> Answer | NoAnswer | None:
        """Decide how a failed call ends. Returns None if it is worth another try."""
        if error.action in ("refused", "too_long"):
            return Answer(error.message, error.action)
        if error.status == 401 and not any(self.provider.secrets()) and self.provider.key_names:
            raise self.provider.access.missing_key()
        if error.action in ("stop_run", "bad_request"):
            kind, place = (
                OutOfCredit if error.status == 402 else Refusal,
                self.provider.origin.model_place("name"),
            )
            refusal = kind(f"{self.host} refused the call: {error.message}", error.remedy, place)
            if error.action == "stop_run" or (
                not self._has_answered and error.is_about(self.settings.params)
            ):
                raise refusal
            return NoAnswer(error.message, rejection=refusal)
        if wait > LONGEST_WAIT:
            return NoAnswer(f"{error.message} (the server asks to wait {wait:.0f} s)", outage=True)
        is_spent = (
            error.action == "give_up"
            or len(errors) > self.settings.retries
            or sum(each.timed_out for each in errors) == TIMEOUTS_PER_REQUEST
            or (not self._limit.answered and sum(each.unreachable for each in errors) == TRIES_TO_REACH)
        )
        return NoAnswer(error.message, outage=True) if is_spent else None

    async def _send(self, exchange: Exchange, wire: Format, read: Read) -> Answer | NoAnswer | HttpError:
        began = time.monotonic()
        try:
            reply = await exchange()
        except asyncio.TimeoutError:
            return HttpError(
                "retry", f"{self.host} gave no answer in {self.settings.timeout:g} s", timed_out=True
            )
        if isinstance(reply, HttpError):
            return replace(reply, message=self._scrubbed(reply.message))
        status, text, headers, _ = reply
        if status >= 300:
            return classify(status, self._scrubbed(text), headers)
        response = None
        try:
            result = read(response := wire.response_in(text))
            return replace(result, seconds=time.monotonic() - began) if isinstance(result, Answer) else result
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            if '"error"' in (text := self._scrubbed(text if response is None else json.dumps(response))):
                return classify(200, text, {})
            return HttpError("retry", f"{self.host} sent a response that holds no answer: {text[:100]}")

    def _scrubbed(self, text: str) -> str:
        return scrub(text, self.provider.secrets())


def in_the_background(work: Coroutine[Any, Any, Any]) -> Future[Any]:
    return asyncio.run_coroutine_threadsafe(work, _event_loop(os.getpid()))


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """Start a loop on a thread of its own.

    A notebook that calls the Python interface has one running already.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
