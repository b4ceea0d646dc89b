"""Fails the required check of a run that could not speak for itself, which would otherwise be waited for."""

from __future__ import annotations

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from promptreg_action.forges import runner, statuses
from promptreg_action.forges.api import Api
from promptreg_action.forges.job import ActionsJob

SENTENCE = "No verdict: promptreg could not be installed, or was stopped. The job's log says why."


def main(config: str, status: str, check_run: str) -> None:
    job = ActionsJob.read(os.environ, config)
    runner.add_summary(job, f"{SENTENCE}\n")
    api = Api(job)
    if status.strip().lower() != "false":
        statuses.post_status(api, job, "error", SENTENCE)
    if check_run.strip().lower() == "true":
        statuses.post_check_run(api, job, "failure", SENTENCE, SENTENCE)


if __name__ == "__main__":
    main(*sys.argv[1:])
