"""Picks the two snapshots that a call compares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from promptreg_action.change import snapshot
from promptreg_action.change.entries import Entries
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot


@dataclass(frozen=True)
class Change:
    """A change is a pair of snapshots: the baseline and the candidate."""

    baseline: Snapshot
    candidate: Snapshot
    merging: tuple[Snapshot, ...] = ()  # the other parents of a merge in progress

    def keeps(self, path: str) -> bool:
        return self.baseline.fingerprint(path) == self.candidate.fingerprint(path)

    def path_before(self, path: str) -> str | None:
        """Give the name that the candidate's file had in the baseline, if it was there."""
        if self.baseline.exists(path):
            return path
        if path in self._renames:
            return self._renames[path]
        # A file moved without `git add` is no rename to git yet.
        content = self.candidate.fingerprint(path)
        gone = (old for old in self.baseline.entries if old not in self.candidate.entries)
        return next((old for old in gone if self.baseline.fingerprint(old) == content), None)

    def path_after(self, path: str) -> str | None:
        """Give the name that the baseline's file has in the candidate, if it is still there."""
        if self.candidate.exists(path):
            return path
        added = (new for new in self.candidate.entries if new not in self.baseline.entries)
        return next((new for new in added if self.path_before(new) == path), None)

    @cached_property
    def _renames(self) -> dict[str, str]:
        old, new = self.baseline.commit, self.candidate.commit
        if old is None:
            return {}
        options = ("-z", "--find-renames", "--name-status", "--diff-filter=R")
        if new:
            fields = self.baseline.repo.records("diff-tree", "-r", *options, old, new)
        else:
            cached = ("--cached",) if self.candidate.kind == "index" else ()
            fields = self.baseline.repo.records("diff-index", *options, *cached, old)
        return dict(zip(fields[2::3], fields[1::3], strict=True))


def uncommitted(repo: Repository, *, staged: bool) -> Change:
    head = repo.find_commit("HEAD")
    merging = tuple(snapshot.at_commit(repo, parent) for parent in repo.merging_commits())
    if staged:
        return Change(*snapshot.head_and_staged(repo, head, Entries.of_index(repo)), merging)
    return Change(*snapshot.head_and_working_tree(repo, head), merging)


def since_merge_base(repo: Repository, base: str, head: str | None) -> Change:
    baseline = snapshot.at_commit(repo, repo.merge_base(base, head or "HEAD"))
    return Change(
        baseline, snapshot.at_commit(repo, repo.commit(head)) if head else snapshot.working_tree(repo)
    )


def for_hook(repo: Repository, environment: Mapping[str, str]) -> Change:
    """Give the staged change, unless pre-commit says that it is checking a range of commits or a push."""
    base, head = environment.get("PRE_COMMIT_FROM_REF"), environment.get("PRE_COMMIT_TO_REF")
    if base and head:
        return since_merge_base(repo, base, head)
    if pushed := environment.get("PRE_COMMIT_LOCAL_BRANCH"):
        # The first push of a whole history: the remote has nothing to compare with.
        return Change(snapshot.empty(repo), snapshot.at_commit(repo, repo.commit(pushed)))
    return uncommitted(repo, staged=True)
