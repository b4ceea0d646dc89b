"""`check`: judges a change. docs/architecture.md follows one from here to its report."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from promptreg_action.change.change import Change, for_hook, since_merge_base, uncommitted
from promptreg_action.commands.workspace import Workspace
from promptreg_action.phrase import Phrase, listed
from promptreg_action.report.model import BlameEffort, Invocation, Report, Revision, SuiteReport
from promptreg_action.sandbox.dependencies import untouched_suites
from promptreg_action.verdict.verdicts import Verdict


class Revisions(NamedTuple):
    """These flags say which change is meant. The default is the working tree against HEAD."""

    staged: bool = False
    base: str | None = None
    head: str | None = None

    def find(self, work: Workspace) -> tuple[Change, str]:
        """Give the change, and the path of its config."""
        if self.base is not None:
            change = since_merge_base(work.repo, self.base, self.head)
        else:
            change = for_hook(work.repo, os.environ) if self.staged else uncommitted(work.repo, staged=False)
        return change, work.config_path(change.candidate, change.baseline)


def check(
    work: Workspace,
    revisions: Revisions,
    *,
    everything: bool = False,
    full: bool = False,
    blame: BlameEffort | None = None,
    shard_answers: str | None = None,
) -> Report:
    change, config_path = revisions.find(work)
    notes, is_hook = [], revisions.staged and not (blame and blame.is_deep)
    if not (everything or work.only) and (names := untouched_suites(work.store, config_path, change)):
        reports = [SuiteReport(name, Verdict.SKIPPED) for name in names]
    else:
        # Most commits touch no suite, and end before these are imported.
        from promptreg_action.commands.shards import take_in
        from promptreg_action.commands.suites import changed_suites, judge_suites

        notes += take_in(work, shard_answers)
        suites = changed_suites(work, change, config_path)
        reports = judge_suites(
            work, suites, work.only, everything=everything, full=full, blame=blame, is_hook=is_hook
        )
    notes += [*work.warnings(), *(_left_unjudged(change) if revisions.staged else ())]
    if change.candidate.kind == "index" and any(report.verdict.exit_code for report in reports):
        notes += _unstaged_acceptances(change, config_path)
    invocation = invocation_of(work, change, revisions, is_hook=is_hook)
    return Report(reports, Revision.of(change.baseline), Revision.of(change.candidate), invocation, notes)


def invocation_of(work: Workspace, change: Change, revisions: Revisions, *, is_hook: bool) -> Invocation:
    selection: tuple[str, ...]
    if revisions.base is not None or change.candidate.kind == "commit":
        selection = ("--base", revisions.base or change.baseline.label) if change.baseline.commit else ()
    else:
        # `git commit -a` and `git commit PATH` judge an index that is gone once they are refused.
        is_real_index = Path(os.environ.get("GIT_INDEX_FILE", "index")).name == "index"
        selection = ("--staged",) if revisions.staged and is_real_index else ()
    is_push = "PRE_COMMIT_REMOTE_NAME" in os.environ
    place: Literal["shell", "commit", "push"] = "push" if is_push else "commit" if is_hook else "shell"
    return Invocation(place, work.config, selection, revisions.head, work.offline)


def _left_unjudged(change: Change) -> Iterator[Phrase]:
    """pre-commit tells a hook nothing of `--all-files`, and names only one ref of a push."""
    remote, pushed = os.environ.get("PRE_COMMIT_REMOTE_NAME"), change.candidate.commit
    if remote and pushed and (others := change.candidate.repo.unpushed(remote, pushed)):
        template = (
            "Only {} was checked, because pre-commit names one ref of a push. If this push also holds {}, "
            "that was not checked: push one ref at a time."
        )
        yield Phrase(template, os.environ.get("PRE_COMMIT_LOCAL_BRANCH") or pushed[:7], listed(others, 3))
    elif "PRE_COMMIT" in os.environ and not pushed and change.baseline == change.candidate:
        yield Phrase(
            "Nothing was checked: nothing is staged, and `pre-commit run --all-files` names no change. To "
            "check a branch, run `pre-commit run promptreg --from-ref origin/main --to-ref HEAD`."
        )


def _unstaged_acceptances(change: Change, config_path: str) -> list[Phrase]:
    from promptreg_action.suite.acceptances import folder_for

    folder = folder_for(config_path)
    paths = (f"{folder}/{file.name}" for file in sorted((change.candidate.repo.root / folder).glob("*.yaml")))
    template = "The acceptance {} is not staged, so it does not count: git add it."
    return [Phrase(template, path) for path in paths if not change.candidate.exists(path)]
