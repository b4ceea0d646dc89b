"""Starts a command, and turns whatever ends it into an exit code."""

from __future__ import annotations

import argparse
import gc
import io
import os
import signal
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module

from promptreg_action.cli.arguments import parse
from promptreg_action.errors import UserError
from promptreg_action.text import visible

EXIT_BAD_INPUT = 2
EXIT_CRASH = 4
EXIT_INTERRUPTED = 130


def run() -> None:
    # As an exception, so that workers and temporary trees are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Nearly all that a run makes lives to its end, so collecting often, and again at exit, frees nothing.
    gc.set_threshold(400_000)
    code = main()
    gc.freeze()
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        for_people = getattr(arguments, "format", "terminal") == "terminal"
        sys.stdout.reconfigure(encoding=None if for_people else "utf-8", errors="backslashreplace")
    try:
        # Each command imports only what it needs: `check` runs on every commit.
        command = import_module(f"promptreg_action.cli.{arguments.command}")
        with _log_guard(arguments):
            code: int = command.run(arguments)
        sys.stdout.flush()
        return code
    except UserError as error:
        complain(error)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print("promptreg: interrupted. Answers that had arrived are in the cache.", file=sys.stderr)
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_CRASH
    except Exception:
        import traceback

        traceback.print_exc()
        print(
            "promptreg crashed, and gave no verdict. Please report the lines above.\n"
            "  To commit meanwhile: SKIP=promptreg git commit",
            file=sys.stderr,
        )
        return EXIT_CRASH


def complain(error: UserError) -> None:
    print(f"promptreg: error: {visible(str(error))}\n  {visible(error.remedy)}", file=sys.stderr)


def _log_guard(arguments: argparse.Namespace) -> AbstractContextManager[None]:
    """The other formats escape what a runner would obey, and `github` issues commands of its own."""
    if os.environ.get("GITHUB_ACTIONS") == "true" and getattr(arguments, "format", None) == "terminal":
        from promptreg_action.forges.runner import commands_stopped

        return commands_stopped()
    return nullcontext()
