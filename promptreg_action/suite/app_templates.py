"""Fills a case into the `run`, `url` and `body` of an application."""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

from promptreg_action.checks.cases import Case
from promptreg_action.errors import Place, UserError, suggest
from promptreg_action.records import Request
from promptreg_action.suite.app_settings import PLACEHOLDER, AppSettings, words_of

_ALWAYS_KNOWN = ("history", "messages", "session")


class AppInput(NamedTuple):
    words: list[str]  # of a command
    stdin: str
    target: str  # a server's path and query string
    body: Any
    arguments: dict[str, Any]  # for a function
    session: str
    turn: int | None  # of a conversation, from 1


def _names(app: AppSettings) -> set[str]:
    return set(PLACEHOLDER.findall(json.dumps([app.run, app.url, app.body], ensure_ascii=False)))


def app_request(app: AppSettings, case: Case, shared: dict[str, Any], place: Place) -> Request:
    """Raises UserError if the application would not get the case's input."""
    names, known = _names(app), [*_variables(case, shared), *_ALWAYS_KNOWN]
    for name in sorted(names.difference(known)):
        raise UserError(
            f"`app` uses {{{{ {name} }}}}, which case '{case.name}' lacks", suggest(name, known), place
        )
    if (names or app.body is not None) and not names & {"messages", *case.variables}:
        raise UserError(f"`app` never uses the query of case '{case.name}'", "Add {{ query }} to it.", place)
    if case.history and (names or not app.call) and not names & {"history", "messages"}:
        problem = f"case '{case.name}' has a `history`, which the application would not get"
        raise UserError(problem, "Put {{ history }} or {{ messages }} into `body`.", place)
    if case.script and (names or not app.call or app.body is not None) and names.isdisjoint(_ALWAYS_KNOWN):
        problem = (
            f"case '{case.name}' is a conversation, and the application would not know of the earlier turns"
        )
        remedy = "Give it {{ history }} or {{ messages }}, or {{ session }} if it keeps the history itself."
        raise UserError(problem, remedy, place)
    return later_app_request(case, shared)


def later_app_request(case: Case, shared: dict[str, Any]) -> Request:
    """An application that keeps a session need not take the history that a later turn has."""
    messages = [*case.history, {"role": "user", "content": case.query}]
    return Request(messages, _variables(case, shared), attachments=case.attachments)


def _variables(case: Case, shared: dict[str, Any]) -> dict[str, Any]:
    return {**shared, **(case.variables if case.query_name else case.vars)}


def app_input(app: AppSettings, request: Request, session: str, turn: int | None = None) -> AppInput:
    *history, last = request.messages
    values = {"history": history, "messages": request.messages, "session": session, **request.vars}

    def as_text(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def fill(text: str, escape: Callable[[str], str] = str) -> str:
        return PLACEHOLDER.sub(lambda match: escape(as_text(values[match[1]])), text)

    def filled(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: filled(item) for key, item in part.items()}
        if not isinstance(part, str):
            return list(map(filled, part)) if isinstance(part, list) else part
        return values[whole[1]] if (whole := re.fullmatch(r"\{\{\s*([^{}]*?)\s*\}\}", part)) else fill(part)

    body = filled(app.body)
    alone = "" if PLACEHOLDER.search(app.run or "") else f"{last['content']}\n"
    target = quote((app.url or "").partition("{port}")[2] or "/", safe="/?&=%{} ")
    return AppInput(
        words=list(map(fill, words_of(app.run or ""))),
        stdin=alone if body is None else f"{as_text(body)}\n",
        target=fill(target, lambda text: quote(text, safe="")).replace(" ", "%20"),
        body=body,
        arguments={
            "query": request.vars.get("query"),
            "vars": request.vars,
            "history": history,
            "body": body,
        },
        session=session,
        turn=turn,
    )
