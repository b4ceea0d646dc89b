"""Finds what a watched application needs before it is run many times: stubs, a clock and a home folder."""

import json
import os
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from promptreg_action.change.paths import relative_to
from promptreg_action.checks.json_values import NOT_JSON, parse
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.engine.traces.volatility import times_in
from promptreg_action.onboarding.init.candidates import source_files, text_of
from promptreg_action.onboarding.init.watch.messages import ModelTraffic
from promptreg_action.onboarding.init.watch.watching import Observed
from promptreg_action.sandbox.clock import files_that_read_the_clock
from promptreg_action.sandbox.stubs.stubbed import parsed
from promptreg_action.subjects.application.exchanges import steps_of
from promptreg_action.subjects.application.texts import LONG_ENOUGH, triples_of
from promptreg_action.suite.files import Files
from promptreg_action.suite.prompts.literals import is_program

LONGEST_RESULT = 300
LARGEST_FILE_READ = 10**6


class Tool(NamedTuple):
    """This is a tool that was called, and the function that could be its stub."""

    name: str
    stub: str | None  # as a line of the config


def tools_called(traffic: ModelTraffic) -> dict[str, Any]:
    """Give each tool's first result. It is None if the model was never told of one."""
    steps = [each for each in steps_of(traffic.calls) if each.kind == "tool"]
    return {each.tool: each.response for each in reversed(steps)}


def tools_in(traffic: ModelTraffic, files: Files, folder: str, redactor: Redactor) -> list[Tool]:
    found = []
    for name, result in sorted(tools_called(traffic).items()):
        written = json.dumps(redactor.value(result), ensure_ascii=False)
        shown = written if len(written) <= LONGEST_RESULT and parse(written) is not NOT_JSON else "RESULT"
        function = _function_for(name, files, folder)
        if function or result is not None:  # else the call was only the model's way to give structured output
            found.append(Tool(name, function and f"{function}: {shown}"))
    return found


def _function_for(tool: str, files: Files, folder: str) -> str | None:
    paths = filter(is_program, source_files(files, re.sub(r"[\W_]", ".?", tool)))
    matches = [
        (path, function)
        for path in paths
        for function in parsed(path, files.snapshot.read(path) or b"") or ()
        if function.answers_to(tool) or tool in function.labels
    ]
    return f"{relative_to(folder, matches[0][0])}:{matches[0][1].names[0]}" if len(matches) == 1 else None


def home_for(observed: Observed, traffic: ModelTraffic, files: Files) -> dict[str, str]:
    """Give it a home folder in its copy if it keeps its prompt there, where no edit would reach it."""
    sent, home = triples_of([traffic.sent]), Path.home()
    own = sent & triples_of(
        text_of(files, path) for path in observed.files_read if path in files.snapshot.entries
    )
    for file in (each for each in observed.read_elsewhere if each.is_relative_to(home)):
        with suppress(OSError), file.open(encoding="utf-8", errors="replace") as kept:
            if len(own & triples_of([kept.read(LARGEST_FILE_READ)])) >= LONG_ENOUGH:
                others = (name for name in os.environ if re.fullmatch("XDG_[A-Z]+_HOME", name))
                return dict.fromkeys(["HOME", *sorted(others)], ".home")
    return {}


def sends_the_time(traffic: ModelTraffic) -> bool:
    """Say whether a request holds the hour, so that no later one can be the same."""
    return any(next(times_in(json.dumps(each.call.body), time.time()), None) for each in traffic.calls)


def clock_for(traffic: ModelTraffic, files: Files, folder: str, files_read: Collection[str]) -> str | None:
    """Give the setting, if the time or today's date was sent."""
    today = date.today()
    if not (sends_the_time(traffic) or any(f" {each} " in traffic.sent for each in _ways_to_write(today))):
        return None
    readers = files_that_read_the_clock(
        files.snapshot, [p for p in files_read if p in files.snapshot.entries]
    )
    names = ", ".join(relative_to(folder, path) for path in readers) or "FILE"
    return f'clock: {{at: "{today}T09:00:00Z", files: [{names}]}}'


def _ways_to_write(day: date) -> Sequence[str]:
    months = [day.strftime(code).lower() for code in ("%B", "%b", "%m")] + [str(day.month)]
    days = (day.strftime("%d"), str(day.day))
    orders = ("{y} {m} {d}", "{m} {d} {y}", "{d} {m} {y}")
    return [
        order.format(y=day.year, m=month, d=each) for order in orders for month in months for each in days
    ]
