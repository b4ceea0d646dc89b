"""`promptreg github`."""

from __future__ import annotations

import argparse
import os
import sys
import traceback
from pathlib import Path

from promptreg_action.change.change import Change
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.cli import output, setup
from promptreg_action.cli.main import EXIT_BAD_INPUT, EXIT_CRASH, EXIT_INTERRUPTED, complain
from promptreg_action.cli.shards import run_shard
from promptreg_action.comparison.check import check
from promptreg_action.comparison.planning import Planner
from promptreg_action.errors import UserError
from promptreg_action.forges.job import Job
from promptreg_action.forges.publish import Channels, publish
from promptreg_action.forges.results import Failed, Judged, Result
from promptreg_action.forges.revisions import revisions_for
from promptreg_action.forges.runner import commands_stopped, set_outputs
from promptreg_action.records import Refusal
from promptreg_action.report.model import Invocation, Report, Revision
from promptreg_action.tools.blame.investigation import Investigator


def run(arguments: argparse.Namespace) -> int:
    job = Job.read(os.environ, arguments.config)
    job.withhold_tokens(os.environ)
    if arguments.shard:
        return _gather(job, arguments)
    with commands_stopped():
        result = _result(job, arguments)
        if isinstance(result, Judged):
            output.write(result.report, "terminal")
        else:
            complain(result.error)
    publish(job, result, Channels(arguments.comment, arguments.status, arguments.check_run))
    if arguments.answers:
        set_outputs(job, {"cache": "changed"})
    return result.exit_code


def _gather(job: Job, arguments: argparse.Namespace) -> int:
    """A shard publishes nothing, and leaves the cache to the job that judges."""
    set_outputs(job, {"cache": "unchanged"})
    with commands_stopped():
        change, config_path, trusted = _subject(job, arguments)
        with setup.open_store(change.candidate.repo, arguments) as store:
            collector = setup.collector(store)
            code = run_shard(Planner(change, config_path, collector.cache, trusted), collector, arguments)
    set_outputs(job, {"verdict": "gathered", "blocked": "false"})
    return code


def _result(job: Job, arguments: argparse.Namespace) -> Result:
    try:
        return _judge(job, arguments)
    except UserError as error:
        return Failed(error, EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        return Failed(UserError("the job was cancelled or timed out", "Run it again."), EXIT_INTERRUPTED)
    except Exception:
        traceback.print_exc(file=sys.stdout)
        return Failed(UserError("promptreg crashed", "Please report the lines in the job's log."), EXIT_CRASH)


def _subject(job: Job, arguments: argparse.Namespace) -> tuple[Change, str, Snapshot | None]:
    # From the config's folder, since the job may have checked out into a subfolder.
    named = Path(job.config).absolute()
    repo = Repository(next(folder for folder in (named, *named.parents) if folder.is_dir()))
    revisions = revisions_for(job, repo, arguments.base or None)
    sides = revisions.change.candidate, revisions.change.baseline, *filter(None, [revisions.target])
    config_path = setup.config_path(repo, str(named) if job.config else None, *sides)
    trusted = revisions.target if job.event == "pull_request_target" else None
    return revisions.with_config(config_path).change, config_path, trusted


def _judge(job: Job, arguments: argparse.Namespace) -> Result:
    change, config_path, trusted = _subject(job, arguments)
    with setup.open_store(change.candidate.repo, arguments) as store:
        collector = setup.collector(store, offline=arguments.offline)
        notes = setup.take_in_answers(collector, change, arguments)
        try:
            planner = Planner(change, config_path, collector.cache, trusted, offline=arguments.offline)
            investigator = None if arguments.no_blame else Investigator(collector)
            suites = check(
                planner, collector, only=arguments.suite, keys_optional=True, investigate=investigator
            )
        except UserError as error:
            return Failed(error, EXIT_BAD_INPUT, _is_caused_by(change, error))
    branch = job.get("pull_request", "base", "ref")
    base = arguments.base or (f"origin/{branch}" if branch else change.baseline.commit)
    invocation = Invocation(
        "github",
        config_path if job.config else None,
        ("--base", base) if base else (),
        offline=arguments.offline,
    )
    notes += [store.warning] if store.warning else []
    report = Report(suites, Revision.of(change.baseline), Revision.of(change.candidate), invocation, notes)
    return Judged(report, arguments.allow_missing_key)


def _is_caused_by(change: Change, error: UserError) -> bool:
    path = error.place.path if error.place else None
    if isinstance(error, Refusal):  # only a suite that was touched gets that far
        return True
    return path is not None and not change.keeps(path)
