"""Fills a case into the `run`, `url`, `headers` and `body` of an application."""

import json
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.records import Request
from promptreg_action.suite.app_settings import PLACEHOLDER, AppSettings, HttpStep, split_address, words_of
from promptreg_action.suite.model_settings import VARIABLE
from promptreg_action.values import listed

_WITH_THE_QUERY = {"messages", "ui_messages"}
_WITH_THE_HISTORY = {"history", *_WITH_THE_QUERY}
CARRY_A_CONVERSATION = {"session", *_WITH_THE_HISTORY}
COOKIE = "cookies."
_WHOLE = re.compile(r"\{\{\s*(?:\.\.\.)?([^{}]*?)\s*\}\}")
_SPREAD = re.compile(r"\{\{\s*\.\.\.")
_WHOLE_VARIABLE = re.compile(r"\$\{([A-Z][A-Z\d_]*)\}")
_PLACEHOLDER_OR_VARIABLE = re.compile(f"{PLACEHOLDER.pattern}|{VARIABLE.pattern}")


class Filler(NamedTuple):
    """This fills in placeholders and ${VARIABLE} in one pass, so that a query is never read as either."""

    values: Mapping[str, Any]
    variables: Mapping[str, str]

    def text(self, template: str, escape: Callable[[str], str] = str, *, has_variables: bool = False) -> str:
        def filled(match: re.Match[str]) -> str:
            if match[1] is not None:
                return escape(_as_text(self.values.get(match[1], "")))
            return (
                escape(self.variables[match[2]]) if has_variables and match[2] in self.variables else match[0]
            )

        return _PLACEHOLDER_OR_VARIABLE.sub(filled, template)

    def body(self, part: Any) -> Any:
        """A key whose value has not been saved yet is left out."""
        if isinstance(part, dict):
            return {key: self.body(item) for key, item in part.items() if not self._is_unset(item)}
        if not isinstance(part, str):
            return [item for each in part for item in self._items(each)] if isinstance(part, list) else part
        if whole := _WHOLE.fullmatch(part):
            return self.values.get(whole[1])
        return self.text(part, has_variables=bool(_WHOLE_VARIABLE.fullmatch(part)))

    def _items(self, part: Any) -> list[Any]:
        """In a list, {{ ...history }} stands for the items of the history."""
        return listed(self.body(part)) if isinstance(part, str) and _SPREAD.match(part) else [self.body(part)]

    def _is_unset(self, part: Any) -> bool:
        whole = _WHOLE.fullmatch(part) if isinstance(part, str) else None
        return whole is not None and whole[1] not in self.values

    def target(self, url: str) -> str:
        """Give a server's path and query string."""
        written = quote(split_address(url)[2], safe="/?&=%{}$ ")
        filled = self.text(written, lambda text: quote(text, safe=""), has_variables=True).replace(" ", "%20")
        return filled if filled.startswith("/") else f"/{filled}"

    def headers(self, written: Mapping[str, str]) -> dict[str, str]:
        own = {
            name.lower(): text
            for name, text in written.items()
            if self.values.keys() >= {*PLACEHOLDER.findall(text)}
        }
        return {name: self.text(text, has_variables=True) for name, text in own.items()}

    def with_values(self, more: Mapping[str, Any]) -> "Filler":
        return self._replace(values={**self.values, **more})


class AppInput(NamedTuple):
    """This holds one turn's input, in the form that each way in takes."""

    words: list[str]  # of a command
    stdin: str
    filler: Filler  # for a server, whose requests also hold what it answered before
    arguments: dict[str, Any]  # for a function
    session: str
    turn: int | None  # of a conversation, from 1


def names_in(app: AppSettings) -> set[str]:
    written = [app.run, app.headers, app.body, *([each.url, each.body, each.headers] for each in app.steps)]
    return set(PLACEHOLDER.findall(json.dumps(written, ensure_ascii=False)))


def holds_the_query(step: HttpStep) -> bool:
    return not {"query", *_WITH_THE_QUERY}.isdisjoint(PLACEHOLDER.findall(json.dumps([step.url, step.body])))


def variables_in(app: AppSettings) -> list[str]:
    """Name the environment variables that a server's requests hold."""
    bodies = re.findall(f'"{_WHOLE_VARIABLE.pattern}"', json.dumps([each.body for each in app.steps]))
    others = json.dumps([app.headers, *([each.url, each.headers] for each in app.steps)])
    return sorted({*bodies, *VARIABLE.findall(others)})


def app_request(app: AppSettings, case: Case, shared: dict[str, Any], place: Place) -> Request:
    """Make a case's first request. Raises UserError if the application would not get the case's input."""
    saved = (name for step in app.steps for name in step.save)
    known = [*_variables(case, shared), *sorted(CARRY_A_CONVERSATION), "uuid", *saved]
    names = {name for name in names_in(app) if not (app.start and name.startswith(COOKIE))}
    for name in sorted(names.difference(known)):
        raise UserError(
            f"`app` uses {{{{ {name} }}}}, which case '{case.name}' lacks", suggest(name, known), place
        )
    if (names or app.body is not None) and not names & {*_WITH_THE_QUERY, *case.variables}:
        raise UserError(f"`app` never uses the query of case '{case.name}'", "Add {{ query }} to it.", place)
    if case.history and (names or not app.call) and not names & _WITH_THE_HISTORY:
        problem = f"case '{case.name}' has a `history`, which the application would not get"
        raise UserError(problem, "Put {{ history }} or {{ messages }} into `body`.", place)
    # Only running shows whether a function has such a parameter, or a server sets a cookie.
    is_known_now = app.run or (app.call and app.body is not None)
    if case.script and is_known_now and names.isdisjoint(CARRY_A_CONVERSATION):
        raise cannot_converse(f"case '{case.name}'", place)
    return later_app_request(case, shared)


def cannot_converse(case: str, place: Place) -> UserError:
    problem = f"{case} is a conversation, and the application would not know of the earlier turns"
    remedy = "Give it {{ history }} or {{ messages }}, or {{ session }} if it keeps the history itself."
    return UserError(problem, remedy, place)


def later_app_request(case: Case, shared: dict[str, Any]) -> Request:
    """An application that keeps a session need not take the history that a later turn has."""
    messages = [*case.history, {"role": "user", "content": case.query}]
    return Request(messages, _variables(case, shared), attachments=case.attachments)


def _variables(case: Case, shared: dict[str, Any]) -> dict[str, Any]:
    return {**shared, **(case.variables if case.query_name else case.vars)}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def app_input(
    app: AppSettings, request: Request, session: str, turn: int | None, variables: Mapping[str, str]
) -> AppInput:
    *history, last = request.messages
    ui_messages = [
        {
            "id": f"{session}-{number}",
            "role": each["role"],
            "parts": [{"type": "text", "text": each["content"]}],
        }
        for number, each in enumerate(request.messages)
        if each["role"] != "tool" and each["content"]
    ]
    own = {"history": history, "messages": request.messages, "ui_messages": ui_messages}
    filler = Filler({**own, "session": session, "uuid": str(uuid.uuid4()), **request.vars}, variables)
    body, alone = filler.body(app.body), "" if PLACEHOLDER.search(app.run or "") else f"{last['content']}\n"
    return AppInput(
        words=list(map(filler.text, words_of(app.run or ""))),
        stdin=alone if body is None else f"{_as_text(body)}\n",
        filler=filler,
        arguments={
            "query": request.vars.get("query"),
            "vars": request.vars,
            "history": history,
            "body": body,
        },
        session=session,
        turn=turn,
    )
