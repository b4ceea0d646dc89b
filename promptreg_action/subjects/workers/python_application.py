"""Calls a function that knows nothing of promptreg, for `app.call`. It runs in the worker."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import AsyncIterable, Callable, Iterator
from typing import Any

_ANSWER_ATTRIBUTES = ("final_output", "output", "output_text", "content", "text")  # in frameworks' results


class CannotConverse(Exception):
    """The function has no way to take a conversation's earlier turns."""


def as_application(function: Callable[..., Any]) -> Callable[[dict[str, Any]], Any]:
    parameters = inspect.signature(function).parameters

    def answer(case: dict[str, Any]) -> Any:
        if case["body"] is not None:
            is_by_name = isinstance(case["body"], dict) and set(parameters).issuperset(case["body"])
            return _plain(function(**case["body"]) if is_by_name else function(case["body"]))
        if case["turn"] and not {"history", "session"}.intersection(parameters):
            raise CannotConverse("the function has no parameter called `history` or `session`")
        if case["history"] and "history" not in parameters and (case["turn"] or 1) == 1:
            raise TypeError("the case has a `history`, and the function has no parameter of that name")
        given = [] if case["query"] is None else [case["query"]]
        # Outside a conversation, a `session` that has a default keeps it.
        has_default = "session" in parameters and parameters["session"].default is not inspect.Parameter.empty
        session = {} if has_default and not case["turn"] else {"session": case["session"]}
        known = {**session, **case["vars"], "history": case["history"]}
        return _plain(function(*given, **{n: known[n] for n in list(parameters)[len(given) :] if n in known}))

    return answer


def _plain(result: Any) -> Any:
    """Convert a result to text or JSON. An asynchronous one gives a coroutine."""
    if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
        return _plain_later(result)
    if isinstance(result, Iterator):
        return "".join(str(_plain(piece) or "") for piece in result)
    if isinstance(result, dict):
        return {key: _plain(item) for key, item in result.items()}
    if isinstance(result, (list, tuple)):
        return [_plain(item) for item in result]
    if type(result).__module__.split(".")[0] in ("agents", "pydantic_ai", "openai", "langchain_core"):
        for name in (name for name in _ANSWER_ATTRIBUTES if hasattr(result, name)):
            return _plain(getattr(result, "output_text", None) or getattr(result, name))
    if hasattr(result, "model_dump"):
        return result.model_dump(mode="json")
    return _plain(vars(result)) if dataclasses.is_dataclass(result) else result


async def _plain_later(result: Any) -> Any:
    if isinstance(result, AsyncIterable):
        return "".join([str(_plain(piece) or "") async for piece in result])
    value = _plain(await result)
    return await value if inspect.isawaitable(value) else value
