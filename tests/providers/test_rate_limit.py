import asyncio
import itertools
import threading
import time

from rigs import toy_model
from rigs.http import Reply

from promptreg_action.providers.rate_limit import RateLimit


def test_calls_at_once_halve_for_each_round_of_throttles_and_recover():
    limit = RateLimit(32, None)

    async def two_calls():
        async with limit.turn() as first, limit.turn() as second:
            limit.throttled(first, 0)
            limit.throttled(second, 0)

    asyncio.run(two_calls())
    assert limit.at_once == 16
    for _ in range(1000):
        limit.got_through()
    assert limit.at_once == 32


def test_a_server_that_takes_two_at_once_is_backed_off_from_and_then_used_fully(project, server):
    project.write_cases(toy_model.cases(times=20))
    project.configure(model={"concurrency": 8})
    lock, running, crowds, throttles = threading.Lock(), set(), [], []

    def intercept(call):
        with lock:
            if len(running) >= 2 and len(crowds) < 100:
                throttles.append(call)
                return Reply(429, "slow down")
            running.add(id(call))
            crowds.append(len(running))
        time.sleep(0.05 if len(crowds) > 240 else 0.01)
        running.discard(id(call))
        return None

    server.intercept = intercept
    assert project.check().suite["overall"]["unanswered"] == 0
    assert 0 < len(throttles) < 70
    assert max(crowds[240:]) > 4


def test_requests_per_minute_holds_across_both_sides(project, server):
    project.configure(model={"requests_per_minute": 1200})
    project.write("prompt.md", toy_model.HARMLESS)
    began, arrivals, numbers = time.monotonic(), [], itertools.count()
    server.intercept = lambda call: arrivals.append((next(numbers), time.monotonic() - began))
    assert (project.check().verdict, len(arrivals)) == ("pass", 28)
    assert all(seconds >= number * 0.05 for number, seconds in arrivals)
