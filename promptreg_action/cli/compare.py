"""`promptreg compare`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from promptreg_action.change.repository import Repository
from promptreg_action.cli import output, setup
from promptreg_action.comparison.compare import Comparison, compare_prompts, compare_revisions
from promptreg_action.comparison.forecast import forecasts
from promptreg_action.engine.collect import Collector
from promptreg_action.report.model import Report
from promptreg_action.verdict.verdicts import worst


def run(arguments: argparse.Namespace) -> int:
    if arguments.dry_run:
        with _comparison(arguments) as (comparison, collector):
            return output.write_dry_run(forecasts(comparison.plans, collector), arguments.format)
    reports = judge(arguments)
    output.write_comparison(reports, arguments.format)
    return worst(report.verdict for report in reports).exit_code


def judge(arguments: argparse.Namespace) -> list[Report]:
    with _comparison(arguments) as (comparison, collector):
        reports = comparison.reports(collector)
    warning = collector.cache.store.warning
    return [replace(report, notes=[warning]) if warning else report for report in reports]


@contextmanager
def _comparison(arguments: argparse.Namespace) -> Iterator[tuple[Comparison, Collector]]:
    repo = Repository(Path(arguments.folder))
    config_path = setup.config_path(repo, arguments.config)
    compare = compare_prompts if arguments.prompts else compare_revisions
    with setup.open_store(repo, arguments) as store:
        collector, versions = setup.collector(store), arguments.prompts or arguments.revisions
        yield compare(repo, versions, config_path, collector, arguments.suite), collector
