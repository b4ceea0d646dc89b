"""`transform`: the user's code changes the answer before a check sees it."""

import json
from dataclasses import replace
from typing import Any

from promptreg_action.checks.base import Check
from promptreg_action.checks.function import CodeCheck
from promptreg_action.checks.json_values import parse
from promptreg_action.checks.replies import FunctionRaised, Reply
from promptreg_action.phrase import Phrase


class Transformed(Check):
    """This applies another check to the answer after the user's code has changed it."""

    key = "transform"
    is_opaque = True
    value: tuple[CodeCheck, ...]  # each is only called, and grades nothing
    inner: Check

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def forbids(self) -> bool:
        return self.inner.forbids

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(name for each in (*self.value, self.inner) for name in each.functions)

    @property
    def code(self) -> tuple[str, ...]:
        return tuple(code for each in (*self.value, self.inner) for code in each.code)

    def described(self) -> list[Any]:
        return [self.key, [step.value for step in self.value], self.inner.described()]

    def claim(self) -> str:
        return f"after {', '.join(str(step.value) for step in self.value)}: {self.inner.claim()}"

    def literals(self) -> Any:
        return self.inner.literals()

    def failure(self, reply: Reply) -> Phrase | None:
        for step in self.value:
            try:
                result = step.called_with_the_output(reply)
            except FunctionRaised as error:  # most often, because the answer is not JSON
                return Phrase("could not be transformed: {}", str(error))
            if result is None:
                return Phrase("has nothing under {}", step.value)
            compact = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
            text = result if isinstance(result, str) else compact
            answer = replace(reply.answer, text=text)
            reply = reply._replace(answer=answer, text=text.strip(), value=parse(text), transformed=result)
        return self.inner.failure(reply)
