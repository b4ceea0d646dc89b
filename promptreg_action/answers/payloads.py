"""Stores each large value of a record once, under its hash."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from promptreg_action.digest import digest

LARGE = 256
REFERENCE = "$payload"
_STORED_WHOLE = ("response", "tools", "fragments")


def pack(value: Any, keep: Callable[[str, Any], None], key: str = "") -> Any:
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


def unpack(value: Any, fetch: Callable[[str], Any]) -> Any:
    """`fetch` raises KeyError for a payload that is gone."""
    if isinstance(value, dict):
        return (
            fetch(value[REFERENCE]) if REFERENCE in value else {k: unpack(v, fetch) for k, v in value.items()}
        )
    return [unpack(item, fetch) for item in value] if isinstance(value, list) else value
