"""`python` and `javascript`: the user's own code grades the answer."""

import re
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationInfo, field_validator

from promptreg_action.checks import promptfoo_code
from promptreg_action.checks.base import CheckFiles, Condition, InvalidCheck, Observation, Text, is_number
from promptreg_action.checks.calls import as_json
from promptreg_action.checks.json_values import show
from promptreg_action.checks.replies import JAVASCRIPT_EXPRESSIONS, FunctionRaised, Reply, Unchecked
from promptreg_action.phrase import Phrase
from promptreg_action.text import clip

_SCRIPT_FUNCTION = re.compile(r"(?:file://)?(?P<file>[\w@./ -]+\.[cm]?[jt]s)(?::(?P<name>[\w$]+))?")


def _minimum(value: Any) -> Any:
    if not is_number(value):
        raise InvalidCheck("whose `min` is not a number", "Write the lowest score that passes: 0.8.")
    return value


class CodeCheck(Condition):
    """This is the base of the checks that call the user's own code."""

    is_opaque = True
    value: Text
    min: Annotated[Any, PlainValidator(_minimum)] = None
    promptfoo: bool = False  # the code was written for promptfoo, and is called and read as it is there

    @property
    def functions(self) -> tuple[str, ...]:
        return (self.value,)

    @property
    def _source(self) -> dict[str, str]:
        """Give what the worker needs besides the function's name."""
        return {}

    def called_with_the_output(self, reply: Reply) -> Any:
        return reply.functions(self.functions[0], {**self._source, **promptfoo_code.argument_for(reply)})

    def failure(self, reply: Reply) -> Phrase | None:
        try:
            return super().failure(reply)
        except FunctionRaised as error:
            if not self.promptfoo:
                raise
            return Phrase("should satisfy {}: {}", clip(self.value, 80), str(error))

    def observe(self, reply: Reply) -> Observation:
        if self.promptfoo:
            result = self.called_with_the_output(reply)
            return self._read(promptfoo_code.grade_in(result, self.min, is_python=self.key == "python"))
        fields = {"output": reply.text, "json": reply.json, "calls": as_json(reply.calls)}
        return self._read(reply.call(self.functions[0], **self._source, **fields))

    def _read(self, result: Any) -> Observation:
        name = clip(self.value, 80)
        if isinstance(result, dict) and result.keys() & {"pass", "score"}:
            order = ("pass", "score") if self.min is None else ("score", "pass")
            grade, reason = next(result[key] for key in order if key in result), result.get("reason")
        else:
            grade, reason = result if isinstance(result, list) and len(result) == 2 else (result, "")
        if isinstance(grade, bool):
            return Observation(grade, Phrase("satisfy {}", name), str(reason or ""))
        if not (is_number(grade) and abs(grade) < float("inf")):
            wanted = "True or False, or that and a reason" if self.min is None else "a score"
            raise Unchecked(f"{name} must return {wanted}, not {show(result)[:50]}")
        if self.min is None:
            raise Unchecked(
                f"{name} returned the score {grade}: give the check a `min`, or return True or False"
            )
        found = Phrase("its score is {}", f"{grade:.4g}")
        wanted_score = Phrase("score at least {} in {}", show(self.min), name)
        return Observation(
            grade >= self.min, wanted_score, Phrase("{} ({})", found, str(reason)) if reason else found
        )

    def literals(self) -> Any:
        return ()


class PythonFunction(CodeCheck):
    """A Python function must accept the answer."""

    key = "python"

    @field_validator("value")
    @classmethod
    def _exists(cls, name: str, info: ValidationInfo) -> str:
        files: CheckFiles | None = info.context
        assert files
        return files.function(name)


class JavaScript(CodeCheck):
    """A JavaScript function or expression must accept the answer."""

    key = "javascript"

    @field_validator("value")
    @classmethod
    def _exists(cls, written: str, info: ValidationInfo) -> str:
        if not (match := _SCRIPT_FUNCTION.fullmatch(written.strip())):
            return written
        files: CheckFiles | None = info.context
        assert files
        files.existing(match["file"])
        return f"{match['file']}:{match['name'] or 'default'}"

    @property
    def is_expression(self) -> bool:
        return not _SCRIPT_FUNCTION.fullmatch(self.value)

    @property
    def functions(self) -> tuple[str, ...]:
        return (JAVASCRIPT_EXPRESSIONS if self.is_expression else self.value,)

    @property
    def code(self) -> tuple[str, ...]:
        return (*self.functions, self.value)

    @property
    def _source(self) -> dict[str, str]:
        return {"expression": self.value} if self.is_expression else {}
