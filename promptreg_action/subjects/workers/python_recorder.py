"""The recorder that a `python` provider gets as its `trace` argument. It runs in the worker."""

from __future__ import annotations

import datetime
import inspect
import json
from collections.abc import Callable
from typing import Any


class Unrecorded(BaseException):
    """A call has no recorded result.

    This is no Exception, so the code's own error handling cannot hide it.
    """


class Recorder:
    """A recorder notes each step of the user's code, or replays it."""

    def __init__(self, frozen: list[dict[str, Any]], unrecorded: str) -> None:
        self.steps: list[dict[str, Any]] = []
        self._frozen = list(frozen)
        self._unrecorded = unrecorded

    def retrieve(self, name: str, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        return self._call("retrieval", name, function, args, named)

    def tool(self, name: str, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        return self._call("tool", name, function, args, named)

    def model(self, name: str, function: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        return self._call("model", name, function, args, named)

    def now(self) -> datetime.datetime:
        def read() -> str:
            return datetime.datetime.now(datetime.timezone.utc).isoformat()

        return datetime.datetime.fromisoformat(self._call("clock", "now", read, (), {}))

    def _call(
        self, kind: str, name: str, function: Callable[..., Any], args: tuple[Any, ...], named: dict[str, Any]
    ) -> Any:
        arguments = _as_json({**{str(place): value for place, value in enumerate(args)}, **named}, name)
        step: dict[str, Any] = {"kind": kind, "tool": name, "args": arguments}
        same = [each for each in self._frozen if all(each[key] == step[key] for key in step)]
        self.steps.append(step)
        if same:
            if len(same) > 1:  # calls that repeat get their responses in order, and then the last one again
                self._frozen.remove(same[0])
            step["frozen"] = True
        elif self._unrecorded == "error" and kind != "model":
            raise Unrecorded(f"the call of {name} with {json.dumps(arguments)[:200]} has no recording")

        def finish(response: Any) -> Any:
            # The same value live as in a replay, and a copy, so that the record cannot be changed.
            step["response"] = _as_json(response, name)
            return _as_json(response, name)

        def fail(error: Exception) -> None:
            step["error"] = f"{type(error).__name__}: {error}"

        async def finish_later() -> Any:
            try:
                return finish(same[0]["response"] if same else await function(*args, **named))
            except Exception as error:
                fail(error)
                raise

        if inspect.iscoroutinefunction(inspect.unwrap(function)):
            return finish_later()
        try:
            return finish(same[0]["response"] if same else function(*args, **named))
        except Exception as error:
            fail(error)
            raise


def _as_json(value: Any, name: str) -> Any:
    try:
        return json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must take and return JSON values, to be recorded: {error}") from None
