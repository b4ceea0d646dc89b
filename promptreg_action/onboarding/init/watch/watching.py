"""Runs the user's command in a copy of the repository, as a check would, while they use the application."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from promptreg_action.engine.jobs import Job
from promptreg_action.engine.model_calls import CaseCalls, Gateway
from promptreg_action.engine.models import Models
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.watch.console import Console
from promptreg_action.onboarding.init.watch.messages import Message, messages_in
from promptreg_action.onboarding.init.watch.relay import Relay
from promptreg_action.onboarding.init.watch.traffic import Seen
from promptreg_action.phrase import Phrase, Quoted
from promptreg_action.providers.client import in_the_background
from promptreg_action.records import NoAnswer, Request
from promptreg_action.sandbox.ports import MovedPorts, free_port
from promptreg_action.sandbox.program import Program
from promptreg_action.subjects.application.masking import Mask
from promptreg_action.subjects.application.routes import Rerouting
from promptreg_action.subjects.application.session import Exchange, Session
from promptreg_action.subjects.application.side import ApplicationSide
from promptreg_action.text import clip

Say = Callable[[Phrase], None]
_REQUESTS = ("ask it a question", "send a follow-up in the same conversation", "ask in a new conversation")
_ANY_MODEL_HOST = Rerouting(r"[^/]+/(.*/)?(chat/completions|v1/messages|v1/responses)$", None, None)
SECONDS_BEFORE_A_HINT = 45
SECONDS_FOR_THE_LAST_REPLY = 1  # to reach the browser, and for a front end's own request to end


class Observed(NamedTuple):
    """This holds all that was seen while the application ran."""

    requests: list[Seen]
    calls: list[Exchange]  # to models
    printed: str  # on stdout
    typed: str
    status: int | None  # None if it was still running
    files_read: frozenset[str]
    read_elsewhere: frozenset[Path]  # outside the repository


def watch(side: ApplicationSide, models: Models, redactor: Redactor, say: Say) -> Observed:
    """Run the command until it ends, until a server has had three messages, or until Ctrl-C."""
    code = side.code
    code.routes.reroutings.append(_ANY_MODEL_HOST)
    with ExitStack() as stack:
        stack.callback(code.close)
        code.prepare()
        copy, line, gateway = code.new_copy(), code.new_line(), stack.enter_context(closing(Gateway(models)))
        case = Job(side.responder, lambda: Request([], {}), redactor, oldest=models.scheduler.began)
        line.session = session = Session(CaseCalls(gateway, case), Mask(copy.root), lambda *_: False)
        moved = MovedPorts(copy.log.file.with_name("watched-ports"))
        variables = code.pointing.variables(line.url, copy.log.file.with_name("watched-traffic"))
        if has_a_placeholder := any("{port}" in word for word in code.words):
            variables["PORT"] = str(port := free_port())
            moved.add(free_port(), ("127.0.0.1", port))
        words = [copy.relocated(word).replace("{port}", variables.get("PORT", "")) for word in code.words]
        variables |= {} if has_a_placeholder else moved.variables(redirects=False)
        relay, console = stack.enter_context(closing(Relay(moved))), stack.enter_context(closing(Console()))
        try:
            program = copy.program(copy.located(words), variables, console.stdin)
        except OSError as error:
            problem = f"cannot start '{words[0]}': {error.strerror}"
            raise UserError(problem, "Give the command as you would type it in this folder.") from error
        with suppress(KeyboardInterrupt):
            _follow(program, console, relay, session, say)
        console.exchange(program)
        status, printed = program.wait(0), session.mask.in_text(program.output())
        in_the_background(session.end(code.app.timeout if status == 0 else 0)).result()
        typed = console.typed.decode(errors="replace")
        files = copy.log.paths(), copy.log.elsewhere()
        return Observed(list(relay.seen), session.exchanges, printed, typed, status, *files)


def _follow(program: Program, console: Console, relay: Relay, session: Session, say: Say) -> None:
    hint_at, end_at = time.monotonic() + SECONDS_BEFORE_A_HINT, float("inf")
    is_serving, ended, shown, failures = False, 0, list[Message](), set[str]()
    while program.wait(0.05) is None and time.monotonic() < end_at:
        console.exchange(program)
        for port in relay.open_new_ports():
            say(Phrase("Watching http://localhost:{}", port))
            if not is_serving:
                say(Phrase(f"Use the application as usual, and {_REQUESTS[0]}. Ctrl-C ends this early."))
            is_serving = True
        if time.monotonic() > hint_at and not (is_serving or session.exchanges):
            say(
                Phrase(
                    "No server is in sight yet. If yours is up, press Ctrl-C, and give its port as {{port}}."
                )
            )
            hint_at = float("inf")
        for reason in {e.result.reason for e in session.exchanges if _has_failed(e)} - failures:  # type: ignore[union-attr]
            say(Phrase("A model call failed: {}", reason))
            failures.add(reason)
        if ended == (ended := sum(each.ended < float("inf") for each in relay.seen)):
            continue
        for message in messages_in(list(relay.seen), list(session.exchanges)):
            if len(shown) < len(_REQUESTS) and all(message.likely_query != e.likely_query for e in shown):
                shown.append(message)
                say(_progress(message, len(shown)))
        if len(shown) == len(_REQUESTS):
            end_at = min(end_at, time.monotonic() + SECONDS_FOR_THE_LAST_REPLY)


def _has_failed(exchange: Exchange) -> bool:
    is_over = exchange.ended < float("inf") and not exchange.abandoned.is_set()
    return is_over and isinstance(exchange.result, NoAnswer) and not exchange.call.is_a_probe


def _progress(message: Message, number: int) -> Phrase:
    following = f" Now {_REQUESTS[number]}." if number < len(_REQUESTS) else ""
    route = f"{message.request.method} {message.request.target.partition('?')[0]}"
    query = Quoted(clip(message.likely_query, 60))
    return Phrase(f"Message {number} of {len(_REQUESTS)}: {{}}, in {{}}.{following}", query, route)
