"""`github`: judges the event of a GitHub Actions job."""

import os
from dataclasses import replace
from pathlib import Path

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot, at_commit
from promptreg_action.commands.pin import drift
from promptreg_action.commands.shards import gather, take_in
from promptreg_action.commands.suites import changed_suites, judge_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.confinement import has_secrets
from promptreg_action.errors import EXIT_BAD_INPUT, UserError
from promptreg_action.forges.job import ActionsJob, git_settings
from promptreg_action.forges.results import Failed
from promptreg_action.forges.revisions import base_branch, revisions_for
from promptreg_action.phrase import Phrase
from promptreg_action.records import Refusal
from promptreg_action.report.model import BlameEffort, Invocation, Report, Revision


def judge(
    work: Workspace, job: ActionsJob, base: str | None, shard_answers: str | None, blame: BlameEffort | None
) -> Report | Failed:
    if job.event == "schedule" and not base:
        _enter_the_checkout(work, job)
        commit = at_commit(work.repo, work.repo.commit("HEAD"))
        report = drift(work, commit, work.config_path(commit), keys_optional=True)
        return replace(report, invocation=Invocation("github", job.config or None))
    change, config_path, trusted = _subject(work, job, base)
    notes = take_in(work, shard_answers)
    try:
        suites = changed_suites(work, change, config_path, trusted)
        reports = judge_suites(work, suites, work.only, keys_optional=True, blame=blame)
    except UserError as error:
        # Only a suite that was touched gets as far as a refusal.
        is_its_own = isinstance(error, Refusal) or (
            error.place is not None and not change.keeps(error.place.path)
        )
        return Failed(error, EXIT_BAD_INPUT, is_its_own)
    branch = job.get("pull_request", "base", "ref")
    base = base or (f"origin/{branch}" if branch else change.baseline.commit)
    selection = ("--base", base) if base else ()
    invocation = Invocation("github", config_path if job.config else None, selection, offline=work.offline)
    sides = Revision.of(change.baseline), Revision.of(change.candidate)
    return Report(reports, *sides, invocation, notes + work.warnings())


def gather_shard(
    work: Workspace, job: ActionsJob, base: str | None, shard: tuple[int, int], folder: str | None
) -> list[Phrase]:
    return gather(work, changed_suites(work, *_subject(work, job, base)), shard, folder, everything=False)


def _enter_the_checkout(work: Workspace, job: ActionsJob) -> None:
    # From the config's folder, since the job may have checked out into a subfolder.
    named = Path(job.config).absolute()
    work.folder = next(folder for folder in (named, *named.parents) if folder.is_dir())
    work.config = str(named) if job.config else None
    # In a container the checkout belongs to another user, and git would refuse to work in it.
    roots = [str(each.resolve()) for each in (work.folder, *work.folder.parents) if (each / ".git").exists()]
    os.environ.update(git_settings(os.environ, "safe.directory", roots[:1]))
    work.repo.login = job.git_login(os.environ)


def _subject(work: Workspace, job: ActionsJob, base: str | None) -> tuple[Change, str, Snapshot | None]:
    _enter_the_checkout(work, job)
    revisions = revisions_for(job, work.repo, base or None)
    sides = revisions.change.candidate, revisions.change.baseline, *filter(None, [revisions.target])
    config_path = work.config_path(*sides)
    trusted = revisions.target if job.runs_on_the_base_branch else None
    if job.is_from_a_fork and not trusted:
        target = revisions.target or base_branch(job, work.repo)
        trusted = target if has_secrets(target, config_path) else None
    return revisions.with_config(config_path).change, config_path, trusted
