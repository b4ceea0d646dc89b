"""The errors that every syntax can have."""

import re
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.limits import MOST_NESTING


def duplicate_key(key: str, place: Place) -> UserError:
    return UserError(f"the key '{key}' appears twice", "Keep one: the second would hide the first.", place)


def paste_remedy(line: str) -> str | None:
    """Give a remedy for what copying from a chat or a web page leaves on a line, if the line has that."""
    if line.lstrip().startswith("```"):
        return "Remove the ``` lines: they are Markdown, and no part of the data."
    if re.search(r"(^\s*|[:-])\xa0", line):
        return "The line has a no-break space, which only looks like a space. Retype it."
    return None


def too_deep(place: Place) -> UserError:
    return UserError(f"the data is nested more than {MOST_NESTING} deep", "Flatten it.", place)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        inner = (
            item.values() if isinstance(item, dict) else item
            for item in level
            if isinstance(item, dict | list)
        )
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
    return bool(level)
