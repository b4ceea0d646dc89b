"""Hides what differs in every run from cache keys and traces: the path of the copy, and the session's id."""

import json
import re
from dataclasses import replace
from pathlib import Path

from promptreg_action.records import Answer

PLACEHOLDER = "/promptreg-copy"
SESSION = (
    "5e551011-0000-0000-0000-000000000000"  # as long as an id, so that it fits where a stream splits one
)
_FRAGMENT = re.compile(r'"(\w+)":\s*"((?:[^"\\]|\\.)*)"')


class Mask:
    """A mask replaces the copy's path and the session's id with fixed text, and back."""

    def __init__(self, root: Path, session: str = SESSION) -> None:
        self._root, self._in_json, self._session = str(root), json.dumps(str(root))[1:-1], session

    def in_text(self, text: str) -> str:
        return text.replace(self._root, PLACEHOLDER).replace(self._session, SESSION)

    def in_json(self, text: str) -> str:
        return text.replace(self._in_json, PLACEHOLDER).replace(self._session, SESSION)

    def undone(self, json_text: str) -> str:
        return _across_events(json_text.replace(PLACEHOLDER, self._in_json), SESSION, self._session)

    def with_the_session(self, text: str) -> str:
        return text.replace(SESSION, self._session)

    def has_the_path(self, reply: Answer) -> bool:
        return self._in_json in _written(reply)

    def in_reply(self, reply: Answer) -> Answer:
        (step,) = reply.steps
        if (masked := self.in_json(written := _written(reply))) == written:
            return reply
        text, tool_calls, (arguments,) = json.loads(masked)
        whole = _across_events(self.in_json(step.response["text"]), self._session, SESSION)
        step = replace(step, args=arguments, response=step.response | {"text": whole})
        return replace(reply, text=text, tool_calls=tool_calls, steps=[step])


def _written(reply: Answer) -> str:
    return json.dumps([reply.text, reply.tool_calls, [step.args for step in reply.steps]])


def _across_events(text: str, old: str, new: str) -> str:
    """Replace an id with one of the same length, even where a stream gives it in several pieces."""
    text = text.replace(old, new)
    pieces: dict[str, list[re.Match[str]]] = {}
    for match in _FRAGMENT.finditer(text):
        pieces.setdefault(match[1], []).append(match)
    for own in pieces.values():
        if old in (joined := "".join(match[2] for match in own)):
            characters, places = list(text), (n for match in own for n in range(*match.span(2)))
            for place, character in zip(places, joined.replace(old, new), strict=True):
                characters[place] = character
            text = "".join(characters)
    return text
