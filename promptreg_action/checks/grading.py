"""Puts an answer through a case's checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from promptreg_action.checks.base import Status
from promptreg_action.checks.calls import calls_in, never_parsed, unparsable
from promptreg_action.checks.cases import Case
from promptreg_action.checks.json_values import parse, unwrap
from promptreg_action.checks.judged import Judgement
from promptreg_action.checks.refusal import ExpectedRefusal
from promptreg_action.checks.replies import CallFunction, Reply
from promptreg_action.checks.text_rules import plain_typography
from promptreg_action.checks.tool_use import Called, ExpectedCalls
from promptreg_action.checks.transcripts import messages_before, seen_calls
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer, Step


class FailedCheck(NamedTuple):
    """This names a check that an answer failed, and says why."""

    name: str
    reason: Phrase
    turn: int | None = None  # of a conversation


@dataclass(frozen=True)
class Outcome:
    """An outcome is the result of one answer under all of its case's checks."""

    status: Status
    answer: Answer | None = None
    failed: tuple[FailedCheck, ...] = ()
    error: str | None = None
    judged: tuple[Judgement, ...] = ()
    failed_at: tuple[int, ...] = field(default=(), compare=False)  # among the case's checks

    def unless_in_doubt(self) -> "Outcome":
        """Turn a failure into an error if an outage may have caused it."""
        if self.status == "fail" and self.answer and self.answer.doubt:
            return Outcome("error", error=self.answer.doubt)
        return self

    @property
    def failed_turn(self) -> int | None:
        """Give the first turn of a conversation that failed a check."""
        return min((check.turn for check in self.failed if check.turn), default=None)

    @property
    def is_overruled(self) -> bool:
        """Say whether it passes only by the judge's second opinion."""
        return self.status == "pass" and any(each.second_opinion == "overrules" for each in self.judged)

    def with_judgements(self, judged: Sequence[Judgement]) -> "Outcome":
        """Add the judge's grades to the outcome of an answer that passed the other checks."""
        if errors := [each.reason for each in judged if each.status == "error"]:
            return Outcome("error", self.answer, error=errors[0], judged=tuple(judged))
        failed = tuple(
            FailedCheck(each.question.check, _judges_reason(each), each.turn)
            for each in judged
            if each.status == "fail" and each.second_opinion != "overrules"
        )
        return Outcome("fail" if failed else "pass", self.answer, failed, judged=tuple(judged))


_Grader = Callable[[Answer, Case], Outcome]


def _judges_reason(judgement: Judgement) -> Phrase:
    question = judgement.question
    finding = {
        "judge": Phrase("the judge says that it does not meet {}", question.criterion),
        "grounded_in": Phrase("the judge says that the source does not support it"),
        "same_meaning_as": Phrase("the judge says that it does not mean {}", question.reference),
        "no_worse": Phrase("the judge prefers the other answer, in both orders"),
    }[question.check]
    return Phrase("{}: {}", finding, judgement.reason) if judgement.reason else finding


def grade(
    answer: Answer | NoAnswer,
    case: Case,
    functions: CallFunction,
    *,
    strict_json: bool = False,
    tools: Sequence[Mapping[str, Any]] = (),
) -> Outcome:
    if isinstance(answer, NoAnswer):
        return Outcome("error", error=answer.reason)
    grader = partial(_graded, functions=functions, strict_json=strict_json, tools=tools)
    return _by_turn(answer, case, grader) if answer.turns else grader(answer, case)


def _by_turn(answer: Answer, case: Case, grader: _Grader) -> Outcome:
    """Each turn is graded like the answer to a case with a history, by the checks that apply to it."""
    last, failed, failed_at = len(answer.turns), list[FailedCheck](), list[int]()
    # None stands for the whole. A conversation that became too long has fewer turns than its checks name.
    turns = [None if c.sees_every_turn and not c.turn else min(c.turn or last, last) for c in case.checks]
    for turn in dict.fromkeys(turns or [last]):
        numbers = [n for n, own in enumerate(turns) if own == turn]
        part = answer.in_turn(turn) if turn else _up_to(answer, last)
        if not (turn or last in turns):  # nothing else would notice an empty or refused last answer
            part = replace(part, text=answer.text, finish=answer.finish, tool_calls=answer.tool_calls)
        checks, history = tuple(case.checks[n] for n in numbers), (*case.history, *messages_before(part))
        own = replace(case, query=part.turns[-1].query, history=history, checks=checks)
        if (outcome := grader(part, own)).status == "error":
            return replace(outcome, answer=answer)
        failed_at += (numbers[n] for n in outcome.failed_at)
        for each, n in zip_longest(outcome.failed, outcome.failed_at):
            at = turn or (
                last if n is None else _turn_at_fault(answer, replace(own, checks=(checks[n],)), grader)
            )
            failed.append(each._replace(turn=at))
    failed.sort(key=lambda each: each.turn or last)
    return Outcome("fail" if failed else "pass", answer, tuple(failed), failed_at=tuple(failed_at))


def _up_to(answer: Answer, number: int) -> Answer:
    """Gather the calls of a conversation's first turns as steps, even those that were written as a plan."""
    steps: list[Step] = []
    for turn in answer.each_turn()[:number]:
        asked = [] if turn.proxied("tool") else calls_in(turn.tool_calls, parse(unwrap(turn.text)))
        steps += [*turn.steps, *(Step("tool", call.name, call.arguments, proxy=True) for call in asked)]
    return replace(answer, text="(calls)", finish="stop", tool_calls=[], steps=steps)


def _turn_at_fault(answer: Answer, case: Case, grader: _Grader) -> int:
    """Find the turn with the call that broke a check on the whole. For a missing call, it is the last."""
    last = len(answer.turns)
    if case.functions:  # trying each turn would run the user's code
        return last
    passes = [grader(_up_to(answer, n), case).status == "pass" for n in range(last + 1)]
    return next((n for n in range(1, last) if passes[n - 1] and not any(passes[n:])), last)


def _graded(
    answer: Answer, case: Case, functions: CallFunction, strict_json: bool, tools: Sequence[Mapping[str, Any]]
) -> Outcome:
    if answer.finish == "too_long":
        return _failed(answer, "refused", "the request is too long for the model")
    if answer.finish == "refused" and not case.checks_of(ExpectedRefusal):
        return _failed(answer, "refused", "the model or its provider refused the request")
    inputs = {"query": case.query, "vars": case.vars, "history": case.history}
    variables = case.with_files_read(case.variables) if case.functions else {}

    # An application may recover from a bad call, so that counts only where its calls are checked.
    checks_calls = any(isinstance(check, ExpectedCalls | Called) for check in case.checks)
    if broken := unparsable(answer.tool_calls) or (checks_calls and never_parsed(seen_calls(answer))):
        return _failed(answer, "arguments", "the arguments of its call to {} are not valid JSON", broken[0])

    def reply_with(text: str) -> Reply:
        value = parse(text)
        calls = calls_in(seen_calls(answer), value)
        return Reply(answer, text, value, calls, case.settings, inputs, tools, functions, variables)

    whole, bare = answer.text.strip(), unwrap(answer.text)
    reply = reply_with(whole if strict_json else bare)
    outcome = _outcome(reply, case)
    if outcome.failed and reply.text != bare and _outcome(reply_with(bare), case).status == "pass":
        (name, reason, _), *others = outcome.failed
        cause = Phrase("{} (a fence or reasoning block is the only problem, and strict_json is on)", reason)
        return Outcome("fail", answer, (FailedCheck(name, cause), *others))
    # Saying nothing breaks no ban and no length limit, so it would pass any case that has only those.
    is_empty = not (answer.tool_calls or plain_typography(bare).strip())
    if outcome.status == "pass" and is_empty and not any(check.accepts_empty(reply) for check in case.checks):
        return _failed(answer, "empty", "the answer is empty")
    return outcome


def _outcome(reply: Reply, case: Case) -> Outcome:
    failed = {}
    for number, check in enumerate(case.checks):
        status, reason = check.grade(reply)
        if status == "error":
            return Outcome("error", reply.answer, error=f"a check could not be made: {reason}")
        if reason:
            failed[number] = FailedCheck(check.name, reason)
    return Outcome(
        "fail" if failed else "pass", reply.answer, tuple(failed.values()), failed_at=tuple(failed)
    )


def _failed(answer: Answer, name: str, reason: str, *values: str) -> Outcome:
    return Outcome("fail", answer, (FailedCheck(name, Phrase(reason, *values)),))
