"""Grades an answer by one version of a case, and keeps secrets out of the reasons."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import FailedCheck, Outcome, grade
from promptreg_action.checks.replies import FunctionRaised, Unchecked
from promptreg_action.digest import digest
from promptreg_action.engine.jobs import Job, Responder
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer, Request

_STORED_NAMES = {
    "expected_schema_keys": "schema_keys",
    "expected_patterns": "patterns",
    "expected_intent": "intents",
    "must_not_contain": "forbidden",
    "expected": "answers",
    "expected_calls": "plans",
    "expected_clarification": "clarification",
}


class _Needs(Exception):
    def __init__(self, job: Job) -> None:
        self.job = job


class Grader(NamedTuple):
    """A grader holds one version of a case, and all that is needed to grade an answer by it."""

    case: Case
    functions: Mapping[str, Responder]
    strict_json: bool
    redactor: Redactor
    tools: list[dict[str, Any]]

    def outcome(
        self,
        answer: Answer | NoAnswer,
        sample: int,
        results: Mapping[tuple[Responder, str], Answer | NoAnswer],
    ) -> Outcome | Job:
        """Give the answer's outcome, or the job whose result that needs first."""
        if isinstance(answer, Answer) and answer.outcomes:
            unknown = ["error", [], "the answer was redacted before these checks saw it"]
            status, checks, error = answer.outcomes.get(self.checks_hash(), unknown)
            return Outcome(
                status, answer, tuple(FailedCheck(c, Phrase("{}", why)) for c, why in checks), error
            )

        def call(name: str, argument: dict[str, Any]) -> Any:
            request = Request([{"role": "user", "content": name}], argument)
            # What `execute` returns is compared with another result, and both must come from today's data.
            is_stored = name != self.case.settings.execute
            job = Job(self.functions[name], lambda: request, self.redactor, sample, is_stored=is_stored)
            if (result := results.get(job.identity)) is None:
                raise _Needs(job)
            if isinstance(result, NoAnswer):
                raise (FunctionRaised if result.raised else Unchecked)(result.reason)
            return json.loads((result.raw or result).text)

        try:
            outcome = grade(answer, self.case, call, strict_json=self.strict_json, tools=self.tools)
        except _Needs as needs:
            return needs.job
        if outcome.status == "pass":
            return outcome
        failed = tuple(
            each._replace(reason=each.reason.mapped(self.redactor.text)) for each in outcome.failed
        )
        return replace(outcome, failed=failed, error=outcome.error and self.redactor.text(outcome.error))

    def checks_hash(self) -> str:
        """Caches and recordings hold it, so its input keeps the layout of their version 1."""
        case, entries = self.case, []
        short: dict[str, Any] = dict.fromkeys(_STORED_NAMES.values(), ())
        for check in case.checks:
            if (name := _STORED_NAMES.get(check.key)) and not (short[name] or check.turn):
                short[name] = (True,) if check.value is True else check.value
            else:
                entries.append(check.described_with_turn())
        files = {
            path: content
            for function in map(self.functions.__getitem__, case.functions)
            for path, content in function.fingerprints(function.answerer.named_files()).items()
        }
        code = [files[path] for path in sorted(files)]
        return digest(
            [{**short, "rules": entries}, case.settings, case.variables, case.history, self.strict_json, code]
        )


def storable(outcome: Outcome) -> list[Any]:
    """Drop the outcome's reasons, which could quote a secret out of the context that marks it as one."""
    error = outcome.error and "a check could not be made on an answer that was then redacted"
    return [outcome.status, [[check.name, "judged before redaction"] for check in outcome.failed], error]
