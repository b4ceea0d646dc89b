"""Picks the two commits that an event asks about."""

from __future__ import annotations

from dataclasses import dataclass, replace
from urllib.parse import urlencode

from promptreg_action.change.change import Change
from promptreg_action.change.remote import Remote
from promptreg_action.change.repository import GitError, Repository
from promptreg_action.change.snapshot import Snapshot, at_commit, empty
from promptreg_action.errors import UserError
from promptreg_action.forges.api import Api, ApiError
from promptreg_action.forges.job import ActionsJob


@dataclass(frozen=True)
class EventRevisions:
    """These are the commits that an event asks about, and the branch that they would be merged into."""

    change: Change
    target: Snapshot | None = None  # the tip of a pull request's base branch, if the baseline is not that

    def with_config(self, path: str) -> EventRevisions:
        """A branch that is older than the config borrows it, and the files that came with it."""
        baseline, candidate = self.change.baseline, self.change.candidate
        if self.target is None or baseline.exists(path) or candidate.exists(path):
            return self
        borrowed = Change(baseline.with_additions_of(self.target), candidate.with_additions_of(self.target))
        return replace(self, change=borrowed)


def revisions_for(job: ActionsJob, repo: Repository, base: str | None) -> EventRevisions:
    remote = Remote(repo)
    if job.is_pull_request:
        return _pull_request(job, repo, remote, base)
    # The event's commit, which gets the status, even if the job checked out another.
    head = remote.commit(job.head) if job.head else repo.commit("HEAD")
    baseline: str | None
    if base:
        baseline = _merge_base(remote, remote.revision(base), head)
    elif job.event == "merge_group":
        baseline = _queue_start(job, remote, head)
    elif job.event == "push":
        baseline = _before_push(job, remote, head)
    elif (baseline := _fork_point(job, remote, head)) in (None, head):
        raise UserError(
            f"a {job.event} event on this commit has nothing to compare with",
            "Set the action's `base` input to a branch, a tag or a commit.",
        )
    return EventRevisions(
        Change(at_commit(repo, baseline) if baseline else empty(repo), at_commit(repo, head))
    )


def _pull_request(job: ActionsJob, repo: Repository, remote: Remote, base: str | None) -> EventRevisions:
    head, checkout = job.need("pull_request", "head", "sha"), repo.commit("HEAD")
    if job.runs_on_the_base_branch:
        if checkout not in (job.variables.get("GITHUB_SHA"), job.get("pull_request", "base", "sha")):
            raise UserError(
                f"under {job.event} the checkout must be your own branch, not the pull request",
                "Remove `ref` from the checkout step; promptreg fetches the pull request itself, as data.",
            )
    elif not base and (parents := repo.parents(checkout))[1:] == [head]:
        # The event's base.sha can be older than the commit that was merged into.
        baseline = at_commit(repo, remote.commit(parents[0]))
        return EventRevisions(Change(baseline, at_commit(repo, checkout, head[:7])))
    target = base_branch(job, repo)
    fork_point = _merge_base(
        remote, remote.revision(base) if base else str(target.commit), remote.commit(head)
    )
    return EventRevisions(Change(at_commit(repo, fork_point), at_commit(repo, head)), target)


def _queue_start(job: ActionsJob, remote: Remote, head: str) -> str:
    """`base_sha` may be only the entry ahead, whose own check need not count."""
    branch = str(job.get("merge_group", "base_ref") or "").removeprefix("refs/heads/")
    tip = remote.branch(branch) if branch else None
    start = remote.merge_base(tip, head) if tip else None
    return start if start and start != head else remote.commit(job.need("merge_group", "base_sha"))


def base_branch(job: ActionsJob, repo: Repository) -> Snapshot:
    """Give the tip of the branch that a pull request would be merged into."""
    remote, branch = Remote(repo), job.get("pull_request", "base", "ref")
    tip = (branch and remote.branch(branch)) or remote.commit(job.need("pull_request", "base", "sha"))
    return at_commit(repo, tip)


def with_pull_request(job: ActionsJob) -> ActionsJob:
    """A `workflow_run` event does not say which pull request a fork's run belongs to."""
    if not job.follows_a_fork:
        return job
    api, owner = Api(job), job.need("workflow_run", "head_repository", "full_name").partition("/")[0]
    query = urlencode({"state": "open", "head": f"{owner}:{job.need('workflow_run', 'head_branch')}"})
    try:
        pulls = [
            pull
            for pull in api.call("GET", f"{api.repository}/pulls?{query}")
            if pull["head"]["sha"] == job.head
        ]
    except ApiError as error:
        raise UserError(
            f"cannot find the pull request: {error}", "Give the job `pull-requests: write`."
        ) from error
    if not pulls:
        raise UserError(
            f"no open pull request has {job.head[:7]} as its head", "A newer run judges any newer commit."
        )
    default = job.get("repository", "default_branch")  # the one branch can be proposed to several
    pull = next((pull for pull in pulls if pull["base"]["ref"] == default), pulls[0])
    return replace(job, payload={**job.payload, "pull_request": pull})


def _before_push(job: ActionsJob, remote: Remote, head: str) -> str | None:
    if job.get("deleted"):
        return head
    before = job.need("before")
    is_created = not before.strip("0")
    if not (is_created or job.get("forced")):
        return remote.commit(before)
    if job.get("ref") != f"refs/heads/{job.get('repository', 'default_branch')}":
        return _fork_point(job, remote, head)
    try:
        return None if is_created else remote.commit(before)
    except GitError as error:
        remedy = "The force push dropped the baseline. Set the action's `base` input, or push again."
        raise UserError(error.problem, remedy) from error


def _fork_point(job: ActionsJob, remote: Remote, head: str) -> str | None:
    branch = job.get("repository", "default_branch")
    tip = remote.branch(branch) if branch else None
    return remote.merge_base(tip, head) if tip else None


def _merge_base(remote: Remote, base: str, head: str) -> str:
    if found := remote.merge_base(base, head):
        return found
    raise UserError(f"{base[:7]} and {head[:7]} have no common ancestor", "Choose another `base`.")
