"""An answer as the checks see it, and the user's own functions that they may call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from promptreg_action.scoring.cases import Call, Case
from promptreg_action.scoring.values import NOT_JSON

# Takes a function's name and its argument. Raises FunctionRaised or Unchecked.
CallFunction = Callable[[str, dict[str, Any]], Any]


class Unchecked(Exception):
    """A check could not be carried out, so the outcome is an error and not a failure."""


class FunctionRaised(Unchecked):
    pass


class Reply(NamedTuple):
    case: Case
    text: str
    value: Any  # the text as JSON, or NOT_JSON
    calls: list[Call]
    call_function: CallFunction
    raw: str  # the text as it came
    path: list[str]  # the tools and retrievals that ran, or else the calls that the answer asks for

    def ask(self, function: str, **fields: Any) -> Any:
        case = self.case
        return self.call_function(
            function, {**fields, "query": case.query, "vars": case.vars, "history": case.history}
        )

    @property
    def json(self) -> Any:
        return None if self.value is NOT_JSON else self.value
