"""The requests that reach a watched server, and the places of the values in them."""

import email
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote

from promptreg_action.checks.json_values import NOT_JSON, parse
from promptreg_action.subjects.application.outputs import events_of
from promptreg_action.subjects.application.visit import FORM, MULTIPART, cookies_in

Place = tuple[str | int, ...]  # keys and indexes; a list's last item is -1


@dataclass(eq=False)
class Seen:
    """This holds one request to the watched server, and the response to it."""

    port: int
    method: str
    target: str
    headers: dict[str, str]  # their names are in lower case
    content: bytes
    began: float = field(default_factory=time.monotonic)
    ended: float = math.inf
    status: int = 0
    response: bytes = b""
    cookies_set: dict[str, str] = field(default_factory=dict)

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def cookies(self) -> dict[str, str]:
        return cookies_in([each for each in self.headers.get("cookie", "").split(";") if each])

    @property
    def text(self) -> str:
        return self.response.decode(errors="replace")

    @cached_property
    def parts(self) -> dict[str, Any]:
        """Give the request as one value, with `path`, `parameters`, `headers` and `body`."""
        path, _, query = self.target.partition("?")
        return {
            "path": list(map(unquote, path.split("/")[1:])),
            "parameters": dict(parse_qsl(query, keep_blank_values=True)),
            "headers": self.headers,
            "body": self._body(),
        }

    def _body(self) -> Any:
        text = self.content.decode(errors="replace")
        if self.method == "GET" or (value := parse(text)) is not NOT_JSON:
            return None if self.method == "GET" else value
        if self.content_type == FORM:
            return dict(parse_qsl(text, keep_blank_values=True))
        if self.content_type == MULTIPART:
            form = email.message_from_string(f"Content-Type: {self.headers['content-type']}\n\n{text}")
            fields = (each for each in form.walk() if not each.is_multipart() and each.get_filename() is None)
            return {
                each.get_param("name", header="content-disposition"): each.get_payload() for each in fields
            }
        return text or {}

    def values_answered(self) -> Iterator[tuple[Place, Any]]:
        whole = parse(self.text)
        for value in events_of(self.text) if whole is NOT_JSON else [whole]:
            yield from leaves(value)


def nodes(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield place, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from nodes(item, (*place, key))
    for index, item in enumerate(value if isinstance(value, list) else ()):
        yield from nodes(item, (*place, -1 if index == len(value) - 1 else index))


def leaves(value: Any) -> Iterator[tuple[Place, Any]]:
    return ((place, each) for place, each in nodes(value) if not isinstance(each, dict | list))


def value_at(value: Any, place: Place) -> Any:
    """Give the value at a place, or None if there is no such place."""
    try:
        for step in place:
            value = None if isinstance(value, str) else value[step]
    except (LookupError, TypeError):
        return None
    return value


def name_of(place: Place) -> str:
    return next((step for step in reversed(place) if isinstance(step, str)), "")


def json_path(place: Place) -> str:
    def written(step: str | int) -> str:
        return f"[{step}]" if isinstance(step, int) else f".{step}" if step.isidentifier() else f"['{step}']"

    return "$" + "".join(map(written, place))
