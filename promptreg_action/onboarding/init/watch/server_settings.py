"""Turns the requests that a server got into the `before`, `url`, `headers`, `body` and `save` of a config."""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote, unquote

from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.onboarding.init.watch.messages import Message, spaced
from promptreg_action.onboarding.init.watch.traffic import (
    Place,
    Seen,
    json_path,
    leaves,
    name_of,
    nodes,
    value_at,
)
from promptreg_action.subjects.application.visit import FORM, MULTIPART
from promptreg_action.suite.app_templates import COOKIE

_FROM_ANY_BROWSER = re.compile(
    r"host|content-.*|accept.*|user-agent|sec-.*|origin|referer|cookie|priority|pragma|cache-control|dnt|te"
    r"|if-.*|upgrade-.*|x-forwarded-.*|forwarded|via|traceparent|baggage|sentry-trace|x-request-id|x-stainless-.*"
)
_SECRET = re.compile(
    r"(?i)pass(word|wd|phrase|code)?$|pwd|secret|token$|(^|api|access|private)[_-]?key$|auth(orization)?$|csrf|xsrf|jwt|^otp$"
)
_LOGIN = re.compile("(?i)user|mail|login|account")
_LOGIN_COOKIE = re.compile("(?i)sess|auth|token|jwt|sid|login")
_ID_NAME = re.compile(r"(?i:^|.*[_-])(?i:id|uuid)|.*Id|.*ID")
_SESSION_NAME = re.compile(r"(?i)(.*[_-])?(session|thread|conversation|chat)s?[_-]?(id)?")
_RANDOM = re.compile(r"(?=.*\d)[\w-]{10,}|(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d]{16,}", re.ASCII)
_UUID = re.compile(r"(?i)[\da-f]{8}(-?[\da-f]{4}){4}[\da-f]{8}")
_EMAIL = re.compile(r"[\w.+-]+@[\w-]+(\.[\w-]+)+")
# By where the last message has its text.
_LISTS_OF_MESSAGES: dict[Place, str] = {(-1, "content"): "messages", (-1, "parts", -1, "text"): "ui_messages"}
_EMPTY = (None, "", 0, "undefined", "null")
_SCHEME = re.compile(r"(?:(?:Bearer|Basic|Token) )?")


class ServerSettings:
    """This works out which values of the recorded requests are fixed, and which become placeholders."""

    def __init__(
        self,
        conversations: Sequence[Sequence[Message]],
        query: Place,
        requests: Sequence[Seen],
        redactor: Redactor,
        *,
        has_fixed_port: bool,
    ) -> None:
        self.secrets: dict[str, str] = {}  # by the variable that stands for each
        self._turns = next((each for each in conversations if each[1:]), conversations[0])
        self._first, self._query = self._turns[0], query
        self._messages = {each.request for own in conversations for each in own}
        self._requests, self._redactor, self._has_fixed_port = requests, redactor, has_fixed_port
        self._steps: dict[Seen, dict[str, Any]] = {}
        self._saved: dict[tuple[Seen, Place], str] = {}
        if self._first.request is not self._first.answered_by:
            self._require(self._first.request)
        own = self._written(self._first.answered_by)
        before = [self._with_saves(self._steps[each], each) for each in requests if each in self._steps]
        own = self._with_saves(own, self._first.answered_by)
        self.settings: dict[str, Any] = {**({"before": before} if before else {}), **own}
        self.sets_a_cookie = any(each.cookies_set for each in self._messages)

    def _with_saves(self, written: dict[str, Any], request: Seen) -> dict[str, Any]:
        saves = {name: json_path(place) for (source, place), name in self._saved.items() if source is request}
        return written | ({"save": saves} if saves else {})

    def _written(self, request: Seen) -> dict[str, Any]:
        parts = copy.deepcopy(request.parts)
        parts["headers"] = {k: v for k, v in request.headers.items() if not _FROM_ANY_BROWSER.fullmatch(k)}
        if is_the_message := request is self._first.request:
            for place, placeholder in self._placeholders():
                _put(parts, place, placeholder)
        is_a_login = not is_the_message and any(
            re.search("(?i)pass|pwd", name_of(p)) for p, _ in leaves(parts)
        )
        for place, value in list(leaves(parts)):
            if value not in _EMPTY and not isinstance(value, bool | float) and "{{" not in str(value):
                _put(parts, place, self._in_place_of(value, place, request, is_a_login))
        parameters = "&".join(f"{_escaped(k)}={_escaped(v)}" for k, v in parts["parameters"].items())
        path = "/".join(map(_escaped, parts["path"])) + f"?{parameters}" * bool(parameters)
        headers = parts["headers"] | self._other_headers(request)
        host = "localhost" if request.headers.get("host", "").startswith("localhost") else "127.0.0.1"
        return {
            "url": f"http://{host}:{request.port if self._has_fixed_port else '{port}'}/{path}",
            **({"headers": headers} if headers else {}),
            **({} if parts["body"] is None else {"body": parts["body"]}),
        }

    def _placeholders(self) -> Iterator[tuple[Place, Any]]:
        """Give the places of the query, of the history, and of an id that the first answer hands out."""
        first, query = self._first.request.parts, self._query
        yield query, "{{ query }}"
        for ending, placeholder in _LISTS_OF_MESSAGES.items():
            place = query[: -len(ending)]
            turns = value_at(first, place) if query == (*place, *ending) else []
            is_of_that_shape = placeholder == "messages" or value_at(first, (*query[:-1], "type"))
            *opening_lines, last = turns or [{}]
            if last.get("role") == "user" and is_of_that_shape and self._resends(place):
                yield from _after(opening_lines, place, placeholder)
        if len(self._turns) < 2:
            return
        opening, follow_up = self._turns[:2]
        queries = [each.query_at(query) for each in (opening, follow_up)]
        for place, value in nodes(follow_up.request.parts):
            said = (
                [each.get("content") for each in value if isinstance(each, dict)]
                if isinstance(value, list)
                else []
            )
            if queries[0] in said and "role" in value[0] and place != query[: len(place)]:
                name = "messages" if queries[1] in said else "history"
                yield from _after(value[: said.index(queries[0])], place, name)
            elif _is_an_id(value, place) and value != value_at(opening.request.parts, place):
                source = next((p for p, given in opening.request.values_answered() if given == value), None)
                if source and place[0] != "path" and not any(isinstance(step, int) for step in place):
                    yield place, self._save(opening.request, source, name_of(place))

    def _resends(self, place: Place) -> bool:
        """Say whether a follow-up holds the earlier turns there. Without one, that is the usual way."""
        lengths = [len(value_at(each.request.parts, place) or ()) for each in self._turns[:2]]
        return len(lengths) < 2 or lengths[1] > lengths[0]

    def _in_place_of(self, value: str | int, place: Place, request: Seen, is_a_login: bool) -> Any:
        name = name_of(place) if place[0] != "path" else ""
        scheme = match[0] if isinstance(value, str) and (match := _SCHEME.match(value)) else ""
        own = str(value).removeprefix(scheme)
        is_secret = isinstance(value, str) and bool(
            _SECRET.search(name) or self._redactor.text(value) != value
        )
        others = self._messages - {self._first.request}
        earlier = [each for each in self._requests if each.began < request.began and each not in others]
        if is_secret or _is_an_id(value, place):
            if cookie := next(
                (k for e in earlier for k, v in e.cookies_set.items() if unquote(v) == own), None
            ):
                return f"{scheme}{{{{ {COOKIE}{cookie} }}}}"
            # An id in a listing is that of something which was there before, and stays as it is.
            for source in (
                each for each in reversed(earlier) if is_secret or each.method == "POST" or _is_new(each, own)
            ):
                given = (
                    p for p, v in source.values_answered() if str(v) == own and (is_secret or _is_an_id(v, p))
                )
                if (at := next(given, None)) and own not in (str(v) for _, v in leaves(source.parts)):
                    self._require(source)
                    return scheme + self._save(source, at, name_of(at))
        if is_secret or (is_a_login and _LOGIN.search(name)):
            return scheme + self._variable(name or "token", own)
        if placeholder := self._made_by_the_client(value, place, request):
            for source in (
                e for e in earlier if e.method == "POST" and own in (v for _, v in leaves(e.parts))
            ):
                self._require(source)
            return placeholder
        return "user@example.com" if _EMAIL.fullmatch(own) and spaced(own) not in self._first.sent else value

    def _made_by_the_client(self, value: str | int, place: Place, request: Seen) -> str | None:
        if not isinstance(value, str):
            return None
        if request is not self._first.request:
            own = (
                p for p, each in leaves(self._first.request.parts) if each == value and _is_an_id(value, p)
            )
            return next((self._made_by_the_client(value, p, self._first.request) for p in own), None)
        in_turns, in_all = (
            {str(value_at(each.parts, place)) for each in requests}
            for requests in ([each.request for each in self._turns], self._messages)
        )
        if not (is_named := place[0] != "path" and _SESSION_NAME.fullmatch(name_of(place))) and not (
            _is_an_id(value, place)
            and (len(in_all) > 1 or len(self._messages) == 1)
            and _RANDOM.fullmatch(value)
        ):
            return None
        return "{{ uuid }}" if len(in_turns) > 1 and not is_named else "{{ session }}"

    def _other_headers(self, request: Seen) -> dict[str, str]:
        found, accepted = {}, request.headers.get("accept", "")
        if request.content_type in (FORM, MULTIPART, "text/plain"):
            found["content-type"] = request.content_type
        if "stream" in accepted or "ndjson" in accepted:
            found["accept"] = accepted
        unexplained = []
        for name, value in request.cookies.items():
            setters = [each for each in self._requests if name in each.cookies_set]
            earlier = [each for each in setters if each.began < request.began and each not in self._messages]
            for source in (each for each in earlier if each is earlier[0] or each.method == "POST"):
                self._require(source)
            # A browser also sends the cookies of other applications on localhost.
            unexplained += [f"{name}={value}"] if not setters and _LOGIN_COOKIE.search(name) else []
        return found | ({"cookie": self._variable("cookie", "; ".join(unexplained))} if unexplained else {})

    def _require(self, request: Seen) -> None:
        if request not in self._steps and request.method in ("GET", "POST") and request.status < 400:
            self._steps[request] = self._written(request)

    def _save(self, source: Seen, place: Place, name: str) -> str:
        name = re.sub(r"\W", "_", name) or "value"
        is_taken = name in (*self._saved.values(), "query", "session", "history", "messages", "uuid")
        name = self._saved.setdefault((source, place), f"{name}_{len(self._saved) + 1}" if is_taken else name)
        return f"{{{{ {name} }}}}"

    def _variable(self, name: str, value: str) -> str:
        words = re.findall("[A-Z]?[a-z]+|[A-Z]+", name.removeprefix("x-").replace("authorization", "token"))
        variable = "_".join(["TEST", *words]).upper()
        if self.secrets.setdefault(variable, value) != value:
            self.secrets[variable := f"{variable}_{len(self.secrets)}"] = value
        return f"${{{variable}}}"


def _after(opening_lines: list[Any], place: Place, name: str) -> Iterator[tuple[Place, Any]]:
    """A front end may start each conversation with a system message or a greeting, which must stay."""
    if all(isinstance(each, dict) and each.get("role") != "user" for each in opening_lines):
        yield (
            place,
            [*copy.deepcopy(opening_lines), f"{{{{ ...{name} }}}}"] if opening_lines else f"{{{{ {name} }}}}",
        )


def _is_an_id(value: Any, place: Place) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        return False
    if place[:1] == ("path",):
        return bool(_RANDOM.fullmatch(str(value)) or str(value).isdecimal())
    name = name_of(place)
    return bool(_ID_NAME.fullmatch(name) or _SESSION_NAME.fullmatch(name) or _UUID.fullmatch(str(value)))


def _is_new(source: Seen, value: str) -> bool:
    """Say whether a response to a GET hands out this one id, as /session/new does."""
    return any(
        str(given) == value and -1 not in at and len(at) <= 2 for at, given in source.values_answered()
    )


def _put(whole: Any, place: Place, value: Any) -> None:
    if (parent := value_at(whole, place[:-1])) is not None and not isinstance(parent, str):
        parent[place[-1]] = value


def _escaped(text: str) -> str:
    return text if text.startswith(("{{", "${")) else quote(text, safe="")
