"""The commands that find out what the cases leave untested, and draft more."""

import sys
from argparse import Namespace
from functools import partial

from promptreg_action.cli import output
from promptreg_action.commands import coverage as covering
from promptreg_action.commands.workspace import Workspace
from promptreg_action.phrase import Phrase
from promptreg_action.text import visible


def coverage(work: Workspace, arguments: Namespace) -> int:
    if arguments.dry_run:
        lines, suites = zip(*covering.dry_run(work, arguments.calls), strict=True)
        closing = Phrase("Dry run: nothing was sent.")
        return output.write_lines([*lines, closing], {"dry_run": True, "suites": suites}, arguments.format)
    found = covering.coverage(work, arguments.calls, partial(_consent, arguments))
    output.present(work, found, arguments.format, "coverage")
    return 0


def suggest(work: Workspace, arguments: Namespace) -> int:
    from promptreg_action.commands.suggest import suggest

    return output.say(suggest(work, arguments.calls, partial(_consent, arguments)))


def _consent(arguments: Namespace, warning: Phrase) -> bool:
    if arguments.yes or not (sys.stdin and sys.stdin.isatty()):
        return bool(arguments.yes)
    print(f"{warning.render(visible)} Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
