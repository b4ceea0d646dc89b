"""`import promptfoo`: writes a config and golden sets from a promptfoo suite."""

import os
import posixpath
import shlex
from collections.abc import Iterator
from pathlib import Path

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.commands.workspace import CONFIG_NAME, Workspace
from promptreg_action.commands.writing import create_all
from promptreg_action.comparison.comparisons import unsent_inputs, without_baseline
from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.init.servers import find_servers
from promptreg_action.onboarding.promptfoo.conversion import UNKNOWN, Conversion, convert
from promptreg_action.onboarding.promptfoo.source import PromptfooConfig
from promptreg_action.phrase import Phrase, count
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import load_suites
from promptreg_action.suite.files import Files

SOURCE_NAME = "promptfooconfig.yaml"


def import_promptfoo(work: Workspace, named: str) -> Iterator[Phrase]:
    target = work.config_path() if work.config else CONFIG_NAME
    if os.path.lexists(work.repo.root / target):
        raise UserError(f"{target} exists already", "Nothing is overwritten: name a new file with --config.")
    given = Path(named)
    given = given / SOURCE_NAME if os.path.isdir(given) else given
    if not os.path.isfile(given):
        raise UserError(f"there is no file {given}", f"Name promptfoo's config, as in {SOURCE_NAME}.")
    source = PromptfooConfig(Files(work.tree), work.config_path(given=str(given)))
    conversion = converted(work, source, target)
    if not conversion.suites:
        yield from _omissions(source)
        remedy = "Correct what is listed above. docs/promptfoo.md says what can be converted."
        raise UserError("no test could be read, so nothing was written", remedy, Place(source.path))
    steps = list(left_to_do(conversion, work.tree, target))
    create_all(work.repo.root, conversion.files)
    yield from (Phrase("{}", line) for line in ["Wrote:", *(f"  {path}" for path in conversion.files), ""])
    yield from summary(conversion, source)
    yield from steps
    yield Phrase("Next: promptreg check{}", f" --config {shlex.quote(work.config)}" if work.config else "")


def converted(work: Workspace, source: PromptfooConfig, target: str) -> Conversion:
    servers = find_servers(Files(work.tree), posixpath.dirname(target))
    conversion = convert(source, target, servers[0].settings["start"] if len(servers) == 1 else None)
    if ignored := work.repo.run("check-ignore", "--", *conversion.files, success=(0, 1)).splitlines():
        remedy = "Change .gitignore, or name another place with --config."
        raise UserError(
            f"git ignores {os.fsdecode(ignored[0])}, so its changes could never be checked", remedy
        )
    return conversion


def left_to_do(conversion: Conversion, snapshot: Snapshot, target: str) -> Iterator[Phrase]:
    """List what `check` would stop at, or warn of.

    A prompt function is not tried, since that would run it.
    """
    if UNKNOWN in conversion.files[target]:
        yield Phrase("Replace {} in {}: see what was not converted.", UNKNOWN, target)
    written = snapshot.with_overlay({path: text.encode() for path, text in conversion.files.items()})
    untried = {s.name for s in conversion.suites if s.prompt.function or s.prompt.path.endswith(UNKNOWN)}
    lines: dict[str, Phrase] = {}
    for suite in (suite for name, suite in load_suites(written, target).items() if name not in untried):
        try:
            without_baseline(suite, variant := Variant(written, suite.origin, suite.settings))
            own = [Phrase("Warning: {}", note) for note in unsent_inputs(variant)]
        except UserError as error:
            own = [Phrase("Fix {}. {}", str(error), error.remedy)]
        lines |= {str(line): line for line in own}
    yield from list(lines.values())[:5]


def summary(conversion: Conversion, source: PromptfooConfig) -> Iterator[Phrase]:
    yield Phrase("Suites:")
    for suite in conversion.suites:
        model, idle = suite.settings.get("model"), len(suite.cases) - suite.running_cases
        subject = (
            f"{suite.prompt.path}{suite.prompt.function} on {model['name'] or UNKNOWN}"
            if model
            else "the application"
        )
        rest = Phrase(f", and {idle} with no check that will not run" if idle else "")
        yield Phrase("  {}: {}, {}{}", suite.name, subject, count(suite.running_cases, "case"), rest)
    for origin in dict.fromkeys(
        s.prompt.origin for s in conversion.suites if s.prompt.is_new and "model" in s.settings
    ):
        yield Phrase("  The prompts written in {} are copies: edit the new files.", origin or "the config")
    yield Phrase(
        "  Converted {} of {}.", conversion.assertions[0], count(conversion.assertions[1], "assertion")
    )
    if conversion.categories_from:
        yield Phrase("  The categories come from {}.\n", conversion.categories_from)
    else:
        yield Phrase(
            "  All cases are in one category. To be protected by itself, a group needs its own `category`.\n"
        )
    if source.differences:
        yield Phrase("Different from promptfoo:")
        yield from (Phrase("  {}", line) for line in [*source.differences, ""])
    yield from _omissions(source)


def _omissions(source: PromptfooConfig) -> Iterator[Phrase]:
    omissions = sorted(source.omissions, key=lambda each: (each[0].path, each[0].line or 0))
    yield Phrase("Not converted ({}):", len(omissions)) if omissions else Phrase("Everything was converted.")
    yield from (Phrase("  {}: {}", str(place), what) for place, what in omissions)
    yield Phrase("")
