"""`import promptfoo`: writes a config and golden sets from a promptfoo suite."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from promptreg_action.app.workspace import CONFIG_NAME, Workspace
from promptreg_action.app.writing import create_all
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.engine.variants import Variant
from promptreg_action.errors import Place, UserError
from promptreg_action.phrase import Phrase, count
from promptreg_action.suite.config import load_suites
from promptreg_action.suite.files import Files
from promptreg_action.tools.promptfoo.conversion import Conversion, convert
from promptreg_action.tools.promptfoo.source import PromptfooConfig

SOURCE_NAME = "promptfooconfig.yaml"


def import_promptfoo(work: Workspace, named: str) -> Iterator[Phrase]:
    repo, target = work.repo, work.config_path() if work.config else CONFIG_NAME
    if os.path.lexists(repo.root / target):
        raise UserError(f"{target} exists already", "Nothing is overwritten: name a new file with --config.")
    given = Path(named)
    given = given / SOURCE_NAME if os.path.isdir(given) else given
    if not os.path.isfile(given):
        raise UserError(f"there is no file {given}", f"Name promptfoo's config, as in {SOURCE_NAME}.")
    source = PromptfooConfig(Files(work.tree), work.config_path(given=str(given)))
    conversion = convert(source, target)
    if not conversion.suites:
        yield from _omissions(source)
        remedy = "A suite needs a prompt, a provider and an assertion of the kinds in docs/promptfoo.md."
        raise UserError("no suite could be converted, so nothing was written", remedy, Place(source.path))
    _require_usable(conversion, work.tree, target)
    create_all(repo.root, conversion.files)
    yield from (Phrase("{}", line) for line in _written(conversion))
    yield from _omissions(source)
    option = f" --config {shlex.quote(work.config)}" if work.config else ""
    yield Phrase("Next: promptreg check{}", option)


def _require_usable(conversion: Conversion, snapshot: Snapshot, target: str) -> None:
    if ignored := snapshot.repo.run("check-ignore", "--", *conversion.files, success=(0, 1)).splitlines():
        remedy = "Change .gitignore, or name another place with --config."
        raise UserError(f"git ignores {os.fsdecode(ignored[0])}, so it could never be judged", remedy)
    written = snapshot.with_overlay({path: text.encode() for path, text in conversion.files.items()})
    try:
        for suite in load_suites(written, target).values():
            side = Variant(written, suite.origin, suite.settings)
            for case in side.golden.cases:
                side.prompt.render(case)
    except UserError as error:
        raise UserError(
            f"the result would not load, so nothing was written: {error}", error.remedy
        ) from error


def _written(conversion: Conversion) -> list[str]:
    lines = ["Wrote:", *(f"  {path}" for path in conversion.files), "", "Suites:"]
    for suite in conversion.suites:
        idle = sum("checks" not in case for case in suite.cases)
        line = f"  {suite.name}: {suite.prompt.path} on {suite.model['name']}, "
        line += str(count(len(suite.cases) - idle, "case"))
        lines.append(f"{line}, and {idle} with no check that will not run" if idle else line)
    copied = dict.fromkeys(suite.prompt.origin for suite in conversion.suites if suite.prompt.is_new)
    for origin in copied:
        lines.append(f"  The prompts written in {origin or 'the config'} are copies: edit the new files.")
    return [*lines, ""]


def _omissions(source: PromptfooConfig) -> Iterator[Phrase]:
    omissions = sorted(source.omissions, key=lambda each: (each[0].path, each[0].line or 0))
    yield Phrase("Not converted ({}):", len(omissions)) if omissions else Phrase("Everything was converted.")
    yield from (Phrase("  {}: {}", str(place), what) for place, what in omissions)
    yield Phrase("")
