"""Selects values from a JSON answer by a path."""

import re
from functools import lru_cache
from typing import Annotated, Any

from pydantic import PlainValidator

from promptreg_action.checks.base import InvalidCheck
from promptreg_action.checks.json_values import NOT_JSON
from promptreg_action.checks.replies import Unchecked
from promptreg_action.checks.text_rules import SAME_CASE, TextRules
from promptreg_action.values import as_text

_STEP = r"\.([^.\[\]]+)|\[(-?\d+)\]|\[\"([^\"]*)\"\]|\['([^']*)'\]"


def _rooted(path: str) -> str:
    rest = path.removeprefix("$")
    return rest if rest[:1] in ("", ".", "[") else f".{rest}"


def plain_steps(path: str) -> list[str | int] | None:
    """Split a path of keys and indexes alone.

    Unlike in RFC 9535, any key may follow a dot: `$.first name`.
    """
    if not re.fullmatch(f"(?:{_STEP})*", rest := _rooted(path)) or ".*" in rest:
        return None
    return [
        int(index) if index else key or double or single
        for key, index, double, single in re.findall(_STEP, rest)
    ]


@lru_cache(maxsize=256)
def _compiled(path: str) -> Any:
    import jsonpath

    return jsonpath.compile(f"${_rooted(path)}")


def checked_path(value: Any) -> str:
    if not (path := as_text(value)):
        raise InvalidCheck("whose path is empty or not text", "Write it as $.items[0].name.")
    try:
        if plain_steps(path) is None:
            _compiled(path)
    except Exception as error:  # the library raises several kinds for a malformed path
        problem = f"that cannot be followed: '{path}' ({str(error).splitlines()[0]})"
        raise InvalidCheck(problem, "Write a JSONPath, such as $.items[*].name.") from error
    return path


Path = Annotated[str, PlainValidator(checked_path)]


def select(path: str, value: Any, rules: TextRules = SAME_CASE) -> list[Any]:
    if (steps := plain_steps(path)) is None:
        try:
            # The library would parse a string as JSON again.
            return list(_compiled(path).findall(value)) if isinstance(value, dict | list) else []
        except Exception as error:
            raise Unchecked(f"the path {path} cannot be applied: {error}") from error
    for step in steps:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and -len(value) <= step < len(value) else NOT_JSON
        else:
            items = value.items() if isinstance(value, dict) else ()
            value = {rules.key(key): item for key, item in items}.get(rules.key(step), NOT_JSON)
    return [] if value is NOT_JSON else [value]
