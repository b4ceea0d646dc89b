"""Checks on the answer's text as a whole: its ends, its spelling and its length."""

import operator
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import Field, PlainValidator, ValidatorFunctionWrapHandler, field_validator

from promptreg_action.checks.base import (
    Condition,
    InvalidCheck,
    Observation,
    Span,
    Text,
    TextCondition,
    is_number,
)
from promptreg_action.checks.json_values import any_of
from promptreg_action.checks.label import formatting_hint
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.text_rules import TextRules
from promptreg_action.phrase import Phrase, count
from promptreg_action.text import edit_distances


class Anchored(TextCondition):
    """This is the base of the checks that compare a text with the answer's start, its end or all of it."""

    verb: ClassVar[str]
    relation: ClassVar[Callable[[str, str], bool]]

    def observe(self, reply: Reply) -> Observation:
        holds = any(self.rules.holds(type(self).relation, reply.text, choice) for choice in self.value)
        return Observation(holds, Phrase(f"{self.verb} {{}}", any_of(self.value)))


class StartsWith(Anchored):
    """The answer must start with one of the texts."""

    key, verb, relation = "starts_with", "start with", str.startswith


class EndsWith(Anchored):
    """The answer must end with one of the texts."""

    key, verb, relation = "ends_with", "end with", str.endswith


class Exactly(Anchored):
    """The answer must be exactly one of the texts."""

    key, verb, relation = "exactly", "be", operator.eq

    @field_validator("value", mode="wrap")
    @classmethod
    def _may_be_empty(cls, value: Any, as_texts: ValidatorFunctionWrapHandler) -> Any:
        return ("",) if value in ("", [""]) else as_texts(value)

    def observe(self, reply: Reply) -> Observation:
        seen = super().observe(reply)
        return seen if seen.holds else seen._replace(found=formatting_hint(reply.text, self.value) or "")

    def accepts_empty(self, reply: Reply) -> bool:
        return self.value == ("",) and not self.negated


def _edits(value: Any) -> Any:
    if not (is_number(value) and value >= 0):
        raise InvalidCheck("without a number of `edits`", "Write it as {near: text, edits: 2}.")
    return value


class Near(Condition):
    """The answer must be within a few edits of the text."""

    key = "near"
    value: Text
    edits: Annotated[Any, PlainValidator(_edits)] = Field(None, validate_default=True)
    raw: bool = False

    def observe(self, reply: Reply) -> Observation:
        edits = int(self.edits)

        def is_near(text: str, wanted: str) -> bool:
            return abs(len(text) - len(wanted)) <= edits and edit_distances(text, wanted)[-1] <= edits

        holds = TextRules(raw=self.raw).holds(is_near, reply.text, self.value)
        return Observation(holds, Phrase("be within {} of {}", count(edits, "edit"), self.value))


class Length(Condition):
    """The number of characters in the answer must be within a range."""

    key = "length"
    unit: ClassVar[str] = "characters"
    value: Span
    raw: bool = False

    def measure(self, text: str) -> int:
        return len(text)

    def observe(self, reply: Reply) -> Observation:
        length, least, most = self.measure(reply.text), self.value.get("min", 0), self.value.get("max")
        span = Phrase("at least {}", least) if most is None else Phrase("{} to {}", least, most)
        holds = least <= length and (most is None or length <= most)
        return Observation(holds, Phrase(f"have {{}} {self.unit}, and has {length}", span))

    def accepts_empty(self, reply: Reply) -> bool:
        return self.value == {"min": 1} if self.negated else self.value.get("max") == 0


class Words(Length):
    """The number of words in the answer must be within a range."""

    key, unit = "words", "words"

    def measure(self, text: str) -> int:
        return len(text.split())
