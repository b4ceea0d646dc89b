"""Reads a streamed reply, which is a series of server-sent events."""

import json
import re
from typing import Any


def is_stream(text: str) -> bool:
    """By its text, since some servers stream under the wrong content type."""
    return re.match(r"\ufeff?\s*(data|event|id|retry|):", text) is not None


def data_in(text: str) -> list[str]:
    """Each event's."""
    blocks = re.sub("\r\n?", "\n", text.removeprefix("\ufeff")).split("\n\n")
    lines = ([line[5:] for line in block.split("\n") if line.startswith("data:")] for block in blocks)
    events = ("\n".join(line.removeprefix(" ") for line in each) for each in lines)
    return [data for data in events if data and data.strip() != "[DONE]"]


def events_in(text: str) -> list[dict[str, Any]]:
    """Raises ValueError if one is not a JSON object."""
    events = [json.loads(data) for data in data_in(text) if data.strip()]
    if not all(isinstance(event, dict) for event in events):
        raise ValueError("an event is not an object")
    return events
