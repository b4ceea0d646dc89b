"""Reads a streamed reply, which is a series of server-sent events."""

import json
import re
from typing import Any


def is_stream(text: str) -> bool:
    """By its text, since some servers stream under the wrong content type."""
    return re.match(r"\ufeff?\s*(data|event|id|retry|):", text) is not None


def events_in(text: str) -> list[dict[str, Any]]:
    """Raises ValueError if one is not a JSON object."""
    events = []
    for block in re.sub("\r\n?", "\n", text.removeprefix("\ufeff")).split("\n\n"):
        data = "\n".join(line[5:] for line in block.split("\n") if line.startswith("data:")).strip()
        if data and data != "[DONE]":
            if not isinstance(event := json.loads(data), dict):
                raise ValueError("an event is not an object")
            events.append(event)
    return events
