"""`python`: the user's own function grades the answer."""

from typing import Any

from pydantic import ValidationInfo, field_validator

from promptreg_action.checks.base import CheckFiles, Condition, Observation, Text
from promptreg_action.checks.calls import as_json
from promptreg_action.checks.json_values import show
from promptreg_action.checks.replies import Reply, Unchecked
from promptreg_action.phrase import Phrase


class PythonFunction(Condition):
    key = "python"
    value: Text

    @field_validator("value")
    @classmethod
    def _exists(cls, name: str, info: ValidationInfo) -> str:
        files: CheckFiles | None = info.context
        assert files
        return files.function(name)

    def observe(self, reply: Reply) -> Observation:
        result = reply.call(self.value, output=reply.text, json=reply.json, calls=as_json(reply.calls))
        passed, reason = result if isinstance(result, list) and len(result) == 2 else (result, "")
        if not isinstance(passed, bool):
            raise Unchecked(
                f"{self.value} must return True or False, or that and a reason, not {show(result)[:50]}"
            )
        return Observation(passed, Phrase("satisfy {}", self.value), str(reason))

    def literals(self) -> Any:
        return ()
