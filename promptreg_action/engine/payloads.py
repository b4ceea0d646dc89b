"""Stores each large value of a record once, under its hash."""

import json
from collections.abc import Callable
from typing import Any

from promptreg_action.digest import digest

LARGE = 256
REFERENCE = "$payload"
_STORED_WHOLE = ("response", "tools", "fragments")


def pack(value: Any, keep: Callable[[str, Any], None], key: str = "") -> Any:
    if isinstance(value, str):
        is_large = len(value) > LARGE
    elif not (value and isinstance(value, dict | list)):
        return value
    else:  # the user's own key of that name must not pass for ours
        is_ambiguous = isinstance(value, dict) and REFERENCE in value
        is_large = is_ambiguous or (key in _STORED_WHOLE and len(json.dumps(value)) > LARGE)
    if is_large:
        keep(name := digest(value)[:32], value)
        return {REFERENCE: name}
    if isinstance(value, dict):
        return {name: item and pack(item, keep, name) for name, item in value.items()}
    return [pack(item, keep) for item in value] if isinstance(value, list) else value


def unpacker(fetch: Callable[[str], Any]) -> json.JSONDecoder:
    """Make a reader of packed JSON. Whatever `fetch` raises for a payload that is gone passes through."""
    return json.JSONDecoder(object_hook=lambda part: fetch(part[REFERENCE]) if REFERENCE in part else part)
