"""What the page is told about cases and their answers."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from promptreg_action.checks.base import Check
from promptreg_action.checks.calls import as_json, calls_in
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.json_values import show
from promptreg_action.checks.judged import JudgedCheck, Judgement
from promptreg_action.digest import digest
from promptreg_action.engine.traces.divergence import shared_start
from promptreg_action.engine.traces.format import steps_in
from promptreg_action.report import details
from promptreg_action.text import clip
from promptreg_action.verdict.results import CaseResult

LONGEST_TEXT = 20_000
CONTEXT = 2000  # characters that are kept in front of a long text's first difference
MOST_TRACED_CHARACTERS = 5_000_000
Redact = Callable[[Any], Any]
_Trace = dict[tuple[str, int], str]  # by its label, and how often that label has occurred


class PageCases:
    """This turns results into data for the page. Each text is written once, and is named by its number."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self._room_for_traces = MOST_TRACED_CHARACTERS
        self._checks: dict[str, int] = {}  # many cases have the same

    def case(self, result: CaseResult, redact: Redact, *, has_trace: bool) -> dict[str, Any]:
        case, sides = result.case, (result.baseline, result.candidate)
        before, after = (
            [self._outcome(each, other[0] if other else each, redact) for each in own]
            for own, other in (sides, sides[::-1])
        )
        if has_trace and self._room_for_traces > 0:
            old, new = map(_trace, sides)
            for outcomes, own, other in ((before, old, new), (after, new, old)):
                if outcomes and "text" in outcomes[0]:
                    outcomes[0]["trace"] = self._compared_trace(own, other)
        return {
            "id": case.name,
            "category": case.category,
            "query": clip(case.query, LONGEST_TEXT),
            "checks": [self._check(each, redact) for each in case.checks],
            "before": before,
            "after": after,
            "slices": case.slices,
            "history": case.history,
            "goal": case.script and case.script.goal,
            "vars": case.vars
            and {k: self._text(show(v)) for k, v in redact(case.with_files_read(case.vars)).items()},
            "mustPass": case.must_pass,
            "disputed": case.disputed,
            "likely": case.failure_mode,
        }

    def _text(self, text: str, other: str = "") -> int:
        """A long text is cut to the part in which it first differs from the other side's."""
        if max(len(text), len(other)) > LONGEST_TEXT:
            start = shared_start(text, other) - CONTEXT if text != other else 0
            if start > LONGEST_TEXT // 2:
                text = f"[{start:,} characters that both sides share] ...{text[start:]}"
        return self.texts.setdefault(clip(text, LONGEST_TEXT), len(self.texts))

    def _check(self, check: Check, redact: Redact) -> int:
        """A judged check is shown with its grade, and has no text here."""
        if (key := repr(check.described_with_turn())) not in self._checks:
            text = "" if isinstance(check, JudgedCheck) else clip(redact(check.in_words()), 500)
            self._checks[key] = self._text(text)
        return self._checks[key]

    def _outcome(self, outcome: Outcome, other: Outcome, redact: Redact) -> dict[str, Any]:
        found: dict[str, Any] = {"status": outcome.status}
        if answer := outcome.answer:
            found["text"] = self._text(answer.text, other.answer.text if other.answer else "")
            if answer.tool_calls:
                found["calls"] = as_json(calls_in(answer.tool_calls, None))
            if answer.turns:
                theirs = (
                    dict(details.transcript_of(other.answer)) if other.answer and other.answer.turns else {}
                )
                found["transcript"] = [
                    [label, self._text(text, theirs.get(label, ""))]
                    for label, text in details.transcript_of(answer)
                ]
                found["failedTurn"] = outcome.failed_turn
                found["cutShort"] = any(turn.limit for turn in answer.turns)
            if answer.finish == "length":
                found["cutOff"] = True
        if outcome.failed:
            found["failed"] = [str(details.failure(check)) for check in outcome.failed]
            found["failedAt"] = outcome.failed_at
        if outcome.error:
            found["error"] = outcome.error
        if outcome.judged:
            found["judged"] = [self._judgement(each, redact) for each in outcome.judged]
        return found

    def _judgement(self, judgement: Judgement, redact: Redact) -> dict[str, Any]:
        question = judgement.question
        texts = {
            name: redact(getattr(question, name)) for name in ("criterion", "reference", "source", "answer")
        }
        return {
            "key": digest(redact(list(question)))[:16],  # under which the browser keeps the reader's label
            "check": question.check,
            "grade": judgement.status,
            "reason": judgement.reason,
            "secondOpinion": judgement.second_opinion,
            **{name: self._text(text) for name, text in texts.items()},
        }

    def _compared_trace(self, own: _Trace, other: _Trace) -> list[list[Any]]:
        """Give each entry's label and text, and the other side's text if that differs."""
        entries = []
        for key, text in own.items():
            theirs, known = other.get(key, "") if other else text, len(self.texts)
            entries.append(
                [key[0], self._text(text, theirs), None if theirs == text else self._text(theirs, text)]
            )
            self._room_for_traces -= min(len(text), LONGEST_TEXT) * (len(self.texts) - known)
        return entries


def _trace(samples: Sequence[Outcome]) -> _Trace:
    found: _Trace = {}
    uses: Counter[str] = Counter()
    for label, value in _entries(samples[0].answer.trace()) if samples and samples[0].answer else ():
        uses[label] += 1
        found[label, uses[label]] = show(value)
    return found


def _entries(trace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for message in trace.get("prompt", {}).get("assembled", ()):
        yield f"Sent as {message.get('role')}", message.get("content") or message.get("tool_calls", "")
    for step in steps_in(trace) if trace else ():
        name = f"{step.index}. {step.kind}: {step.tool}"
        yield name, step.args
        yield f"{name}, {'error' if step.error else 'result'}", step.error or step.response
