"""Keeps calls within the user's rate limit, and makes fewer at once while the server throttles."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

_SECONDS_BETWEEN_LOOKS = 0.01


class RateLimit:
    """This halves the calls at once on a throttle, and adds one back for each round that gets through."""

    def __init__(self, most_at_once: int, per_minute: float | None) -> None:
        self.answered = 0
        self.at_once: float = most_at_once
        self._most = most_at_once
        self._gap = 60 / per_minute if per_minute else 0
        self._running = 0
        self._next_at = self._halved_at = 0.0

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[float]:
        """Wait until a call may start, and give the time at which it did."""
        while (early := self._next_at - time.monotonic()) > 0 or self._running >= int(self.at_once):
            await asyncio.sleep(early if early > 0 else _SECONDS_BETWEEN_LOOKS)
        self._running += 1
        began = time.monotonic()
        self._next_at = began + self._gap
        try:
            yield began
        finally:
            self._running -= 1

    def got_through(self) -> None:
        self.answered += 1
        self.at_once = min(self._most, self.at_once + 1 / self.at_once)

    def throttled(self, began: float, pause: float) -> None:
        now = time.monotonic()
        self._next_at = max(self._next_at, now + pause)
        if began > self._halved_at:  # calls that were already on their way tell nothing new
            self.at_once, self._halved_at = max(1, self.at_once / 2), now


@cache
def rate_limit_for(model_address: object, most_at_once: int, per_minute: float | None) -> RateLimit:
    """Share one limit among all sides and suites that use a model, as the server counts them together."""
    return RateLimit(most_at_once, per_minute)
