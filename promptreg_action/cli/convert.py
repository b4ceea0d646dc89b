"""`promptreg import promptfoo`."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot, working_tree
from promptreg_action.cli.setup import CONFIG_NAME, config_path
from promptreg_action.cli.writing import create_all
from promptreg_action.comparison.sides import Side
from promptreg_action.errors import Place, UserError
from promptreg_action.phrase import count
from promptreg_action.suite.config import load_suites
from promptreg_action.suite.files import Files
from promptreg_action.text import visible
from promptreg_action.tools.promptfoo.conversion import Conversion, convert
from promptreg_action.tools.promptfoo.source import Source

SOURCE_NAME = "promptfooconfig.yaml"


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    target = config_path(repo, arguments.config) if arguments.config else CONFIG_NAME
    if os.path.lexists(repo.root / target):
        raise UserError(f"{target} exists already", "Nothing is overwritten: name a new file with --config.")
    given = Path(arguments.source)
    given = given / SOURCE_NAME if os.path.isdir(given) else given
    if not os.path.isfile(given):
        raise UserError(f"there is no file {given}", f"Name promptfoo's config, as in {SOURCE_NAME}.")
    snapshot = working_tree(repo)
    source = Source(Files(snapshot), config_path(repo, str(given)))
    conversion = convert(source, target)
    if not conversion.suites:
        _print_omissions(source)
        remedy = "A suite needs a prompt, a provider and an assertion of the kinds in docs/promptfoo.md."
        raise UserError("no suite could be converted, so nothing was written", remedy, Place(source.path))
    _require_usable(conversion, snapshot, target)
    create_all(repo.root, conversion.files)
    _print_written(conversion)
    _print_omissions(source)
    option = f" --config {shlex.quote(arguments.config)}" if arguments.config else ""
    print(visible(f"Next: promptreg check{option}"))
    return 0


def _require_usable(conversion: Conversion, snapshot: Snapshot, target: str) -> None:
    if ignored := snapshot.repo.run("check-ignore", "--", *conversion.files, success=(0, 1)).splitlines():
        remedy = "Change .gitignore, or name another place with --config."
        raise UserError(f"git ignores {os.fsdecode(ignored[0])}, so it could never be judged", remedy)
    written = snapshot.with_overlay({path: text.encode() for path, text in conversion.files.items()})
    try:
        for suite in load_suites(written, target).values():
            side = Side(written, suite.origin, suite.settings)
            for case in side.golden.cases:
                side.prompt.render(case)
    except UserError as error:
        raise UserError(
            f"the result would not load, so nothing was written: {error}", error.remedy
        ) from error


def _print_written(conversion: Conversion) -> None:
    lines = ["Wrote:", *(f"  {path}" for path in conversion.files), "", "Suites:"]
    for suite in conversion.suites:
        idle = sum("checks" not in case for case in suite.cases)
        line = f"  {suite.name}: {suite.prompt.path} on {suite.model['name']}, "
        line += str(count(len(suite.cases) - idle, "case"))
        lines.append(f"{line}, and {idle} with no check that will not run" if idle else line)
    copied = dict.fromkeys(suite.prompt.origin for suite in conversion.suites if suite.prompt.is_new)
    for origin in copied:
        lines.append(f"  The prompts written in {origin or 'the config'} are copies: edit the new files.")
    print(*map(visible, lines), "", sep="\n")


def _print_omissions(source: Source) -> None:
    if not source.omissions:
        print("Everything was converted.\n")
        return
    print(f"Not converted ({len(source.omissions)}):")
    for place, what in sorted(source.omissions, key=lambda each: (each[0].path, each[0].line or 0)):
        print(visible(f"  {place}: {what}"))
    print(flush=True)
