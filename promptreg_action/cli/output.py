"""Writes to stdout in the chosen format. Each function gives the exit code of a command that ends with it."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from promptreg_action.commands.workspace import Workspace
from promptreg_action.phrase import Phrase
from promptreg_action.report import view
from promptreg_action.report.headlines import skipped_line
from promptreg_action.report.json_text import SCHEMA, dump
from promptreg_action.text import clip, visible
from promptreg_action.verdict.verdicts import Verdict


def write(result: Any, format_name: str, kind: str = "") -> int:
    """`kind` says what `result` is, if not a report: a comparison, a history or a dry run, for example."""
    suffix = f"_{kind}" if kind else ""
    if kind == "dry_run":
        from promptreg_action.report import dry_run

        sys.stdout.write(dry_run.render(result, format_name))
    elif format_name != "terminal":
        sys.stdout.write(getattr(view(format_name), f"render{suffix}")(result))
    elif not kind and result.verdict is Verdict.SKIPPED:
        say([skipped_line(result), *result.notes])
    else:
        getattr(view("terminal"), f"show{suffix}")(result, sys.stdout)
    return 0


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Let a command keep its exit code if its output is no longer read, as in `promptreg check | head`."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@reader_may_leave()
def present(work: Workspace, result: Any, format_name: str, kind: str = "") -> None:
    """Write the result, and keep its page for `promptreg view`, unless --no-cache forbids storing answers."""
    if work.use_cache and format_name in ("terminal", "html") and (kind or result.judged):
        from promptreg_action.commands.last_run import keep_page

        page = getattr(view("html"), f"render_{kind}" if kind else "render")(result)
        if keep_page(work, page) and not kind:
            result = replace(result, invocation=replace(result.invocation, has_page=True))
        if format_name == "html":
            sys.stdout.write(page)
            return
    write(result, format_name, kind)


def say(lines: Iterable[Phrase]) -> int:
    for line in lines:
        print(line.render(visible), flush=True)
    return 0


def write_lines(
    lines: Iterable[Phrase], data: Mapping[str, object], format_name: str, *, schema: bool = True
) -> int:
    """Write a result that is a few lines, or the same as JSON."""
    if format_name != "json":
        return say(line.mapped(lambda text: clip(text, 500)) for line in lines)
    sys.stdout.write(dump({"schema": SCHEMA, **data} if schema else data))
    return 0
