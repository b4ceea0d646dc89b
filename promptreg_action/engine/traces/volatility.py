"""Finds what provider code puts into a model's prompt that will differ on every run."""

import json
import re
from collections.abc import Iterator
from datetime import date, datetime, timezone

from promptreg_action.engine.traces.requests import request_changes
from promptreg_action.records import Answer

_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(?::\d\d)?|(?<![\d.])(1\d{9})(?:\d{3})?(?!\d)")
_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
SAME_MOMENT_SECONDS = 3600


def times_in(text: str, now: float) -> Iterator[str]:
    """Find the times that are near to `now`, in ISO 8601 or as a Unix time."""
    today = date.fromtimestamp(now)
    days = {date.fromordinal(today.toordinal() + shift).isoformat() for shift in (-1, 0, 1)}
    for match in _TIME.finditer(text):
        if match[1] in days or (match[2] and abs(int(match[2]) - now) < SAME_MOMENT_SECONDS):
            yield match[0]


def volatile_text(answer: Answer, fixed_time: str | None = None) -> str | None:
    """Find a time or a random id in a prompt, unless it came from the request or a replayable step."""
    known = json.dumps(answer.trace()["prompt"]["assembled"]) if answer.steps else ""
    clock_was_read = False
    if fixed_time:
        fixed = datetime.fromisoformat(fixed_time)
        known += f"{fixed.timestamp() * 1000:.0f}"
        known += "".join(f"{each} {each.isoformat()}" for each in (fixed, fixed.astimezone(timezone.utc)))
    for step in answer.steps:
        if step.kind == "model":
            asked = json.dumps(step.args)
            times = times_in(asked, step.created)
            suspects = [*(() if clock_was_read else times), *_UUID.findall(asked)]
            if fresh := next((text for text in suspects if text not in known), None):
                return str(fresh)
        clock_was_read |= step.kind == "clock"
        # An application's tools run for real, so their responses are not replayed.
        known += "" if step.proxy and step.kind == "tool" else json.dumps(step.response)
    return None


def unsteady_text(earlier: Answer, now: object) -> str | None:
    """Find what an application sent differently in two runs of the same files."""
    for old, new in zip(earlier.steps, now.steps if isinstance(now, Answer) else (), strict=False):
        if changes := request_changes([old], [new]):
            return None if any(new.args == step.args for step in earlier.steps) else changes[0].after
        if old.kind == "model" and old.response != new.response:
            break  # what follows may differ for that reason
    return None
