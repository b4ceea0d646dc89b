"""The commit status and the check run. Each is posted once, finished, so neither can be left pending."""

import re

from promptreg_action.forges.api import Api
from promptreg_action.forges.job import ActionsJob
from promptreg_action.text import clip, visible

DESCRIPTION_LENGTH = 140


def post_status(api: Api, job: ActionsJob, state: str, sentence: str) -> None:
    body = {
        "state": state,
        "context": _plain(job.check_name),
        "description": clip(_plain(sentence), DESCRIPTION_LENGTH),
        "target_url": job.run_url,
    }
    api.deliver("status", "statuses", lambda: api.call("POST", f"{api.repository}/statuses/{job.head}", body))


def post_check_run(api: Api, job: ActionsJob, conclusion: str, sentence: str, markdown: str) -> None:
    body = {
        "name": _plain(job.check_name),
        "head_sha": job.head,
        "status": "completed",
        "conclusion": conclusion,
        "details_url": job.run_url,
        "output": {"title": clip(_plain(sentence), DESCRIPTION_LENGTH), "summary": markdown},
    }
    api.deliver("check run", "checks", lambda: api.call("POST", f"{api.repository}/check-runs", body))


def _plain(text: str) -> str:
    """GitHub refuses characters above U+FFFF here."""
    return re.sub("[\U00010000-\U0010ffff]", "?", visible(text))
