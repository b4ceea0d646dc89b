"""`promptreg record`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from promptreg_action.change.change import since_merge_base, uncommitted
from promptreg_action.change.repository import Repository
from promptreg_action.cli import setup
from promptreg_action.cli.writing import replacing
from promptreg_action.comparison.check import check
from promptreg_action.comparison.planning import Planner
from promptreg_action.engine.recordings import read_recording, recording_path, to_text
from promptreg_action.errors import UserError
from promptreg_action.phrase import count
from promptreg_action.report.details import remarks
from promptreg_action.suite.config import choose_suites
from promptreg_action.text import visible
from promptreg_action.tools.blame.investigation import Investigator


def run(arguments: argparse.Namespace) -> int:
    repo, base = Repository(Path.cwd()), arguments.base
    change = uncommitted(repo, staged=False) if base is None else since_merge_base(repo, base, None)
    config_path = setup.config_path(repo, arguments.config, change.candidate)
    exit_code = 0
    with setup.open_store(repo, arguments) as store:
        collector = setup.collector(store)
        planner = Planner(change, config_path, collector.cache)
        paths = {
            each.name: recording_path(config_path, each.name)
            for each in choose_suites(planner.suites, arguments.suite)
        }
        # Read first: one that is damaged or newer must stop the run before it is paid for or overwritten.
        earlier = {name: read_recording(change.candidate, path) for name, path in paths.items()}
        for name, path in paths.items():
            collector.cache.used.clear()
            (suite,) = check(
                planner, collector, only=[name], everything=True, investigate=Investigator(collector)
            )
            entries = {(e.key, e.stored.file_set): e for e in earlier[name] if arguments.keep}
            entries |= {(e.key, e.stored.file_set): e for e in collector.cache.used.values()}
            if not collector.cache.used:
                reason = suite.not_evaluated or next(iter(remarks(suite)), "")
                raise UserError(f"suite '{name}' has no answer to record: {reason}", "Nothing was changed.")
            with replacing(repo.root / path) as target:
                target.write(to_text(entries.values()).encode())
            shown = os.path.relpath(repo.root / path)
            print(visible(f"{shown}: {count(len(entries), 'answer')}; the verdict is {suite.verdict.value}."))
            exit_code = max(exit_code, suite.verdict.exit_code if suite.verdict.exit_code == 3 else 0)
    return exit_code
