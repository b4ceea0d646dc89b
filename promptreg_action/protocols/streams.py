"""Reads a streamed reply: server-sent events, or JSON Lines."""

import json
import re
from typing import Any

_VISIBLE = re.compile(r"\S")


def is_stream(text: str) -> bool:
    """Recognise server-sent events by their text, since some servers send the wrong content type."""
    return re.match(r"\ufeff?\s*(data|event|id|retry|):", text) is not None


def data_in(text: str) -> list[str]:
    """List the data of each event."""
    blocks = re.sub("\r\n?", "\n", text.removeprefix("\ufeff")).split("\n\n")
    lines = ([line[5:] for line in block.split("\n") if line.startswith("data:")] for block in blocks)
    events = ("\n".join(line.removeprefix(" ") for line in each) for each in lines)
    return [data for data in events if data and data.strip() != "[DONE]"]


def events_in(text: str) -> list[dict[str, Any]]:
    """Parse a stream's events. Raises ValueError if one is not a JSON object."""
    return objects_only([json.loads(data) for data in data_in(text) if data.strip()])


def json_lines(text: str) -> list[dict[str, Any]]:
    """Read JSON objects that follow each other. Raises ValueError if there is anything else."""
    decoder, events, position = json.JSONDecoder(), [], 0
    while start := _VISIBLE.search(text, position):
        event, position = decoder.raw_decode(text, start.start())
        events.append(event)
    return objects_only(events)


def objects_only(events: list[Any]) -> list[dict[str, Any]]:
    if not all(isinstance(event, dict) for event in events):
        raise ValueError("an event is not an object")
    return events
