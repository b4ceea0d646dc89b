"""Small operations on text: showing it safely, clipping it and comparing it."""

import json
import re
from collections.abc import Sequence
from typing import Any

# Controls, line separators, direction overrides, and what XML or UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """Make one line, with each control character spelt out, as well as the ##[ that a CI runner obeys."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text).replace("##[", "#\\x23[")


def readable_json(value: object, indent: str | None = None) -> str:
    """Letters stay letters, and controls are escaped. YAML can read it too."""
    lines = json.dumps(value, ensure_ascii=False, indent=indent).split("\n")
    return "\n".join(
        _UNSAFE.sub(lambda m: m[0] if m[0] == "\t" else f"\\u{ord(m[0]):04x}", line) for line in lines
    )


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def edit_distances(first: Sequence[Any], second: Sequence[Any], *, start_anywhere: bool = False) -> list[int]:
    """Give the edit distance from `first` to each prefix of `second`."""
    distances = [0] * (len(second) + 1) if start_anywhere else list(range(len(second) + 1))
    for done, item in enumerate(first, 1):
        diagonal, distances[0] = distances[0], done
        for index, other in enumerate(second, 1):
            step = min(diagonal + (item != other), distances[index] + 1, distances[index - 1] + 1)
            diagonal, distances[index] = distances[index], step
    return distances
