"""Fixes the date for calls that are made from certain files. It imports only the standard library.

The methods are replaced inside the existing types. A subclass of `datetime` breaks pandas and pickling.
"""

from __future__ import annotations

import ctypes
import datetime
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def start(at: str, files: list[str]) -> None:
    """The moment's own time zone stands in for the machine's, so that every machine sends the same text."""
    moment, paths = datetime.datetime.fromisoformat(at), {os.path.realpath(file) for file in files}
    known: dict[str, bool] = {}

    def is_fixed() -> bool:
        if (caller := sys._getframe(1).f_back) is None:
            return False
        if (name := caller.f_code.co_filename) not in known:
            known[name] = os.path.realpath(name) in paths
        return known[name]

    def made(kind: Any, value: datetime.datetime) -> Any:
        if not issubclass(kind, datetime.datetime):
            return kind(*value.timetuple()[:3])
        return kind(*value.timetuple()[:6], value.microsecond, value.tzinfo)

    def now(tz: datetime.tzinfo | None = None) -> datetime.datetime:
        return moment.astimezone(tz) if tz else moment.replace(tzinfo=None)

    def fix_method(owner: type, name: str, value: Callable[..., datetime.datetime]) -> None:
        members = gc.get_referents(owner.__dict__)[0]
        real = members[name]

        def method(kind: Any, *given: Any, **named: Any) -> Any:
            return (
                made(kind, value(*given, **named))
                if is_fixed()
                else real.__get__(None, kind)(*given, **named)
            )

        method.__name__ = name
        members[name] = classmethod(method)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))

    class Function:
        """A plain function would be bound if a class kept it, as logging.Formatter keeps `localtime`."""

        def __init__(self, name: str, required: int, value: Callable[..., Any]) -> None:
            self.__name__, self.real, self.required, self.value = name, getattr(time, name), required, value

        def __call__(self, *given: Any) -> Any:
            return self.value(*given) if len(given) == self.required and is_fixed() else self.real(*given)

    fix_method(datetime.datetime, "now", now)
    fix_method(datetime.datetime, "utcnow", lambda: now(datetime.timezone.utc).replace(tzinfo=None))
    fix_method(datetime.date, "today", now)
    for function in (
        Function("strftime", 1, moment.strftime),
        Function("ctime", 0, moment.ctime),
        Function("localtime", 0, moment.timetuple),
        Function("gmtime", 0, moment.utctimetuple),
    ):
        setattr(time, function.__name__, function)
