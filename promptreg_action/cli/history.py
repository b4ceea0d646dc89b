"""`promptreg history`."""

from __future__ import annotations

import argparse
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import working_tree
from promptreg_action.cli import output, setup
from promptreg_action.comparison.forecast import forecasts
from promptreg_action.comparison.history import history, plan_for, versions_of
from promptreg_action.comparison.plans import plan_candidate
from promptreg_action.comparison.sides import Side
from promptreg_action.suite.config import choose_suites, load_suites


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    snapshot, start = working_tree(repo), repo.commit(arguments.revision)
    suites = choose_suites(load_suites(snapshot, setup.config_path(repo, arguments.config)), arguments.suite)
    plans = [plan_candidate(suite, Side(snapshot, suite.origin, suite.settings)) for suite in suites]
    with setup.open_store(repo, arguments) as store:
        collector = setup.collector(store)
        pasts = [(plan, versions_of(plan, start, arguments.max_count, collector.cache)) for plan in plans]
        if arguments.dry_run:
            each = [plan_for(plan, version, None) for plan, past in pasts for version in past if version.side]
            return output.write_dry_run(forecasts(each, collector), arguments.format)
        output.write_history([history(plan, past, collector) for plan, past in pasts], arguments.format)
    return 0
