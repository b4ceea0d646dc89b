"""A `Format` is one kind of request and reply. A `Protocol` is a vendor's formats, addresses and keys."""

import json
import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

from promptreg_action.checks.calls import read_call
from promptreg_action.protocols.streams import events_in, is_stream
from promptreg_action.records import Answer
from promptreg_action.values import document_text, listed

Json = dict[str, Any]
Variable = Callable[[str], str]  # looks one up as the application would, and gives "" if it is not set

_OWN_VALUES = ("args", "arguments", "response")  # of a tool; an id in there is data


class ToolCall(NamedTuple):
    """This is a tool call in a request or a reply, with the id that its result names."""

    id: object
    name: str
    arguments: Any


class Format:
    """A format reads one kind of request and reply. This base class stands for one that cannot be read.

    Cache keys are made from `described`, so a released format must keep describing its messages as it does.
    """

    route = "(?!)"  # matches the end of the path; a group, if there is one, holds the model's name
    system_keys: tuple[str, ...] = ("instructions", "system")
    turn_keys: tuple[str, ...] = ("messages", "input", "prompt")
    tool_keys: tuple[str, ...] = ("tools",)
    # These fields label a request, often at random, and have no say in the reply.
    labels: tuple[str, ...] = ("user", "metadata", "prompt_cache_key", "safety_identifier")

    def fits(self, path: str, body: Json) -> bool:
        return bool(body) and self.has_route(path)

    def has_route(self, path: str) -> bool:
        return re.search(f"(?:{self.route})$", path) is not None

    def model_in(self, path: str) -> str | None:
        found = re.search(f"(?:{self.route})$", path)
        return next(filter(None, found.groups()), None) if found else None

    def asks_a_model(self, body: Json) -> bool:
        """Say whether the reply is a model's answer, which `read` can give."""
        return False

    def is_stateless(self, body: Json) -> bool:
        """Say whether the request alone decides the reply, so that it can be cached."""
        return self.asks_a_model(body)

    def is_streamed(self, path: str, body: Json) -> bool:
        return bool(body.get("stream"))

    def refers_to_stored_replies(self, body: Json) -> bool:
        """Say whether the request builds on an earlier reply, which the vendor may have forgotten."""
        return False

    def without_labels(self, body: Json) -> Json:
        return {key: value for key, value in body.items() if key not in self.labels}

    def described(self, body: Json) -> Json:
        """Give a request for people to read: its messages as text, its tools and its settings."""
        system = [("system", self.system_in(body[key])) for key in self.system_keys if body.get(key)]
        turns = [turn for item in self.items(body) for turn in self._turns(item)]
        shown_apart = (*self.system_keys, *self.turn_keys, *self.tool_keys)
        return {
            "messages": [_message(role, said) for role, said in (*system, *turns)],
            "tools": self.tools(body),
            "settings": {k: v for k, v in self.without_labels(body).items() if k not in shown_apart},
        }

    def _turns(self, item: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(item, dict):
            yield "user", item
            return
        yield from (("tool", result) for _, result in self.results_in(item))
        yield from (("assistant", {call.name: call.arguments}) for call in self.calls_in(item))
        role, parts = self.said_in(item)
        if any(parts) and role not in (None, "tool"):
            yield str(role), parts

    def items(self, body: Json) -> list[Any]:
        return [item for key in self.turn_keys for item in listed(body.get(key))]

    def tools(self, body: Json) -> list[Any]:
        return [t.get("function", t) if isinstance(t, dict) else t for t in listed(body.get("tools"))]

    def system_in(self, written: Any) -> Any:
        return written

    def said_in(self, item: Json) -> tuple[object, list[Any]]:
        """Give one item's role, and its content apart from tool calls and their results."""
        return item.get("role"), listed(item.get("content"))

    def calls_in(self, item: Json) -> Iterator[ToolCall]:
        return iter(())

    def results_in(self, item: Json) -> Iterator[tuple[object, Any]]:
        return iter(())

    def results(self, body: Json) -> list[tuple[object, str]]:
        """List a request's tool results, each with the id of its call."""
        items = objects_in(self.items(body))
        return [(call, text_of(result)) for item in items for call, result in self.results_in(item)]

    def response_in(self, text: str) -> Any:
        """Parse a reply, whole or streamed. Like `read`, it may raise an error on one of another shape."""
        if (events := self.events(text)) is None:
            return json.loads(text)
        if failure := next((e for e in events if e.get("error") or e.get("type") == "error"), None):
            return {"error": failure.get("error") or failure}
        try:
            return self.assemble(events)
        except LookupError:
            return "a stream that broke off"

    def events(self, text: str) -> list[Json] | None:
        """Split a streamed reply into its events. Returns None if the reply is not a stream."""
        return events_in(text) if is_stream(text) else None

    def assemble(self, events: list[Json]) -> Any:
        """Add a stream's events up to a whole response. Raises LookupError if the stream broke off."""
        raise LookupError("this format has no stream")

    def read(self, response: Any, request: Json) -> Answer:
        """Read a reply. One of another shape may raise LookupError, TypeError or AttributeError."""
        raise LookupError("this format cannot be read")

    def calls(self, response: Any) -> list[ToolCall]:
        """List the tool calls in a response, with the ids by which `results` will refer to them."""
        return []

    def why_unfinished(self, response: Any) -> str | None:
        """Say why a response needs a step that only an application can take, such as asking again."""
        return None


class ModelFormat(Format):
    """This is the base of the formats in which a model answers."""

    def asks_a_model(self, body: Json) -> bool:
        return not body.get("background")  # then the reply is only a receipt


class Stateless(Format):
    """Such a request can be cached, though no model answers it in words. An embedding is one."""

    def __init__(self, route: str) -> None:
        self.route = route

    def is_stateless(self, body: Json) -> bool:
        return True

    def read(self, response: Any, request: Json) -> Answer:
        whole = response if isinstance(response, dict) else {}
        if whole.get("error"):
            raise LookupError("the response is an error")
        own_counts = (whole.get(key) for key in ("prompt_eval_count", "inputTextTokenCount"))
        tokens = usage_in(whole).get("prompt_tokens") or next(filter(None, own_counts), None)
        return Answer("", input_tokens=tokens, output_tokens=0)


class Protocol:
    """A protocol is one vendor's API.

    docs/routing.md says how these attributes route an application's calls.
    """

    name: str  # its key under `upstream`, if it has `variables`
    formats: Sequence[Format] = ()
    default_url = ""
    variables: tuple[str, ...] = ()  # from which clients take its address; the first is the vendor's own
    # Then its variables are set even if the user has not set them, and stand in for each other.
    is_always_routed = False
    address_ending = ""  # what the value of a variable has after the host
    # Requests are rerouted if they match both patterns. Python and JavaScript must read them alike.
    hosts: str
    paths = "/"
    key_names: tuple[str, ...] = ()
    key_parameters: tuple[str, ...] = ()  # of the query string
    has_http2_client_in_node = False  # which the proxy cannot serve

    def route(self, path: str) -> str:
        """Turn the path that a client adds to the proxy's address into the one to add to the upstream's."""
        return "/" + path.lstrip("/")

    def address(self, written: str) -> str:
        """Turn the value of one of its variables into a URL."""
        return written

    def placeholder_keys(self, variable: Variable) -> tuple[str, ...]:
        """Name the variables without which its SDKs do not start, for a user who has no key."""
        return self.key_names

    async def authenticated(
        self, method: str, url: str, headers: dict[str, str], content: bytes, variable: Variable
    ) -> dict[str, str]:
        """Give the headers for a request that goes to another address than the client sent it to."""
        return headers

    def check_installed(self) -> None:
        """Raise Refusal if sending its requests takes a package that is missing."""


def objects_in(value: Any) -> list[Json]:
    return [each for each in listed(value) if isinstance(each, dict)]


def kind_of(part: Any) -> Any:
    return part.get("type") if isinstance(part, dict) else None


def tool_call(written: Any, identifier: object) -> Iterator[ToolCall]:
    """Yield the call, unless it has no name."""
    if call := read_call(written):
        yield ToolCall(identifier, call.name, call.arguments or {})


def as_written(calls: Sequence[ToolCall]) -> list[Json]:
    """Give tool calls in the form that an `Answer` holds them."""
    return [
        {
            "name": name,
            "arguments": given if isinstance(given, str) else json.dumps(given, ensure_ascii=False),
        }
        for _, name, given in calls
    ]


def without_ids(body: Json, key: str, holders: Collection[str]) -> Json:
    """Drop the ids of tool calls from `body[key]`. They are in the objects that `holders` name."""

    def cleaned(value: Any, name: str) -> Any:
        if isinstance(value, list):
            return [cleaned(each, name) for each in value]
        if not isinstance(value, dict):
            return value
        dropped = ("id", "tool_call_id") if name in holders else ()
        return {k: v if k in _OWN_VALUES else cleaned(v, k) for k, v in value.items() if k not in dropped}

    return body | {key: cleaned(body.get(key), key)}


def text_of(content: Any) -> str:
    if isinstance(content, list) and not all(isinstance(part, int) for part in content):
        return "\n".join(map(text_of, content))
    if isinstance(content, dict) and kind_of(content):  # an image or a file shows as its kind
        return str(content.get("text", f"[{content['type']}]"))
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def usage_in(response: Any, *keys: str, under: str = "usage") -> Json:
    """No verdict depends on token counts, so those of an odd shape count as missing."""
    for key in (under, *keys):
        response = response.get(key) if isinstance(response.get(key), dict) else {}
    return dict(response)


def _message(role: str, said: Any) -> Json:
    """The text of documents is kept apart, because cache keys are made from the content."""
    documents = list(filter(None, map(document_text, listed(said))))
    return {
        "role": role,
        "content": sys.intern(text_of(said)),
        **({"documents": documents} if documents else {}),
    }
