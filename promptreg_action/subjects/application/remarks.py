"""What the user should know about a run of an application, besides its scores."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from promptreg_action.change.paths import relative_to
from promptreg_action.digest import digest
from promptreg_action.engine.models import Models
from promptreg_action.engine.traces.volatility import volatile_text
from promptreg_action.phrase import Phrase, Quoted, Setting, count, listed
from promptreg_action.records import Answer
from promptreg_action.sandbox.clock import files_that_read_the_clock
from promptreg_action.subjects.application.bypass import Bypass, how_to_route
from promptreg_action.subjects.application.side import ApplicationSide, application_of
from promptreg_action.subjects.base import Observation, Sides
from promptreg_action.subjects.shared_code import shared_code_findings
from promptreg_action.suite.config import written_suite
from promptreg_action.verdict.findings import Finding
from promptreg_action.verdict.verdicts import Verdict

RESTARTS_WORTH_A_NOTE = 3
_HAS_A_TIME = re.compile(r"\d:\d\d|\b20\d\d\b|\b1\d{9}|\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b")


def _applications(sides: Sides) -> list[ApplicationSide]:
    return list(filter(None, map(application_of, (sides.candidate, sides.baseline))))


def findings(sides: Sides, models: Models) -> Iterator[Finding]:
    app, answers = _applications(sides)[0], sides.candidate.answers
    if sides.changed:
        read, rewritten = app.pool.file_use() if app.code.ignored_files else (set(), set())
        known = models.scheduler.files.code_files(app.responder) | read
        yield from shared_code_findings(sides, app.code.ignored_among(known - rewritten))
    yield from _unseen_calls(app.pool.bypass, answers)
    yield from _borrowed_variables(sides)
    yield from _released_recording(sides)


def _unseen_calls(bypass: Bypass, answers: Sequence[Answer]) -> Iterator[Finding]:
    advice = Phrase("docs/routing.md says how to route its calls.")
    if not answers or any(answer.steps for answer in answers):
        if host := bypass.certain_host:
            template = (
                "Model calls to {} went past promptreg's proxy, "
                "so they were not traced, cached or counted. {}"
            )
            yield Finding(Verdict.PASS, Phrase(template, host, how_to_route(host)), advice)
    elif bypass.unreadable:
        template = (
            "The application's requests to {} are in a protocol that promptreg cannot read. "
            "They were passed on and counted, but not traced or cached."
        )
        yield Finding(Verdict.WARNING, Phrase(template, bypass.unreadable), advice)
    elif not bypass.has_requests:
        template = (
            "No request reached promptreg's proxy, so model calls were not traced, cached or counted. {}"
        )
        yield Finding(Verdict.WARNING, Phrase(template, how_to_route(bypass.likely_host)), advice)


def _borrowed_variables(sides: Sides) -> Iterator[Finding]:
    if not (sides.baseline and (app := application_of(sides.baseline))):
        return
    own = written_suite(sides.baseline.definition.origin)["app"].get("env") or {}
    if names := [name for name in app.code.app.env if name not in own]:
        finding = Phrase("This change adds {} to `env`, and the baseline was given that too.", listed(names))
        advice = Phrase("To test a new value, first commit the variable with its old value.")
        if _pairs(sides) and all(_requests(old) == _requests(new) for old, new in _pairs(sides)):
            template = "{} Both sides sent the same requests, so if it changes a prompt, that was not tested."
            yield Finding(Verdict.WARNING, Phrase(template, finding), advice)
        else:
            yield Finding(Verdict.PASS, Phrase("{} So its own effect was not tested.", finding), advice)


def _released_recording(sides: Sides) -> Iterator[Finding]:
    if not any(app.history.used_released_keys for app in _applications(sides)):
        return
    finding = Phrase("An earlier release made this recording, and left most headers out of its keys.")
    advice = Phrase("Run `promptreg record` again.")
    if sides.baseline and _headers(sides.baseline) != _headers(sides.candidate):
        yield Finding(Verdict.INCONCLUSIVE, Phrase("{} This change edits a header.", finding), advice)
    else:
        yield Finding(Verdict.PASS, Phrase("{} {}", finding, advice), advice)


def _headers(side: Observation) -> set[tuple[str, str]]:
    settings = (step.args["settings"] for answer in side.answers for step in answer.proxied("model"))
    return {(name, value) for each in settings for name, value in each.items() if name.startswith("header ")}


def _pairs(sides: Sides) -> list[tuple[Answer, Answer]]:
    both = zip(sides.baseline.outcomes, sides.candidate.outcomes, strict=True) if sides.baseline else ()
    firsts = ((old[0].answer, new[0].answer) for old, new in both if old and new)
    return [(old, new) for old, new in firsts if old and new]


def _requests(answer: Answer) -> list[str]:
    return sorted(digest(step.args) for step in answer.steps)


def _how_to_fix(text: str, app: ApplicationSide) -> Phrase:
    code = app.code
    known = [*app.pool.file_use()[0], *code.files_read()] if _HAS_A_TIME.search(text) else []
    files = files_that_read_the_clock(
        code.snapshot, [path for path in {*known} if path in code.snapshot.entries]
    )
    if set(files) <= set(code.clock_files):
        return Phrase("Give it a fixed value under `env`, if it can take one.")
    at = code.app.clock.at if code.app.clock else f"{date.today()}T09:00:00Z"
    names = ", ".join(
        relative_to(code.origin.folder, path) for path in dict.fromkeys([*code.clock_files, *files])
    )
    setting = Setting(f'clock: {{at: "{at}", files: [{names}]}}')
    return Phrase("To fix the time, put this under `app`: {}", setting)


def _recalls_its_start(answer: Answer) -> bool:
    later = [
        step.args for step in answer.steps[answer.turns[0].steps :] if step.proxy and step.kind == "model"
    ]
    is_kept_by_the_vendor = any(
        {"previous_response_id", "conversation"} & {*each["settings"]} for each in later
    )
    sent = (message["content"] for each in later for message in each["messages"])
    return not later or is_kept_by_the_vendor or any(answer.turns[0].query.strip() in text for text in sent)


def notes(sides: Sides) -> Iterator[Phrase]:
    apps, pairs = _applications(sides), _pairs(sides)
    clock = apps[0].code.app.clock
    suspects = (
        volatile_text(answer, clock.at if clock else None)
        for answer in sides.candidate.answers
        if answer.steps
    )
    if text := next(filter(None, suspects), None) or apps[0].history.unsteady or apps[-1].history.unsteady:
        template = (
            "The application sends the model {}, which differs on every run, "
            "so those calls are never cached. {}"
        )
        yield Phrase(template, Quoted(text), _how_to_fix(text, apps[0]))
    conversations = [
        each for each in sides.candidate.answers if len(each.turns) > 1 and each.proxied("model")
    ]
    if conversations and not any(map(_recalls_its_start, conversations)):
        yield Phrase(
            "In no conversation did the application send its model the first turn again. "
            "Check that it uses the history or the session that it is given."
        )
    if (
        len(pairs) == len(sides.candidate.outcomes)
        and any(old is not new for old, new in pairs)
        and all(old.text == new.text and _requests(old) == _requests(new) for old, new in pairs)
    ):
        yield Phrase("The change altered no model request and no answer, so no case tests it.")
    if apps[0].code.app.prices and any(answer.lacks_token_counts for answer in sides.candidate.answers):
        yield Phrase(
            "Some replies have no token counts, so there is no total or cost. "
            "OpenAI's streams have them if the request sets stream_options.include_usage."
        )
    if any(app.pool.remembers_cases for app in apps):
        yield Phrase("The application sends its model earlier cases, so each case was given a new process.")
    restarts = sum((app.pool.restarts() for app in apps), start=Counter[str]())
    if restarts.total() >= RESTARTS_WORTH_A_NOTE:
        template = (
            "Cases changed {}, so the application was restarted {} with its files restored. "
            "If no answer depends on that, add it to `ignore` to save the time."
        )
        yield Phrase(
            template, listed([path for path, _ in restarts.most_common()], 2), count(restarts.total(), "time")
        )
    if large := apps[0].code.too_large:
        template = (
            "Too large to copy, and so used in place: {}. Python and Node code cannot write there, "
            "but other programs can."
        )
        yield Phrase(template, listed(large, 3))
