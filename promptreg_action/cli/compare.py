"""`promptreg compare`."""

from __future__ import annotations

import argparse
from dataclasses import replace
from pathlib import Path

from promptreg_action.cli import output, setup
from promptreg_action.gate.compare import compare_prompts, compare_revisions
from promptreg_action.gate.forecast import forecasts
from promptreg_action.scoring.verdicts import worst
from promptreg_action.snapshots.repository import Repository


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    config_path = setup.config_path(repo, arguments.config)
    compare = compare_prompts if arguments.prompts else compare_revisions
    with setup.open_store(repo, arguments) as store:
        versions = arguments.prompts or arguments.revisions
        collector = setup.collector(store)
        comparison = compare(repo, versions, config_path, collector, arguments.suite)
        if arguments.dry_run:
            return output.write_dry_run(forecasts(comparison.plans, collector), arguments.format)
        reports = comparison.reports(collector)
    if store.warning:
        reports = [replace(report, notes=[store.warning]) for report in reports]
    output.write_comparison(reports, arguments.format)
    return worst(report.verdict for report in reports).exit_code
