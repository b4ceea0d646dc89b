"""Picks the answer out of what an application returned."""

import re
from typing import Any

from promptreg_action.checks.json_values import NOT_JSON, parse, show
from promptreg_action.checks.selection import select
from promptreg_action.providers.streams import data_in, is_stream


def answer_in(output: str, path: str | None) -> str | None:
    """None if the path selects nothing. In a stream, or in JSON Lines, what it selects is joined."""
    has_events = is_stream(output) and re.search("(?m)^data:", output)
    events = data_in(output) if has_events else None
    if path is None:
        return output.strip() if events is None else "".join(events)
    if events is None and (value := parse(output)) is not NOT_JSON:
        found = select(path, value)
        return None if not found else show(found[0] if len(found) == 1 else found)
    values: list[Any] = [each for each in map(parse, events or output.splitlines()) if each is not NOT_JSON]
    # A filter such as $[?@.type == 'text'] picks among the events. Any other path applies to each.
    found = (
        select(path, values) if path.startswith("$[") else [v for each in values for v in select(path, each)]
    )
    return "".join(show(each) for each in found if each is not None) if found else None
