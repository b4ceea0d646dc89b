"""Sends a result everywhere that it belongs. What needs no token goes first."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from promptreg_action.digest import digest
from promptreg_action.forges import comment, runner, statuses
from promptreg_action.forges.api import Api
from promptreg_action.forges.job import ActionsJob
from promptreg_action.forges.results import Judged, Result
from promptreg_action.report import html, json_report, markdown

SUMMARY_BYTES = 1_000_000
CHECK_RUN_BYTES = 65_000


class Channels(NamedTuple):
    """These switches say where a result is published."""

    comment: bool
    status: bool
    check_run: bool


def publish(job: ActionsJob, result: Result, channels: Channels) -> None:
    rest = "The full report is in the file that the action's `markdown-report` output names."
    runner.add_summary(job, result.markdown(SUMMARY_BYTES, rest) + comment.page_link(job, result))
    outputs = {"verdict": result.verdict, "blocked": str(result.exit_code != 0).lower()}
    runner.set_outputs(
        job, {**outputs, **(_report_outputs(job, result) if isinstance(result, Judged) else {})}
    )
    for annotation in result.annotations():
        runner.annotate(*annotation)

    api = Api(job)
    if channels.status:
        state = {0: "success", 1: "failure"}.get(result.exit_code, "error")
        statuses.post_status(api, job, state, result.sentence)
    if channels.check_run:
        text = result.markdown(CHECK_RUN_BYTES, job.summary_link)
        statuses.post_check_run(api, job, result.conclusion, result.sentence, text)
    runner.set_outputs(job, {"reported": "true"})
    if channels.comment and job.pull_number:
        api.deliver("comment", "pull-requests", lambda: comment.publish_comment(api, job, result))


def _report_outputs(job: ActionsJob, result: Judged) -> dict[str, object]:
    folder = Path(tempfile.mkdtemp(prefix="promptreg-report-", dir=job.variables.get("RUNNER_TEMP") or None))
    (folder / "report.md").write_text(markdown.render(result.report), encoding="utf-8")
    (folder / "report.json").write_text(json_report.render(result.report), encoding="utf-8")
    # Its name is the artifact's, which must differ between the configs of one run.
    page = folder / f"promptreg-{digest(job.config)[:6]}.html"
    page.write_text(html.render(result.report), encoding="utf-8")
    return {
        "html-report": page,
        "html-report-name": page.name,
        "baseline-score": result.score("before"),
        "candidate-score": result.score("after"),
        "markdown-report": folder / "report.md",
        "json-report": folder / "report.json",
        "cache": "changed" if any(suite.calls.live for suite in result.report.suites) else "unchanged",
    }
