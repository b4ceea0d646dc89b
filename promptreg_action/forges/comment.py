"""Keeps one comment for each config on a pull request."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from promptreg_action.digest import digest
from promptreg_action.forges.api import Api
from promptreg_action.forges.job import ActionsJob
from promptreg_action.forges.results import Judged, Result

MOST_BYTES = 64_000  # GitHub takes 65,536, and the marker and two more lines go with it


class Marker(NamedTuple):
    """A marker is the comment's hidden first line.

    Later formats may add fields, and must keep the opening.
    """

    run: int
    head: str
    blocked: str  # the last commit that was blocked, if any

    @staticmethod
    def opening(job: ActionsJob) -> str:
        return f"<!-- promptreg {digest(job.config)[:16]} "

    @staticmethod
    def read(body: str) -> Marker:
        fields = dict(re.findall(r"(\w+)=([0-9a-f]+)\b", body.partition("-->")[0]))
        run = fields.get("run", "")
        return Marker(int(run) if run.isdecimal() else 0, fields.get("head", ""), fields.get("blocked", ""))

    def write(self, job: ActionsJob) -> str:
        return f"{self.opening(job)}version=1 run={self.run} head={self.head} blocked={self.blocked} -->"


def publish_comment(api: Api, job: ActionsJob, result: Result) -> None:
    comments = f"{api.repository}/issues/{job.pull_number}/comments"
    existing = _own_comment(api, job, comments)
    if existing is None and not result.concerns_the_change:
        return
    earlier = Marker.read(existing["body"] if existing else "")
    if _is_superseded(api, job, earlier):
        return
    marker = Marker(job.run_id, job.head, job.head if result.exit_code == 1 else earlier.blocked)
    body = {"body": f"{marker.write(job)}\n{_text(job, result, earlier)}"}
    if existing:
        api.call("PATCH", f"{api.repository}/issues/comments/{existing['id']}", body)
    else:
        api.call("POST", comments, body)


def _own_comment(api: Api, job: ActionsJob, comments: str) -> Any:
    marked = [c for c in api.items(comments) if (c.get("body") or "").startswith(Marker.opening(job))]
    login = api.own_login() if marked else None
    return next((comment for comment in marked if (comment.get("user") or {}).get("login") == login), None)


def _is_superseded(api: Api, job: ActionsJob, earlier: Marker) -> bool:
    pull = api.look_up("GET", f"{api.repository}/pulls/{job.pull_number}")
    if pull and pull["head"]["sha"] != job.head:
        return True
    # A later run's word stands, unless it spoke of a commit that has since been pushed away.
    return earlier.run > job.run_id and (not pull or earlier.head == job.head)


def page_link(job: ActionsJob, result: Result) -> str:
    """The action's next step uploads the page, and says so beforehand."""
    is_uploaded = job.variables.get("PROMPTREG_UPLOADS_PAGE") == "true"
    if not (is_uploaded and isinstance(result, Judged) and result.concerns_the_change):
        return ""
    return f"\n[Read every answer side by side]({job.run_url}#artifacts), in the run's HTML report.\n"


def _text(job: ActionsJob, result: Result, earlier: Marker) -> str:
    report = result.markdown(MOST_BYTES, job.summary_link) + page_link(job, result)
    if not isinstance(result, Judged):
        return f"{report}\n<sub>At `{job.head[:7]}`.</sub>\n"
    if not result.concerns_the_change:
        return f"### \N{WHITE HEAVY CHECK MARK} The edit was withdrawn\n\n{report}"
    if earlier.blocked in ("", job.head) or result.report.verdict.exit_code:
        return report
    heading, sentence, rest = report.split("\n\n", 2)
    return f"{heading}\n\n{sentence} The block on `{earlier.blocked[:7]}` is lifted.\n\n{rest}"
