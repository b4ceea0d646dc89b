"""`promptreg check`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from promptreg_action.answers.store import Store
from promptreg_action.cli import output, setup
from promptreg_action.gate.footprints import untouched_suites
from promptreg_action.report.model import Invocation, Report, Revision, SuiteReport
from promptreg_action.scoring.verdicts import Verdict
from promptreg_action.snapshots.change import Change, for_hook, since_merge_base, uncommitted
from promptreg_action.snapshots.repository import Repository


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    change = _change(repo, arguments)
    config_path = setup.config_path(repo, arguments.config, change.candidate, change.baseline)
    with setup.open_store(repo, arguments) as store:
        suites = _judge(change, config_path, store, arguments)
    pushing = "PRE_COMMIT_REMOTE_NAME" in os.environ
    invocation = Invocation(
        "push" if pushing else "commit" if arguments.staged else "shell", arguments.config
    )
    notes = [store.warning] if store.warning else []
    report = Report(suites, Revision.of(change.baseline), Revision.of(change.candidate), invocation, notes)
    output.write(report, arguments.format)
    return report.verdict.exit_code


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

    return check(change, config_path, setup.collector(store), only=arguments.suite, everything=arguments.all)
