"""Stores each large value of a record once, under its hash."""

import json
from collections.abc import Callable
from typing import Any

from promptreg_action.digest import digest

LARGE = 256
REFERENCE = "$payload"
_STORED_WHOLE = ("response", "tools", "fragments")


def pack(value: Any, keep: Callable[[str, Any], None], key: str = "") -> Any:
    if not value or isinstance(value, int | float):
        return value
    is_large = (isinstance(value, str) and len(value) > LARGE) or (
        key in _STORED_WHOLE and len(json.dumps(value)) > LARGE
    )
    if is_large or (isinstance(value, dict) and REFERENCE in value):  # the user's own must not pass for ours
        name = digest(value)[:32]
        keep(name, value)
        return {REFERENCE: name}
    if isinstance(value, dict):
        return {name: pack(item, keep, name) for name, item in value.items()}
    return [pack(item, keep) for item in value] if isinstance(value, list) else value


def unpacker(fetch: Callable[[str], Any]) -> json.JSONDecoder:
    """Reads packed JSON. Whatever `fetch` raises for a payload that is gone passes through."""
    return json.JSONDecoder(object_hook=lambda part: fetch(part[REFERENCE]) if REFERENCE in part else part)
