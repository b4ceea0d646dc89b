"""`expected` and `expected_intent`: the answer is one of the accepted ones."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import PlainValidator

from promptreg_action.checks.base import Check, InvalidCheck, Texts, is_number
from promptreg_action.checks.json_values import NOT_JSON, any_of, parse, same_json, show
from promptreg_action.checks.label import formatting_hint
from promptreg_action.checks.number import is_within, last_number
from promptreg_action.checks.replies import FunctionRaised, Reply, Unchecked
from promptreg_action.checks.text_rules import ANY_CASE, SAME_CASE
from promptreg_action.phrase import Phrase
from promptreg_action.values import listed

RESULT_TOLERANCE = 1e-9  # two ways to sum the same numbers differ in their last digits


def _matches(reply: Reply, expected: Any) -> bool:
    wanted, value = show(expected).strip(), reply.value
    if ANY_CASE.same(reply.text, wanted) or (isinstance(value, str) and ANY_CASE.same(value.strip(), wanted)):
        return True
    wanted_value = parse(expected) if isinstance(expected, str) else expected
    return value is not NOT_JSON and same_json(value, wanted_value, SAME_CASE)


def _with_hint(reason: Phrase, text: str, accepted: Sequence[Any]) -> Phrase:
    """Name the check that would have passed the answer, if only its formatting is at fault."""
    values = (parse(each) if isinstance(each, str) else each for each in accepted)
    numbers = [value for value in values if is_number(value) and abs(value) < float("inf")]
    found = last_number(text) if numbers else None
    if same := [number for number in numbers if found and is_within(found.value, number, 0)]:
        return Phrase(
            "{}; the number is right, and the check {{number: {}}} accepts that", reason, show(same[0])
        )
    hint = formatting_hint(text, [show(each) for each in accepted if not isinstance(each, dict | list)])
    return Phrase("{}; {}", reason, hint) if hint else reason


def unless_same_result(reply: Reply, reason: Phrase, given: Any, accepted: Sequence[Any]) -> Phrase | None:
    """With the suite's `execute`, an answer passes if it has the result of an accepted one."""
    execute = reply.settings.execute
    if not (execute and accepted):
        return reason
    # An accepted answer that cannot be executed is an error in the case; the model's is a wrong answer.
    wanted = [reply.call(execute, answer=answer) for answer in accepted]
    if None in wanted:
        raise Unchecked(f"{execute} returned nothing for an accepted answer")
    try:
        result = reply.call(execute, answer=given)
    except FunctionRaised as error:
        return Phrase("{}; executing the answer fails: {}", reason, str(error))
    if any(same_json(result, each, tolerance=RESULT_TOLERANCE) for each in wanted):
        return None
    results = any_of(dict.fromkeys(map(show, wanted)))
    return Phrase("the result is {}, not {}; {}", show(result), results, reason)


def _answers(value: Any) -> tuple[Any, ...]:
    if not listed(value):
        raise InvalidCheck("that is empty", "Write the answer, or a list of accepted answers.")
    return tuple(listed(value))


class Expected(Check):
    """The answer must equal one of the accepted answers."""

    key = "expected"
    reported_as = "equals"
    has_labels = True
    value: Annotated[tuple[Any, ...], PlainValidator(_answers)]

    def failure(self, reply: Reply) -> Phrase | None:
        if any(_matches(reply, expected) for expected in self.value):
            return None
        reason = _with_hint(Phrase("expected {}", any_of(self.value)), reply.text, self.value)
        return unless_same_result(
            reply, reason, reply.text if reply.value is NOT_JSON else reply.value, self.value
        )

    def accepts_empty(self, reply: Reply) -> bool:
        return any(not show(expected).strip() for expected in self.value)


class ExpectedIntent(Check):
    """The intent in a JSON answer must be one of the accepted ones."""

    key = "expected_intent"
    reported_as = "intent"
    has_labels = True
    value: Texts

    def failure(self, reply: Reply) -> Phrase | None:
        reason, field = Phrase("expected {}", any_of(self.value)), reply.settings.intent_field
        if not isinstance(reply.value, dict):
            is_right = any(_matches(reply, intent) for intent in self.value)
            return None if is_right else _with_hint(reason, reply.text, self.value)
        if field not in reply.value:
            return Phrase("{}, but the answer has no {} field", reason, field)
        given = show(reply.value[field])
        if any(SAME_CASE.same(given, intent) for intent in self.value):
            return None
        return _with_hint(Phrase("{}, got {}", reason, given), given, self.value)
