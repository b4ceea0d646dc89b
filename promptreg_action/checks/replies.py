"""An answer as the checks see it, and the user's own functions that they may call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from promptreg_action.checks.calls import Call, CallsMatch
from promptreg_action.checks.json_values import NOT_JSON, parse
from promptreg_action.records import Answer

JAVASCRIPT_EXPRESSIONS = "javascript"  # the name of the one function that evaluates them all
# Takes a function's name and its argument. Raises FunctionRaised or Unchecked.
CallFunction = Callable[[str, dict[str, Any]], Any]


class Unchecked(Exception):
    """A check could not be carried out, so the outcome is an error and not a failure."""


class FunctionRaised(Unchecked):
    """The user's function raised an exception."""


class CheckSettings(NamedTuple):
    """These are the suite's settings that bear on its checks."""

    intent_field: str = "intent"
    calls_match: CallsMatch = CallsMatch()
    clarify_tool: str | None = None
    execute: str | None = None  # path/to/file.py:function


class Reply(NamedTuple):
    """A reply is an answer as the checks see it: its text, its JSON value and its calls."""

    answer: Answer
    text: str  # trimmed, and without its fence and its reasoning
    value: Any  # the text as JSON, or NOT_JSON
    calls: list[Call]  # that the answer asks for, natively or as a JSON plan
    settings: CheckSettings
    inputs: Mapping[str, Any]  # the case's `query`, `vars` and `history`
    tools: Sequence[Mapping[str, Any]]  # that the model was offered
    functions: CallFunction
    variables: Mapping[str, Any] = {}  # all of the case's, with the query under its own name too
    transformed: Any = None  # what a `transform` made of the answer

    def as_it_came(self) -> Reply:
        return self._replace(text=self.answer.text, value=parse(self.answer.text))

    def call(self, function: str, **fields: Any) -> Any:
        return self.functions(function, {**fields, **self.inputs})

    @property
    def json(self) -> Any:
        return None if self.value is NOT_JSON else self.value

    def steps(self, *kinds: str) -> list[Call]:
        """List what the application did on the way to its answer, if it recorded that."""
        return [Call(step.tool, step.args) for step in self.answer.steps if step.kind in kinds]
