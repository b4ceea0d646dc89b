"""Runs one of the user's check or execute functions, in a worker, on one revision's files."""

import json
from collections.abc import Sequence

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.checks.promptfoo_code import is_positional
from promptreg_action.providers.base import Provider, helper_settings
from promptreg_action.records import Answer, NoAnswer, Request
from promptreg_action.subjects.workers.providers import FunctionProvider
from promptreg_action.suite.config import Origin


class _CheckFunction(FunctionProvider):
    """A request's `vars` are the function's argument, and an answer's text is its result as JSON."""

    default_concurrency = 1  # the function may write to a file or a database
    is_a_model = False

    def identity(self) -> list[object]:
        return ["function", *super().identity()]

    def endpoint_key(self) -> object:
        return "function", self.settings.name

    def answer(self, requests: Sequence[Request]) -> list[Answer | NoAnswer]:
        (request,), name = requests, self.settings.name
        pair = [request.vars.get("output"), {"vars": request.vars.get("vars")}]
        reply = self.exchange(
            {"arguments": pair} if is_positional(request.vars) else {"argument": request.vars}
        )
        if isinstance(reply, NoAnswer):
            return [NoAnswer(f"{name}: {reply.reason}")]
        if reply.get("error"):
            return [NoAnswer(f"{name} raised {reply['error']}", raised=True)]
        return [Answer(json.dumps(reply.get("output"), ensure_ascii=False))]


def function_provider(name: str, snapshot: Snapshot, origin: Origin) -> Provider:
    kind = "python" if name.rpartition(":")[0].endswith(".py") else "command"
    return _CheckFunction(helper_settings(kind, name), snapshot, origin)
