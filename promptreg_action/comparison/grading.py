"""Grades an answer that may have been redacted, and keeps secrets out of the reasons."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import FailedCheck, Outcome, grade
from promptreg_action.comparison.functions import Functions
from promptreg_action.digest import digest
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer

_STORED_NAMES = {
    "expected_schema_keys": "schema_keys",
    "expected_patterns": "patterns",
    "expected_intent": "intents",
    "must_not_contain": "forbidden",
    "expected": "answers",
    "expected_calls": "plans",
    "expected_clarification": "clarification",
}


class Grader(NamedTuple):
    case: Case
    functions: Functions
    strict_json: bool
    redactor: Redactor
    tools: list[dict[str, Any]]

    def checks_hash(self) -> str:
        """Caches and recordings hold it, so its input keeps the layout of their version 1."""
        case, entries = self.case, []
        short: dict[str, Any] = dict.fromkeys(_STORED_NAMES.values(), ())
        for check in case.checks:
            if (name := _STORED_NAMES.get(check.key)) and not short[name]:
                short[name] = (True,) if check.value is True else check.value
            else:
                entries.append([check.key, check.value, check.options, check.forbids])
        code = self.functions.fingerprints(case.functions)
        inputs = [case.settings, case.variables, case.history, self.strict_json, code]
        return digest([{**short, "rules": entries}, *inputs])

    def _grade(self, answer: Answer | NoAnswer) -> Outcome:
        return grade(answer, self.case, self.functions, strict_json=self.strict_json, tools=self.tools)

    def outcome(self, answer: Answer | NoAnswer) -> Outcome:
        if isinstance(answer, Answer) and answer.outcomes:
            unknown = ["error", [], "the answer was redacted before these checks saw it"]
            status, failed, error = answer.outcomes.get(self.checks_hash(), unknown)
            return Outcome(
                status, answer, tuple(FailedCheck(name, Phrase("{}", why)) for name, why in failed), error
            )
        outcome = self._grade(answer)
        if outcome.status == "pass":
            return outcome
        failed = tuple(
            FailedCheck(name, reason.mapped(self.redactor.text)) for name, reason in outcome.failed
        )
        return replace(outcome, failed=failed, error=outcome.error and self.redactor.text(outcome.error))

    def storable_outcome(self, raw: Answer) -> list[Any]:
        """Without its reasons, which could quote a secret out of the context that marks it as one."""
        outcome = self._grade(raw)
        error = outcome.error and "a check could not be made on an answer that was then redacted"
        return [outcome.status, [[check.name, "judged before redaction"] for check in outcome.failed], error]
