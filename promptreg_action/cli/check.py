"""`promptreg check`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from promptreg_action.answers.store import Store
from promptreg_action.cli import output, setup
from promptreg_action.gate.footprints import untouched_suites
from promptreg_action.phrase import Phrase
from promptreg_action.report.model import Forecast, Invocation, Report, Revision, SuiteReport
from promptreg_action.scoring.verdicts import Verdict
from promptreg_action.snapshots.change import Change, for_hook, since_merge_base, uncommitted
from promptreg_action.snapshots.repository import Repository


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    change = _change(repo, arguments)
    config_path = setup.config_path(repo, arguments.config, change.candidate, change.baseline)
    with setup.open_store(repo, arguments) as store:
        if arguments.dry_run:
            return output.write_dry_run(_forecast(change, config_path, store, arguments), arguments.format)
        suites = _judge(change, config_path, store, arguments)
    notes = [store.warning] if store.warning else []
    if change.candidate.kind == "index" and any(suite.verdict.exit_code for suite in suites):
        notes += _unstaged_acceptances(change, config_path)
    sides = Revision.of(change.baseline), Revision.of(change.candidate)
    report = Report(suites, *sides, _invocation(change, arguments), notes)
    output.write(report, arguments.format)
    return report.verdict.exit_code


def _invocation(change: Change, arguments: argparse.Namespace) -> Invocation:
    pushing = "PRE_COMMIT_REMOTE_NAME" in os.environ
    selection: tuple[str, ...]
    if arguments.base is not None or change.candidate.kind == "commit":
        selection = ("--base", arguments.base or change.baseline.label) if change.baseline.commit else ()
    else:
        # `git commit -a` and `git commit PATH` judge an index that is gone once they are refused.
        is_real_index = Path(os.environ.get("GIT_INDEX_FILE", "index")).name == "index"
        selection = ("--staged",) if arguments.staged and is_real_index else ()
    return Invocation(
        "push" if pushing else "commit" if arguments.staged else "shell", arguments.config, selection
    )


def _unstaged_acceptances(change: Change, config_path: str) -> list[Phrase]:
    from promptreg_action.inputs.acceptances import folder_for

    folder = folder_for(config_path)
    paths = (f"{folder}/{file.name}" for file in sorted((change.candidate.repo.root / folder).glob("*.yaml")))
    template = "The acceptance {} is not staged, so it does not count: git add it."
    return [Phrase(template, path) for path in paths if not change.candidate.exists(path)]


def _change(repo: Repository, arguments: argparse.Namespace) -> Change:
    if arguments.base is not None:
        return since_merge_base(repo, arguments.base, arguments.head)
    return for_hook(repo, os.environ) if arguments.staged else uncommitted(repo, staged=False)


def _judge(
    change: Change, config_path: str, store: Store, arguments: argparse.Namespace
) -> list[SuiteReport]:
    if not (arguments.all or arguments.suite) and (names := untouched_suites(store, config_path, change)):
        return [SuiteReport(name, Verdict.SKIPPED) for name in names]
    from promptreg_action.gate.check import check
    from promptreg_action.gate.planning import Planner

    collector = setup.collector(store)
    planner = Planner(change, config_path, collector.cache)
    return check(planner, collector, only=arguments.suite, everything=arguments.all)


def _forecast(
    change: Change, config_path: str, store: Store, arguments: argparse.Namespace
) -> list[Forecast]:
    from promptreg_action.gate.check import dry_run
    from promptreg_action.gate.planning import Planner

    collector = setup.collector(store)
    planner = Planner(change, config_path, collector.cache)
    return dry_run(planner, collector, only=arguments.suite, everything=arguments.all)
