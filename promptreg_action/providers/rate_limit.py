"""How fast a server is asked: within the user's rate, and with fewer calls at once while it throttles."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_STOP_NOTICED_WITHIN = 0.2


class RateLimit:
    """Halves the calls at once on a throttle, and adds one back for each full round that gets through."""

    def __init__(self, most_at_once: int, per_minute: float | None) -> None:
        self.answered = 0
        self.at_once: float = most_at_once
        self._most = most_at_once
        self._gap = 60 / per_minute if per_minute else 0
        self._running = 0
        self._next_at = self._halved_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, stopped: threading.Event) -> Iterator[float]:
        """Waits until a call may start, or the run is stopped. Gives the time at which it did."""
        with self._changed:
            while not stopped.is_set():
                early = self._next_at - time.monotonic()
                if early <= 0 and self._running < int(self.at_once):
                    break
                self._changed.wait(min(early, _STOP_NOTICED_WITHIN) if early > 0 else _STOP_NOTICED_WITHIN)
            self._running += 1
            began = time.monotonic()
            if not stopped.is_set():
                self._next_at = began + self._gap
        try:
            yield began
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify(2)  # one for this place, and one for a place that was added

    def got_through(self) -> None:
        with self._changed:
            self.answered += 1
            self.at_once = min(self._most, self.at_once + 1 / self.at_once)

    def throttled(self, began: float, pause: float) -> None:
        with self._changed:
            now = time.monotonic()
            self._next_at = max(self._next_at, now + pause)
            if began > self._halved_at:  # calls that were already on their way tell nothing new
                self.at_once, self._halved_at = max(1, self.at_once / 2), now


@cache
def rate_limit_for(model_address: object, most_at_once: int, per_minute: float | None) -> RateLimit:
    """One for all sides and suites that ask the same model, as the server counts them together."""
    return RateLimit(most_at_once, per_minute)
