"""Hides the path of an instance's copy, which differs in every run, from cache keys and traces."""

import json
from dataclasses import replace
from pathlib import Path

from promptreg_action.records import Answer

PLACEHOLDER = "/promptreg-copy"


class Mask:
    def __init__(self, root: Path) -> None:
        self._root, self._in_json = str(root), json.dumps(str(root))[1:-1]

    def in_text(self, text: str) -> str:
        return text.replace(self._root, PLACEHOLDER)

    def in_json(self, text: str) -> str:
        return text.replace(self._in_json, PLACEHOLDER)

    def undone(self, json_text: str) -> str:
        return json_text.replace(PLACEHOLDER, self._in_json)

    def in_reply(self, reply: Answer) -> Answer | None:
        """Returns None if the model did not repeat the path."""
        (step,) = reply.steps
        if self._in_json not in (written := json.dumps([reply.text, reply.tool_calls, step.args])):
            return None
        text, tool_calls, arguments = json.loads(self.in_json(written))
        response = step.response | {"text": self.in_json(step.response["text"])}
        return replace(
            reply, text=text, tool_calls=tool_calls, steps=[replace(step, args=arguments, response=response)]
        )
