"""`path`: values inside a JSON answer."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any

from pydantic import PlainValidator, model_validator

from promptreg_action.checks.base import Check, Condition, InvalidCheck, Observation, is_number
from promptreg_action.checks.json_values import any_of, parse, same_json, show
from promptreg_action.checks.number import is_within
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.selection import Path, plain_steps, select
from promptreg_action.checks.text_rules import TextRules
from promptreg_action.phrase import Phrase
from promptreg_action.values import plain

_Json = Annotated[Any, PlainValidator(plain)]


class JsonPath(Condition):
    """The path must select something, and every value must fit. With `not`, no value may fit."""

    key = "path"
    value: Path
    equals: _Json = None
    one_of: _Json = None
    tolerance: _Json = None
    min: _Json = None
    max: _Json = None
    raw: bool = False
    _inner: Check | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> JsonPath:
        options = self.options
        if "one_of" in options and (
            "equals" in options or not (isinstance(self.one_of, list) and self.one_of)
        ):
            raise InvalidCheck("whose `one_of` is not a list of values, or comes with `equals`")
        has_numbers = is_number(self.equals) and is_number(self.tolerance) and self.tolerance >= 0
        if "tolerance" in options and not has_numbers:
            remedy = "Give numbers for `equals` and `tolerance`."
            raise InvalidCheck("whose `tolerance` lacks a number to be near", remedy)
        ends = [options[end] for end in ("min", "max") if end in options]
        if not all(map(is_number, ends)) or ends != sorted(ends):
            raise InvalidCheck(
                "whose `min` and `max` are not numbers in order", "Write them as min: 0, max: 9."
            )
        return self

    def applying(self, inner: Check) -> JsonPath:
        """Add a text check for the values that the path selects."""
        copy = self.model_copy()
        copy._inner = inner
        return copy

    @property
    def options(self) -> dict[str, Any]:
        inner = {self._inner.key: self._inner.value, **self._inner.options} if self._inner else {}
        return super().options | inner

    @property
    def steps(self) -> list[str | int] | None:
        return plain_steps(self.value)

    @property
    def choices(self) -> list[Any]:
        """List the exact values that it accepts, if it names any."""
        if self.tolerance is not None:
            return []
        return [self.equals] if "equals" in self.options else list(self.one_of or ())

    def observe(self, reply: Reply) -> Observation:
        values = select(self.value, reply.value, TextRules(raw=self.raw))
        wanted = self._wanted()
        if not values:
            return Observation(False, wanted, "it is absent" if wanted.values[1:] else "")
        problems = [(value, self._problem(value, reply)) for value in values]
        # The first value that makes the check fail, if there is one.
        value, problem = next((pair for pair in problems if (pair[1] is None) == self.negated), problems[0])
        found = Phrase("it is {}" if len(values) == 1 else "one value is {}", show(value))
        if problem and problem.template:
            found = Phrase("{} ({})", found, problem)
        return Observation(problem is None, wanted, found if wanted.values[1:] else "")

    def _problem(self, value: Any, reply: Reply) -> Phrase | None:
        """Return None if the value fits. Only a text check has more to say than that it does not."""
        is_finite = is_number(value) and abs(value) < float("inf")
        if self.tolerance is not None:
            fits = is_finite and is_within(Fraction(str(value)), self.equals, self.tolerance)
        else:
            rules = TextRules(raw=self.raw)
            fits = not self.choices or any(same_json(value, choice, rules) for choice in self.choices)
        fits = fits and (self.min is None or (is_finite and value >= self.min))
        if not (fits and (self.max is None or (is_finite and value <= self.max))):
            return Phrase("")
        if self._inner is None:
            return None
        text = show(value)
        alone = replace(reply.answer, text=text, tool_calls=[], steps=[])
        return self._inner.failure(
            reply._replace(answer=alone, text=text.strip(), value=parse(text), calls=[])
        )

    def _wanted(self) -> Phrase:
        parts = []
        if self.tolerance is not None:
            parts.append(Phrase("within {} of {}", show(self.tolerance), show(self.equals)))
        elif self.choices:
            parts.append(Phrase("equal to {}", any_of(self.choices)))
        ends = (("at least {}", self.min), ("at most {}", self.max))
        parts += [Phrase(template, show(end)) for template, end in ends if end is not None]
        if self._inner:
            parts.append(Phrase(f"pass {self._inner.key}"))
        if not parts:
            return Phrase("have {}", self.value)
        return Phrase("have {} {}", self.value, Phrase.join(" and ", parts))
