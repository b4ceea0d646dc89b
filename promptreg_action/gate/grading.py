"""Grades an answer that may have been redacted, and keeps secrets out of the reasons."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.gate.functions import Functions
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.scoring.cases import Case
from promptreg_action.scoring.checks import FailedCheck, Outcome, grade
from promptreg_action.traces.redaction import Redactor


class Grader(NamedTuple):
    case: Case
    functions: Functions
    strict_json: bool
    redactor: Redactor

    def checks_hash(self) -> str:
        case = self.case
        code = self.functions.fingerprints(case.functions)
        return digest(
            [vars(case.expects), case.reading, case.variables, case.history, self.strict_json, code]
        )

    def outcome(self, answer: Answer | NoAnswer) -> Outcome:
        if isinstance(answer, Answer) and answer.outcomes:
            unknown = ["error", [], "the answer was redacted before these checks saw it"]
            status, failed, error = answer.outcomes.get(self.checks_hash(), unknown)
            return Outcome(
                status, answer, tuple(FailedCheck(name, Phrase("{}", why)) for name, why in failed), error
            )
        outcome = grade(answer, self.case, self.functions, strict_json=self.strict_json)
        if outcome.status == "pass":
            return outcome
        failed = tuple(
            FailedCheck(name, reason.mapped(self.redactor.text)) for name, reason in outcome.failed
        )
        return replace(outcome, failed=failed, error=outcome.error and self.redactor.text(outcome.error))

    def storable_outcome(self, raw: Answer) -> list[Any]:
        """Without its reasons, which could quote a secret out of the context that marks it as one."""
        outcome = grade(raw, self.case, self.functions, strict_json=self.strict_json)
        error = outcome.error and "a check could not be made on an answer that was then redacted"
        return [outcome.status, [[check.name, "judged before redaction"] for check in outcome.failed], error]
