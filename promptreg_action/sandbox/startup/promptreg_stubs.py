"""Gives a stubbed Python function its result. It imports only the standard library."""

from __future__ import annotations

import dataclasses
import json
import os
import sys
from contextlib import suppress
from typing import Any


def result(of_the_suite: str, name: str, declared_type: str | None) -> Any:
    """The file holds the results of the case that is running, if it has any of its own."""
    value = json.loads(of_the_suite)
    with suppress(FileNotFoundError), open(os.environ["PROMPTREG_STUBS"], encoding="ascii") as file:
        value = json.load(file).get(name, value)
    with suppress(Exception):  # the result then stays plain JSON
        namespace, kind = sys._getframe(1).f_globals, declared_type
        while isinstance(kind, str):
            kind = eval(kind, namespace)
        return _as(kind, value) if kind else value
    return value


def _as(kind: Any, value: Any) -> Any:
    if "pydantic" in sys.modules:
        typed = sys.modules["pydantic"].TypeAdapter(kind).validate_python(value)
        return value if typed == value else typed
    return kind(**value) if isinstance(kind, type) and dataclasses.is_dataclass(kind) else value
