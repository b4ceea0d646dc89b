"""The checks that a model grades. Here they only say what the judge is asked."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import PlainValidator

from promptreg_action.checks.base import Check, InvalidCheck, Status, Text
from promptreg_action.checks.calls import calls_in, show_calls
from promptreg_action.checks.json_values import parse, show, unwrap
from promptreg_action.checks.replies import Reply
from promptreg_action.checks.selection import Path, select
from promptreg_action.checks.sources import as_prose, as_released, everything_sent, readable, transcript
from promptreg_action.checks.transcripts import messages_before, whole_transcript
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer
from promptreg_action.values import as_text


class Question(NamedTuple):
    """A question fills a judge's prompt. Nothing in it tells which side gave an answer."""

    check: str
    criterion: str = ""
    query: str = ""
    history: str = ""
    context: str = ""  # the case's other variables
    source: str = ""
    reference: str = ""
    answer: str = ""
    other_answer: str = ""  # in a comparison: shown second, as B

    @property
    def is_a_preference(self) -> bool:
        return self.check == "no_worse"


class Judgement(NamedTuple):
    """A judgement is the judge's grade of one answer by one check."""

    question: Question
    status: Status
    reason: str  # the judge's own, or what went wrong
    second_opinion: Literal["agrees", "overrules"] | None = None
    turn: int | None = None  # of a conversation, if it is about one


class Inputs(NamedTuple):
    """These are the parts of a case that a judge may be told."""

    query: str
    history: tuple[dict[str, Any], ...]
    own_variables: Mapping[str, Any]
    all_variables: Mapping[str, Any]  # with the suite's, and the query

    def question(self, check: str, **fields: str) -> Question:
        context = "\n".join(f"{name}: {as_prose(value)}" for name, value in self.own_variables.items())
        return Question(check, query=self.query, history=transcript(self.history), context=context, **fields)


def shown_to_a_judge(answer: Answer) -> str:
    """Give an answer with its tool calls and without its reasoning. A conversation is given whole."""
    return whole_transcript(answer) if answer.turns else _one_answer(answer)


def _one_answer(answer: Answer) -> str:
    calls = show_calls(calls_in(answer.tool_calls, None)) if answer.tool_calls else ""
    return "\n".join(filter(None, (unwrap(answer.text), calls)))


class JudgedCheck(Check):
    """This is the base of the checks that a model grades."""

    is_opaque = True
    reads_the_transcript: ClassVar[bool] = False  # otherwise it grades a conversation's last answer
    path: Path | None = None  # the part of a JSON answer that is judged

    @abstractmethod
    def question(self, text: str, answer: Answer, inputs: Inputs) -> Question: ...

    def turn_in(self, answer: Answer) -> int | None:
        """Give the turn that it grades. Returns None for a whole conversation, or for a single answer."""
        is_on_the_whole = self.reads_the_transcript and not (self.turn or self.path)
        return None if is_on_the_whole else min(self.turn or len(answer.turns), len(answer.turns)) or None

    def question_about(self, answer: Answer, inputs: Inputs) -> Question:
        whole = shown_to_a_judge(answer)
        if turn := self.turn_in(answer):
            answer = answer.in_turn(turn)
            history = (*inputs.history, *messages_before(answer))
            whole, inputs = (
                _one_answer(answer),
                inputs._replace(query=answer.turns[-1].query, history=history),
            )
        text = as_prose(select(self.path, parse(unwrap(answer.text)))) if self.path else whole
        return self.question(text, answer, inputs)

    def released_question(self, answer: Answer, inputs: Inputs) -> Question:
        """Give the question that earlier releases asked, and that their recordings hold."""
        return self.question_about(answer, inputs)

    def failure(self, reply: Reply) -> Phrase | None:
        """Check only what needs no judge."""
        is_absent = self.path and not any(show(each).strip() for each in select(self.path, reply.value))
        return Phrase("should have {}", str(self.path)) if is_absent else None

    def literals(self) -> Any:
        return ()


class Criterion(JudgedCheck):
    """The answer must meet a criterion that is written in words."""

    key = "judge"
    reads_the_transcript = True
    value: Text

    def question(self, text: str, answer: Answer, inputs: Inputs) -> Question:
        return inputs.question(self.key, criterion=self.value, answer=text)


class SameMeaningAs(JudgedCheck):
    """The answer must mean the same as a reference answer."""

    key = "same_meaning_as"
    value: Text

    def question(self, text: str, answer: Answer, inputs: Inputs) -> Question:
        return inputs.question(self.key, reference=self.value, answer=text)


def _source(value: Any) -> str | bool:
    if value is True:
        return True
    if value is False or not (name := as_text(value)):
        raise InvalidCheck(
            "that names no variable", "Name one, or write true for all that the model is sent."
        )
    return name


class GroundedIn(JudgedCheck):
    """The source must support what the answer says."""

    key = "grounded_in"
    value: Annotated[Any, PlainValidator(_source)]

    def question(self, text: str, answer: Answer, inputs: Inputs) -> Question:
        source = everything_sent(answer) if self.value is True else inputs.all_variables.get(self.value)
        return inputs.question(self.key, source=readable(source), answer=text)._replace(context="")

    def released_question(self, answer: Answer, inputs: Inputs) -> Question:
        source = as_released(answer) if self.value is True else inputs.all_variables.get(self.value, "")
        return self.question_about(answer, inputs)._replace(source=as_prose(source))
