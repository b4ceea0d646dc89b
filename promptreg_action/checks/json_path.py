"""`path`: one value inside a JSON answer."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import Annotated, Any

from pydantic import PlainValidator, model_validator

from promptreg_action.checks.base import Condition, InvalidCheck, Observation, Text, is_number
from promptreg_action.checks.json_values import NOT_JSON, any_of, same_json, show
from promptreg_action.checks.number import is_within
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.text_rules import TextRules
from promptreg_action.phrase import Phrase
from promptreg_action.values import plain

_STEP = r"\.([^.\[\]]+)|\[(-?\d+)\]|\[\"([^\"]*)\"\]|\['([^']*)'\]"
_Json = Annotated[Any, PlainValidator(plain)]


class JsonPath(Condition):
    key = "path"
    value: Text
    equals: _Json = None
    one_of: _Json = None
    tolerance: _Json = None
    raw: bool = False

    @model_validator(mode="after")
    def _makes_sense(self) -> JsonPath:
        options = self.options
        if not re.fullmatch(f"(?:{_STEP})*", self._steps_text) or ".*" in self._steps_text:
            remedy = "Use keys and indexes alone, as in $.items[0].name."
            raise InvalidCheck(f"that cannot be followed: '{self.value}'", remedy)
        if "one_of" in options and (
            "equals" in options or not (isinstance(self.one_of, list) and self.one_of)
        ):
            raise InvalidCheck("whose `one_of` is not a list of values, or comes with `equals`")
        has_numbers = is_number(self.equals) and is_number(self.tolerance) and self.tolerance >= 0
        if "tolerance" in options and not has_numbers:
            remedy = "Give numbers for `equals` and `tolerance`."
            raise InvalidCheck("whose `tolerance` lacks a number to be near", remedy)
        return self

    @property
    def _steps_text(self) -> str:
        rest = self.value.removeprefix("$")
        return rest if rest[:1] in ("", ".", "[") else f".{rest}"

    @property
    def steps(self) -> list[str | int]:
        found = re.findall(_STEP, self._steps_text)
        return [int(index) if index else key or double or single for key, index, double, single in found]

    @property
    def choices(self) -> list[Any]:
        """The exact values that it accepts. Empty if it names none."""
        if self.tolerance is not None:
            return []
        return [self.equals] if "equals" in self.options else list(self.one_of or ())

    def observe(self, reply: Reply) -> Observation:
        value, rules = reply.value, TextRules(raw=self.raw)
        for step in self.steps:
            if isinstance(step, int):
                value = (
                    value[step] if isinstance(value, list) and -len(value) <= step < len(value) else NOT_JSON
                )
            else:
                items = value.items() if isinstance(value, dict) else ()
                value = {rules.key(key): item for key, item in items}.get(rules.key(step), NOT_JSON)
        found = "it is absent" if value is NOT_JSON else f"it is {show(value)}"
        if self.tolerance is not None:
            is_finite = is_number(value) and abs(value) < float("inf")
            holds = is_finite and is_within(Fraction(str(value)), self.equals, self.tolerance)
            wanted = Phrase("have {} within {} of {}", self.value, show(self.tolerance), show(self.equals))
            return Observation(holds, wanted, found)
        if not self.choices:
            return Observation(value is not NOT_JSON, Phrase("have {}", self.value))
        holds = any(same_json(value, choice, rules) for choice in self.choices)
        return Observation(holds, Phrase("have {} equal to {}", self.value, any_of(self.choices)), found)
