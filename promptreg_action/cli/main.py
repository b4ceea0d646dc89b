"""Starts a command, and turns whatever ends it into an exit code."""

import argparse
import gc
import io
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from promptreg_action.cli.arguments import parse
from promptreg_action.cli.parser import UsageError
from promptreg_action.cli.progress import progress
from promptreg_action.commands.workspace import Workspace
from promptreg_action.errors import EXIT_BAD_INPUT, EXIT_CRASH, EXIT_INTERRUPTED, UserError
from promptreg_action.loading import load
from promptreg_action.report import FORMATS
from promptreg_action.report.json_text import render_error
from promptreg_action.text import visible

# The module of each command. Only that one is imported: `check` runs on every commit.
_MODULES = {
    **dict.fromkeys(
        ("check", "blame", "compare", "history", "accept", "record", "calibrate", "view"), "verdict_commands"
    ),
    **dict.fromkeys(("pin", "drift"), "verdict_commands"),
    **dict.fromkeys(
        ("init", "convert", "add", "schema", "lint", "noise", "render", "cache"), "file_commands"
    ),
    **dict.fromkeys(("replay", "trace"), "trace_commands"),
    **dict.fromkeys(("coverage", "suggest"), "coverage_commands"),
    "github": "github_command",
}


def run() -> None:
    # As an exception, so that workers and temporary trees are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Nearly all that a run makes lives to its end, so collecting often, and again at exit, frees nothing.
    gc.set_threshold(400_000)
    code = main()
    gc.freeze()
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    try:
        arguments = parse(argv)
    except UsageError as mistake:
        sys.stderr.write(mistake.usage)
        return _ended_by(mistake, EXIT_BAD_INPUT, mistake.format_name)
    # Windows gives a pipe its legacy code page, but pre-commit, CI logs and files expect UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    work = Workspace(
        Path(), arguments.config, arguments.suite, not arguments.no_cache, arguments.offline, progress
    )
    try:
        command = load(f"cli.{_MODULES[arguments.command]}:{arguments.command}")
        with _log_guard(arguments), work:
            code: int = command(work, arguments)
        sys.stdout.flush()
        return code
    except UserError as error:
        complain(error)
        return _ended_by(error, EXIT_BAD_INPUT, arguments.format)
    except KeyboardInterrupt:
        print("promptreg: interrupted. Answers that had arrived are in the cache.", file=sys.stderr)
        return _ended_by(UserError("interrupted", "Run it again."), EXIT_INTERRUPTED, arguments.format)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_CRASH
    except Exception:
        import traceback

        sys.stderr.write(work.redacted(traceback.format_exc()))
        print(
            "promptreg crashed, and gave no verdict. Please report the lines above.\n"
            "  To commit meanwhile: SKIP=promptreg git commit",
            file=sys.stderr,
        )
        return _ended_by(
            UserError("promptreg crashed", "Report what is on stderr."), EXIT_CRASH, arguments.format
        )


def _ended_by(error: UserError, exit_code: int, format_name: str | None) -> int:
    """A program that asked for JSON gets JSON, however the run ends."""
    if format_name in FORMATS and FORMATS[format_name].is_json:
        sys.stdout.write(render_error(error, exit_code))
    return exit_code


def complain(error: UserError) -> None:
    print(f"promptreg: error: {visible(str(error))}\n  {visible(error.remedy)}", file=sys.stderr)
    sys.stderr.writelines(f"    {visible(option)}\n" for option in error.options)


def _log_guard(arguments: argparse.Namespace) -> AbstractContextManager[None]:
    """The other formats escape what a runner would obey, and `github` issues commands of its own."""
    if os.environ.get("GITHUB_ACTIONS") == "true" and arguments.format == "terminal":
        from promptreg_action.forges.runner import commands_stopped

        return commands_stopped()
    return nullcontext()
