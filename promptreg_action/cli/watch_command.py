"""The dialogue of `init -- COMMAND`."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from promptreg_action.commands import init_by_watching as command
from promptreg_action.commands.workspace import Workspace
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.text import visible
from promptreg_action.verdict.verdicts import Verdict


def init_by_watching(work: Workspace, arguments: Namespace) -> int:
    if not (arguments.yes or sys.stdin.isatty()):
        raise UserError("there is no terminal in which to confirm what was seen", "Add --yes, before the --.")

    def say(line: Phrase) -> None:
        print(work.redacted(line.render(visible)), flush=True)

    def answer_to(question: str) -> str:
        print(question, end=" ", flush=True)
        if not (line := sys.stdin.readline()):
            raise KeyboardInterrupt
        return line.strip().lower()

    def pick(kind: str, options: Sequence[str]) -> int:
        say(Phrase(f"\nThe {kind} is {{}}" if kind == "query" else f"The {kind} is {{}}", options[0]))
        if arguments.yes or not answer_to("Is that right? [Y/n]").startswith("n"):
            return 0
        for number, option in enumerate(options, 1):
            say(Phrase("  {}. {}", number, option))
        if (chosen := answer_to("Its number, or Enter for none:")) not in map(
            str, range(1, len(options) + 1)
        ):
            raise UserError(
                f"the {kind} was not found, so nothing was written",
                "See docs/applications.md to write `app`.",
            )
        return int(chosen) - 1

    def agrees(question: str) -> bool:
        return not arguments.yes and answer_to(f"{question} [y/N]").startswith("y")

    user = command.User(say, pick, agrees)
    holds = command.init_by_watching(work, arguments.watched, arguments.base_url, arguments.judge, user)
    return 0 if holds else Verdict.INCONCLUSIVE.exit_code
