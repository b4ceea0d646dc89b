"""Puts an answer through a case's checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer


class FailedCheck(NamedTuple):
    name: str
    reason: Phrase


@dataclass(frozen=True)
class Outcome:
    """Of one answer, by all of its case's checks."""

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
    def is_overruled(self) -> bool:
        """Whether it passes only by the judge's second opinion."""
        return self.status == "pass" and any(each.second_opinion == "overrules" for each in self.judged)

    def with_judgements(self, judged: Sequence[Judgement]) -> "Outcome":
        """For an answer that passed the other checks."""
        if errors := [each.reason for each in judged if each.status == "error"]:
            return Outcome("error", self.answer, error=errors[0], judged=tuple(judged))
        failed = tuple(
            FailedCheck(each.question.check, _judges_reason(each))
            for each in judged
            if each.status == "fail" and each.second_opinion != "overrules"
        )
        return Outcome("fail" if failed else "pass", self.answer, failed, judged=tuple(judged))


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
    if answer.finish == "too_long":
        return _failed(answer, "refused", "the request is too long for the model")
    if answer.finish == "refused" and not case.checks_of(ExpectedRefusal):
        return _failed(answer, "refused", "the model or its provider refused the request")
    inputs = {"query": case.query, "vars": case.vars, "history": case.history}
    variables = case.with_files_read(case.variables) if case.functions else {}

    seen_by_the_proxy = [{"name": step.tool, "arguments": step.args} for step in answer.proxied("tool")]
    # An application may recover from a bad call, so that counts only where its calls are checked.
    checks_calls = any(isinstance(check, ExpectedCalls | Called) for check in case.checks)
    if broken := unparsable(answer.tool_calls) or (checks_calls and never_parsed(seen_by_the_proxy)):
        return _failed(answer, "arguments", "the arguments of its call to {} are not valid JSON", broken[0])

    def reply_with(text: str) -> Reply:
        value = parse(text)
        calls = calls_in(answer.tool_calls or seen_by_the_proxy, value)
        return Reply(answer, text, value, calls, case.settings, inputs, tools, functions, variables)

    whole, bare = answer.text.strip(), unwrap(answer.text)
    reply = reply_with(whole if strict_json else bare)
    outcome = _outcome(reply, case)
    if outcome.failed and reply.text != bare and _outcome(reply_with(bare), case).status == "pass":
        (name, reason), *others = outcome.failed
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
