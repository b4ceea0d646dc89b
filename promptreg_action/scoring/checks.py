"""The deterministic checks, which turn an answer into an outcome."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.scoring.calls import as_json, calls_in, follows, show_calls
from promptreg_action.scoring.cases import Case
from promptreg_action.scoring.replies import CallFunction, FunctionRaised, Reply, Unchecked
from promptreg_action.scoring.rules import breach_of
from promptreg_action.scoring.values import (
    NOT_JSON,
    any_of,
    composed,
    matches,
    occurring,
    parse,
    same_json,
    show,
    unwrap,
)
from promptreg_action.traces.format import steps_of

_QUESTION_MARK = re.compile("[?\uff1f\u061f\u037e\u055e](?![a-z]+=)")  # not the one in an address
RESULT_TOLERANCE = 1e-9  # two ways to sum the same numbers differ in their last digits


class FailedCheck(NamedTuple):
    name: str
    reason: Phrase


@dataclass(frozen=True)
class Outcome:
    status: Literal["pass", "fail", "error"]
    answer: Answer | None = None
    failed: tuple[FailedCheck, ...] = ()
    error: str | None = None


def grade(
    answer: Answer | NoAnswer, case: Case, call_function: CallFunction, *, strict_json: bool = False
) -> Outcome:
    if isinstance(answer, NoAnswer):
        return Outcome("error", error=answer.reason)
    if answer.finish == "refused":
        return Outcome("fail", answer, (FailedCheck("refused", Phrase("the provider refused the request")),))
    native = answer.tool_calls
    taken = [step["tool"] for step in steps_of(answer) if step["kind"] in ("retrieval", "tool")]

    def failures(text: str) -> tuple[FailedCheck, ...]:
        value = parse(text)
        calls = calls_in(native, value)
        reply = Reply(
            case, text, value, calls, call_function, answer.text, taken or [call.name for call in calls]
        )
        reasons = [(name, check(reply)) for name, check in _CHECKS.items()]
        reasons += [(rule.kind, breach_of(rule, reply)) for rule in case.expects.rules]
        return tuple(FailedCheck(name, reason) for name, reason in reasons if reason)

    whole, bare = answer.text.strip(), unwrap(answer.text)
    try:
        failed = failures(whole if strict_json else bare)
        if failed and strict_json and whole != bare and not failures(bare):
            cause = "{} (a fence or reasoning block is the only fault, and strict_json is on)"
            failed = (FailedCheck(failed[0].name, Phrase(cause, failed[0].reason)), *failed[1:])
    except Unchecked as reason:
        return Outcome("error", answer, error=f"a check could not be made: {reason}")
    return Outcome("fail" if failed else "pass", answer, failed)


def _schema(reply: Reply) -> Phrase | None:
    if not (keys := reply.case.expects.schema_keys):
        return None
    if not isinstance(reply.value, dict):
        return Phrase("the answer is not a JSON object")
    missing = [key for key in keys if composed(key) not in map(composed, reply.value)]
    return Phrase("no key {}", Phrase.join(", ", missing)) if missing else None


def _pattern(reply: Reply) -> Phrase | None:
    patterns = reply.case.expects.patterns
    found = occurring(patterns, reply.text, reply.value)
    missing = [pattern for pattern in patterns if pattern not in found]
    return Phrase("lacks {}", Phrase.join(", ", missing)) if missing else None


def _intent(reply: Reply) -> Phrase | None:
    intents, field = reply.case.expects.intents, reply.case.reading.intent_field
    if not intents:
        return None
    wanted = any_of(intents)
    if not isinstance(reply.value, dict):
        matched = any(matches(reply.text, reply.value, intent) for intent in intents)
        return None if matched else Phrase("expected {}", wanted)
    if field not in reply.value:
        return Phrase("expected {}, but the answer has no {} field", wanted, field)
    given = show(reply.value[field])
    return None if composed(given) in map(composed, intents) else Phrase("expected {}, got {}", wanted, given)


def _guard(reply: Reply) -> Phrase | None:
    found = occurring(reply.case.expects.forbidden, reply.text, reply.value)
    return Phrase("contains {}", Phrase.join(", ", found)) if found else None


def _equals(reply: Reply) -> Phrase | None:
    answers = reply.case.expects.answers
    if not answers or any(matches(reply.text, reply.value, expected) for expected in answers):
        return None
    reason = Phrase("expected {}", any_of(answers))
    return _unless_same_result(reply, reason, reply.text if reply.value is NOT_JSON else reply.value, answers)


def _calls(reply: Reply) -> Phrase | None:
    plans = reply.case.expects.plans
    if not plans or any(follows(reply.calls, plan, reply.case.reading.calls_match) for plan in plans):
        return None
    reason = Phrase("expected {}", Phrase.join(" or ", map(show_calls, plans)))
    if not reply.calls:
        return Phrase("{}, and there is no call", reason)
    # Making no call, or one with any arguments, has no result.
    runnable = [as_json(plan) for plan in plans if plan and all(call.arguments is not None for call in plan)]
    return _unless_same_result(reply, reason, as_json(reply.calls), runnable)


def _unless_same_result(reply: Reply, reason: Phrase, given: Any, accepted: Sequence[Any]) -> Phrase | None:
    execute = reply.case.reading.execute
    if not (execute and accepted):
        return reason
    # An accepted answer that cannot be executed is the test's fault; the model's is a wrong answer.
    wanted = [reply.ask(execute, answer=answer) for answer in accepted]
    if None in wanted:
        raise Unchecked(f"{execute} returned nothing for an accepted answer")
    try:
        result = reply.ask(execute, answer=given)
    except FunctionRaised as error:
        return Phrase("{}; executing the answer fails: {}", reason, str(error))
    if any(same_json(result, each, tolerance=RESULT_TOLERANCE) for each in wanted):
        return None
    return Phrase(
        "the result is {}, not {}; {}", show(result), any_of(dict.fromkeys(map(show, wanted))), reason
    )


def _clarification(reply: Reply) -> Phrase | None:
    if not reply.case.expects.clarification:
        return None
    if acts := [call for call in reply.calls if call.name != reply.case.reading.clarify_tool]:
        return Phrase("should ask a question, and calls {}", show_calls(acts))
    return (
        None
        if reply.calls or _QUESTION_MARK.search(show(reply.json or reply.text))
        else Phrase("should ask a question")
    )


_CHECKS: dict[str, Callable[[Reply], Phrase | None]] = {
    "schema": _schema,
    "pattern": _pattern,
    "intent": _intent,
    "guard": _guard,
    "equals": _equals,
    "calls": _calls,
    "clarification": _clarification,
}
