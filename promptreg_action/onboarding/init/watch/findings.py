"""Works out an application's settings and first cases from what was seen. The user confirms each guess."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.watch.answers import answer_paths, is_from_the_model
from promptreg_action.onboarding.init.watch.messages import (
    ModelTraffic,
    conversations_of,
    messages_in,
    query_places,
    spaced,
)
from promptreg_action.onboarding.init.watch.server_settings import ServerSettings
from promptreg_action.onboarding.init.watch.traffic import json_path
from promptreg_action.onboarding.init.watch.watching import Observed
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.subjects.application.outputs import answer_in, without_the_query
from promptreg_action.suite.app_settings import PLACEHOLDER
from promptreg_action.suite.app_templates import CARRY_A_CONVERSATION
from promptreg_action.text import clip

MOST_OPTIONS = 6
# Gets what is being picked, and the options with the likeliest first. Gives the index of one.
Pick = Callable[[str, Sequence[str]], int]


class Turn(NamedTuple):
    """A turn is one message that was seen, with its answer and its model calls."""

    query: str
    answer: str
    traffic: ModelTraffic


class Findings(NamedTuple):
    """These are the settings and the conversations that watching has found."""

    app: dict[str, Any]
    conversations: list[list[Turn]]
    secrets: dict[str, str]
    notes: list[Phrase]
    is_exact: bool = True  # else a replay's output is only a part of what was seen


def findings_in(observed: Observed, words: Sequence[str], redactor: Redactor, pick: Pick) -> Findings:
    """Work out the settings from what was seen. Raises UserError if no message reached a model."""
    calls = [each for each in observed.calls if each.call.asks_a_model]
    if not (answered := [each for each in calls if isinstance(each.result, Answer)]):
        raise _no_reply([each.result for each in calls if isinstance(each.result, NoAnswer)], observed.status)
    if observed.requests:
        return _of_a_server(observed, words, redactor, pick)
    return _of_a_command(observed, ModelTraffic(answered), words, pick)


def _no_reply(failures: Sequence[NoAnswer], status: int | None) -> UserError:
    if failures:
        remedy = failures[-1].refusal.remedy if failures[-1].refusal else "Fix that, and run this again."
        return UserError(f"the application's model call failed: {failures[-1].reason}", remedy)
    if status:
        remedy = "It ran in a copy of the repository. Check that it runs by itself, in this folder."
        return UserError(f"the command exited with status {status} before it called a model", remedy)
    remedy = (
        "Send it a message that needs the model, and switch off any cache of its own. "
        "docs/routing.md lists the clients that promptreg can see."
    )
    return UserError("no model call was seen, so nothing was written", remedy)


def _of_a_server(observed: Observed, words: Sequence[str], redactor: Redactor, pick: Pick) -> Findings:
    if not (messages := messages_in(observed.requests, observed.calls)):
        remedy = (
            "That happens if the message goes over a WebSocket, as in Streamlit, or to a background job. "
            "Test the function behind it: promptreg init --app FILE:FUNCTION"
        )
        raise UserError("a model was called, but not during a request that held the message", remedy)
    places = query_places(messages)[:MOST_OPTIONS]
    examples = (next(m.query_at(place) for m in messages if place in m.candidates) for place in places)
    place = places[
        pick("query", [_option(json_path(p)[2:], e) for p, e in zip(places, examples, strict=True)])
    ]
    conversations = conversations_of(messages, place)
    is_fixed = not any("{port}" in word for word in words)
    server = ServerSettings(conversations, place, observed.requests, redactor, has_fixed_port=is_fixed)
    path, notes = _answer_path([(m.answered_by.text, m) for own in conversations for m in own], pick)
    app = {
        "start": shlex.join(words),
        **server.settings,
        **({"answer": path} if path else {}),
        "concurrency": 2,
    }
    names = set(PLACEHOLDER.findall(str(app)))
    if not (names & CARRY_A_CONVERSATION or app.keys() & {"before", "save"} or server.sets_a_cookie):
        note = "The follow-up is left out: promptreg cannot write this server's form of history."
        notes += [Phrase(note)] * any(each[1:] for each in conversations)
        conversations = [each[:1] for each in conversations]
    turns = [[_turn(m.query_at(place), m.answered_by.text, path, m) for m in own] for own in conversations]
    if all(spaced(each.query) in spaced(each.answer) for own in turns for each in own):
        notes.append(Phrase("The answer holds the query too, so a check may find its words there."))
    return Findings(app, turns, server.secrets, notes)


def _of_a_command(observed: Observed, traffic: ModelTraffic, words: Sequence[str], pick: Pick) -> Findings:
    if observed.status:
        raise UserError(f"the command exited with status {observed.status}", "Fix that, and run this again.")
    lines = [each.strip() for each in observed.typed.splitlines() if each.strip()]
    # The value of an option, the last arguments together, or a line that was typed.
    options: dict[tuple[int, int], str] = {
        (n, n + 1): words[n].split("=", words[n][:1] == "-")[-1] for n in range(1, len(words))
    }
    plain = next((n + 1 for n in reversed(range(len(words))) if " " in words[n] or words[n][:1] == "-"), 1)
    options |= {(n, len(words)): " ".join(words[n:]) for n in range(plain, len(words) - 1)}
    options |= {(-1, n): line for n, line in enumerate(lines)}
    scores = {at: score for at, text in options.items() if (score := traffic.likeness_to_a_query(text))}
    if not (
        ranked := sorted(scores, key=lambda at: (-round(scores[at]), -scores[at] * (at[0] > 0)))[
            :MOST_OPTIONS
        ]
    ):
        remedy = 'Give it the question as an argument, as in: promptreg init -- python cli.py "a question"'
        raise UserError("nothing that the command was given reached the model", remedy)
    labels = [_option("stdin" if at[0] < 0 else f"argument {at[0]}", options[at]) for at in ranked]
    start, end = chosen = ranked[pick("query", labels)]
    query, is_typed = options[chosen], start < 0
    if is_typed:  # the other lines stay, such as `exit`, unless they were further messages
        kept = [
            "{{ query }}" if n == end else line
            for n, line in enumerate(lines)
            if n == end or (-1, n) not in scores
        ]
        app = {"run": shlex.join(words), **({"body": "\n".join(kept)} if kept[1:] else {})}
    else:
        own = shlex.quote(lead) if (lead := words[start].removesuffix(query) * (end == start + 1)) else ""
        app = {"run": f"{shlex.join(words[:start])} {own}{{{{ query }}}} {shlex.join(words[end:])}".strip()}
        app |= {"body": observed.typed.removesuffix("\n")} if lines else {}
    path, notes = _answer_path([(observed.printed, traffic)], pick)
    turn = _turn(query, observed.printed, path, traffic)
    if is_a_chat := is_typed and (observed.status is None or len(lines) > 1):
        notes.append(
            Phrase("Checks will see all that it prints. If it has a mode for one question, use that.")
        )
        later = [options[at] for at in scores if at[0] < 0 and at[1] > end]
        own_calls = [
            c for c in traffic.calls if not any(ModelTraffic([c]).likeness_to_a_query(q) > 1 for q in later)
        ]
        turn = Turn(query, ModelTraffic(own_calls or traffic.calls).replies[-1].text, ModelTraffic(own_calls))
    return Findings(app | ({"answer": path} if path else {}), [[turn]], {}, notes, is_exact=not is_a_chat)


def _answer_path(outputs: Sequence[tuple[str, ModelTraffic]], pick: Pick) -> tuple[str | None, list[Phrase]]:
    if not (paths := answer_paths(outputs)[:MOST_OPTIONS]):
        raise UserError(
            "the application gave no output for the message", "It must print or return its answer."
        )
    output, traffic = outputs[0]
    path = paths[pick("answer", [_option(p or "the whole output", str(answer_in(output, p))) for p in paths])]
    doubt = Phrase(
        "That answer has few of the model's words. Check `answer`: a wrong one replays just as well."
    )
    return path, [] if is_from_the_model(str(answer_in(output, path)), traffic) else [doubt]


def _turn(query: str, output: str, path: str | None, traffic: ModelTraffic) -> Turn:
    text = answer_in(output, path) or ""
    return Turn(query, text if path else without_the_query(text, query), traffic)


def _option(name: str, example: str) -> str:
    shown = clip(" ".join(example.split()), 70)
    return f'{name}, as in "{shown}"'
