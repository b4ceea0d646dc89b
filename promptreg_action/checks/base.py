"""What every check has in common, and the types of their settings."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field, PlainValidator

from promptreg_action.checks.json_values import show
from promptreg_action.checks.replies import Reply, Unchecked
from promptreg_action.checks.text_rules import TextRules
from promptreg_action.phrase import Phrase
from promptreg_action.values import as_text, listed

SEE_DOCS = "docs/golden-sets.md shows each check."
Status = Literal["pass", "fail", "error"]


class Grade(NamedTuple):
    """A grade is the result of one check, with the reason if it did not pass."""

    status: Status
    reason: Phrase | None = None


class InvalidCheck(Exception):
    """A check is written wrongly. `problem` completes "the case has a `regex` check ..."."""

    def __init__(self, problem: str, remedy: str = SEE_DOCS) -> None:
        super().__init__(problem)
        self.problem, self.remedy = problem, remedy


class CheckFiles(Protocol):
    """Validators reach the repository's files through this, their `info.context`. It raises InvalidCheck."""

    def document(self, path: str) -> Any: ...

    def function(self, name: str) -> str: ...

    def existing(self, path: str) -> str: ...


class Check(BaseModel):
    """A check grades an answer. Its fields are its options, and `value` is what follows its key."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, defer_build=True)
    key: ClassVar[str]
    reported_as: ClassVar[str | None] = None
    has_labels: ClassVar[bool] = False  # `value` lists expected texts, which a change may rename
    is_opaque: ClassVar[bool] = False  # code or a judge decides, so an edit to it may hide any weakening
    sees_every_turn: ClassVar[bool] = False  # of a conversation; otherwise it grades the last
    value: Any
    turn: int | None = None  # the one turn that it grades, from 1; this is never written as an option

    @property
    def name(self) -> str:
        return self.reported_as or self.key

    @abstractmethod
    def failure(self, reply: Reply) -> Phrase | None:
        """Say why the answer fails, if it does. Raises Unchecked if that cannot be found out."""

    def grade(self, reply: Reply) -> Grade:
        try:
            reason = self.failure(reply)
        except Unchecked as error:
            return Grade("error", Phrase("{}", str(error)))
        return Grade("fail" if reason else "pass", reason)

    @property
    def forbids(self) -> bool:
        """Say whether it says what an answer must not be."""
        return False

    @property
    def functions(self) -> tuple[str, ...]:
        """List the user's own functions that it calls."""
        return ()

    @property
    def code(self) -> tuple[str, ...]:
        """Give its functions, and the expressions that it holds itself."""
        return self.functions

    def described(self) -> list[Any]:
        """Describe the check as plain data."""
        return [self.key, self.value, self.options, self.forbids]

    def described_with_turn(self) -> list[Any]:
        return [*self.described(), *filter(None, [self.turn])]

    def in_words(self) -> str:
        return f"turn {self.turn}, {self.claim()}" if self.turn else self.claim()

    def claim(self) -> str:
        """Say what is true of an answer that passes."""
        shown = ", ".join(map(show, self.value)) if isinstance(self.value, tuple) else show(self.value)
        options = "; ".join(f"{name}: {show(value)}" for name, value in self.options.items())
        return f"{self.key}: {shown} ({options})" if options else f"{self.key}: {shown}"

    @property
    def options(self) -> dict[str, Any]:
        """Give the options that were written, apart from `not`."""
        written = self.model_fields_set - {"value", "negated", "turn"}
        return {name: getattr(self, name) for name in type(self).model_fields if name in written}

    def literals(self) -> Any:
        """Give the texts that it looks for, nested in any way.

        Perturbation leaves them alone in the query.
        """
        return [self.value, self.options]

    def accepts_empty(self, reply: Reply) -> bool:
        """Say whether it asks for this answer, which has no text. Merely passing it is not enough."""
        return False

    def renamed(self, names: Mapping[str, str]) -> Check:
        if not self.has_labels:
            return self
        labels = tuple(names.get(item, item) if isinstance(item, str) else item for item in self.value)
        return self.model_copy(update={"value": labels})


class Observation(NamedTuple):
    """An observation says whether a condition holds, and what was found."""

    holds: bool
    wanted: Phrase  # follows "should" and "should not"
    found: str | Phrase = ""


class Condition(Check):
    """A condition is a check that `not: true` turns round."""

    negated: bool = Field(False, alias="not")

    @abstractmethod
    def observe(self, reply: Reply) -> Observation: ...

    @property
    def forbids(self) -> bool:
        return self.negated

    def claim(self) -> str:
        return f"{'not ' * self.negated}{super().claim()}"

    def failure(self, reply: Reply) -> Phrase | None:
        holds, wanted, found = self.observe(reply.as_it_came() if self.options.get("raw") else reply)
        if holds != self.negated:
            return None
        line = Phrase("should not {}" if self.negated else "should {}", wanted)
        return Phrase("{}: {}", line, found) if found else line


def _text(value: Any) -> str:
    if text := as_text(value):
        return text
    raise InvalidCheck("that is empty or not text", "Write a string, or a list of strings. Quotes may help.")


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(_text, listed(value) or [None]))


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _span(value: Any) -> dict[str, int]:
    is_span = isinstance(value, dict) and value and value.keys() <= {"min", "max"}
    if not (is_span and all(is_number(end) and end >= 0 and end % 1 == 0 for end in value.values())):
        raise InvalidCheck("without whole numbers for `min` or `max`", "Write it as {min: 1, max: 200}.")
    return {end: int(number) for end, number in value.items()}


def _true(value: Any) -> bool:
    if value is not True:
        raise InvalidCheck("that is not true or false", "Write true, or leave it out.")
    return True


Text = Annotated[str, PlainValidator(_text)]
Texts = Annotated[tuple[str, ...], PlainValidator(_texts)]
Span = Annotated[dict[str, int], PlainValidator(_span)]
Switch = Annotated[bool, PlainValidator(_true)]


class TextCondition(Condition):
    """This is the base of the conditions that look for texts."""

    value: Texts
    case_sensitive: bool = False
    raw: bool = False

    @property
    def rules(self) -> TextRules:
        return TextRules(ignore_case=not self.case_sensitive, raw=self.raw)
