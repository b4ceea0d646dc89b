"""The argument parser: its help, which groups the commands, and its errors."""

import argparse
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import NoReturn

from promptreg_action.errors import UserError

GROUPS = {
    "start here": ("init", "check", "view", "accept"),
    "watch for slow decline": ("pin", "drift", "history"),
    "understand a result": ("blame", "compare", "render", "trace", "replay"),
    "improve the cases": ("add", "import", "lint", "coverage", "suggest", "noise", "calibrate"),
    "automate": ("github", "record", "cache", "schema"),
}
EXIT_CODES = """exit codes:
  0  passed, or nothing to check      3  inconclusive
  1  blocked                          4  a bug in promptreg itself
  2  bad config, input or usage"""


class UsageError(UserError):
    """The command line is wrong."""

    usage = ""  # with the message, as argparse prints them
    format_name: str | None = None  # that the command line asked for


class Parser(argparse.ArgumentParser):
    """This parser raises UsageError where argparse would exit."""

    def error(self, message: str) -> NoReturn:
        error = UsageError(message, f"See `{self.prog} --help`.")
        error.usage = f"{self.format_usage()}{self.prog}: error: {message}\n"
        raise error


def format_named_in(words: Iterable[str]) -> str | None:
    """Find `--format` on a command line that did not parse."""
    names = re.findall(r"(?:^|\0)--format[=\0](\w+)", "\0".join(words))
    return names[-1] if names else None


def list_of_commands(summaries: Mapping[str, str]) -> str:
    def line(name: str) -> str:
        return textwrap.fill(summaries[name], 79, initial_indent=f"  {name:<11}", subsequent_indent=" " * 13)

    return "\n\n".join("\n".join([f"{title}:", *map(line, names)]) for title, names in GROUPS.items())
