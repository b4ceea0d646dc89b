"""`promptreg check`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Literal

from promptreg_action.change.change import Change, for_hook, since_merge_base, uncommitted
from promptreg_action.change.repository import Repository
from promptreg_action.cli import output, setup
from promptreg_action.engine.dependencies import untouched_suites
from promptreg_action.engine.store import Store
from promptreg_action.phrase import Phrase
from promptreg_action.report.model import Invocation, Report, Revision, SuiteReport
from promptreg_action.verdict.verdicts import Verdict


def run(arguments: argparse.Namespace) -> int:
    if arguments.dry_run or arguments.shard:
        return _without_a_verdict(arguments)
    report = judge(arguments)
    output.write(report, arguments.format)
    return report.verdict.exit_code


def judge(arguments: argparse.Namespace) -> Report:
    repo, change, config_path = _subject(arguments)
    with setup.open_store(repo, arguments) as store:
        suites, notes = _suites(change, config_path, store, arguments)
    notes += [store.warning] if store.warning else []
    if change.candidate.kind == "index" and any(suite.verdict.exit_code for suite in suites):
        notes += _unstaged_acceptances(change, config_path)
    sides = Revision.of(change.baseline), Revision.of(change.candidate)
    return Report(suites, *sides, _invocation(change, arguments), notes)


def _invocation(change: Change, arguments: argparse.Namespace) -> Invocation:
    pushing = "PRE_COMMIT_REMOTE_NAME" in os.environ
    selection: tuple[str, ...]
    if arguments.base is not None or change.candidate.kind == "commit":
        selection = ("--base", arguments.base or change.baseline.label) if change.baseline.commit else ()
    else:
        # `git commit -a` and `git commit PATH` judge an index that is gone once they are refused.
        is_real_index = Path(os.environ.get("GIT_INDEX_FILE", "index")).name == "index"
        selection = ("--staged",) if arguments.staged and is_real_index else ()
    is_hook = arguments.staged and arguments.command == "check"
    place: Literal["shell", "commit", "push"] = "push" if pushing else "commit" if is_hook else "shell"
    return Invocation(place, arguments.config, selection, arguments.head, arguments.offline)


def _unstaged_acceptances(change: Change, config_path: str) -> list[Phrase]:
    from promptreg_action.suite.acceptances import folder_for

    folder = folder_for(config_path)
    paths = (f"{folder}/{file.name}" for file in sorted((change.candidate.repo.root / folder).glob("*.yaml")))
    template = "The acceptance {} is not staged, so it does not count: git add it."
    return [Phrase(template, path) for path in paths if not change.candidate.exists(path)]


def _subject(arguments: argparse.Namespace) -> tuple[Repository, Change, str]:
    repo = Repository(Path(arguments.folder))
    if arguments.base is not None:
        change = since_merge_base(repo, arguments.base, arguments.head)
    else:
        change = for_hook(repo, os.environ) if arguments.staged else uncommitted(repo, staged=False)
    return repo, change, setup.config_path(repo, arguments.config, change.candidate, change.baseline)


def _suites(
    change: Change, config_path: str, store: Store, arguments: argparse.Namespace
) -> tuple[list[SuiteReport], list[Phrase]]:
    if not (arguments.all or arguments.suite) and (names := untouched_suites(store, config_path, change)):
        return [SuiteReport(name, Verdict.SKIPPED) for name in names], []
    from promptreg_action.comparison.check import check
    from promptreg_action.comparison.planning import Planner
    from promptreg_action.tools.blame.investigation import Investigator

    collector = setup.collector(store, offline=arguments.offline)
    if arguments.command == "blame":
        investigator = Investigator(collector, deep=True, calls=arguments.calls)
    else:
        investigator = Investigator(collector, in_a_hurry=arguments.staged)
    notes = setup.take_in_answers(collector, change, arguments)
    suites = check(
        Planner(change, config_path, collector.cache, offline=arguments.offline),
        collector,
        only=arguments.suite,
        everything=arguments.all,
        investigate=None if arguments.no_blame else investigator,
    )
    return suites, notes


def _without_a_verdict(arguments: argparse.Namespace) -> int:
    from promptreg_action.cli.shards import run_shard
    from promptreg_action.comparison.check import plans_to_run
    from promptreg_action.comparison.forecast import forecasts
    from promptreg_action.comparison.planning import Planner

    repo, change, config_path = _subject(arguments)
    with setup.open_store(repo, arguments) as store:
        collector = setup.collector(store)
        planner = Planner(change, config_path, collector.cache)
        if arguments.shard:
            return run_shard(planner, collector, arguments)
        setup.take_in_answers(collector, change, arguments)
        plans = plans_to_run(planner, only=arguments.suite, everything=arguments.all)
        return output.write_dry_run(forecasts(plans, collector), arguments.format)
