"""What the runner says about the job.

This, `api`, `runner` and `statuses` need no library, since they also report a failed installation.
"""

from __future__ import annotations

import base64
import json
import posixpath
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptreg_action.errors import UserError

_RUNNER_TOKENS = ("ACTIONS_RUNTIME_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN")
SHORTEST_REAL_TOKEN = 12


@dataclass(frozen=True)
class ActionsJob:
    """This holds the event, its payload and the variables of a GitHub Actions job."""

    event: str
    payload: Mapping[str, Any]
    variables: Mapping[str, str] = field(repr=False)
    config: str  # as the workflow names it; empty for the usual one

    @staticmethod
    def read(environment: Mapping[str, str], config: str | None) -> ActionsJob:
        for name in ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_REPOSITORY"):
            if not environment.get(name):
                raise UserError(
                    f"{name} is not set, so this is not a GitHub Actions job",
                    "Elsewhere, run `promptreg check --base REV`.",
                )
        try:
            payload = dict(json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise UserError(f"cannot read the event: {error}", "Check GITHUB_EVENT_PATH.") from error
        named = posixpath.normpath(config or ".")
        config = "" if named in (".", "promptreg.yaml") else named
        return ActionsJob(environment["GITHUB_EVENT_NAME"], payload, dict(environment), config)

    def get(self, *keys: str) -> Any:
        value: Any = self.payload
        for key in keys:
            value = value.get(key) if isinstance(value, Mapping) else None
        return value

    def need(self, *keys: str) -> str:
        if not (value := self.get(*keys)):
            raise UserError(f"the {self.event} event has no {'.'.join(keys)}", "Check GITHUB_EVENT_PATH.")
        return str(value)

    @property
    def token(self) -> str:
        return self.variables.get("GITHUB_TOKEN", "").strip()

    @property
    def repository(self) -> str:
        return self.variables["GITHUB_REPOSITORY"]

    @property
    def follows_a_fork(self) -> bool:
        """Say whether it is a `workflow_run` that was started by a fork's pull request."""
        source, event = (
            str(self.get("workflow_run", *k)) for k in (("head_repository", "full_name"), ("event",))
        )
        return event == "pull_request" and source != self.repository

    @property
    def is_pull_request(self) -> bool:
        return self.event in ("pull_request", "pull_request_target") or self.follows_a_fork

    @property
    def runs_on_the_base_branch(self) -> bool:
        return self.is_pull_request and self.event != "pull_request"

    @property
    def is_from_a_fork(self) -> bool:
        head = self.get("pull_request", "head") or {}
        return "repo" in head and (head["repo"] or {}).get("full_name") != self.repository

    @property
    def pull_number(self) -> int | None:
        number = self.get("pull_request", "number") or self.get("number")
        return int(number) if number and self.is_pull_request else None

    @property
    def head(self) -> str:
        """Give the commit that gets the status.

        One on a test merge commit would be lost as the base moves.
        """
        of_the_run = self.get("workflow_run", "head_sha")
        named = of_the_run or self.get("pull_request", "head", "sha") if self.is_pull_request else None
        return str(named or self.get("merge_group", "head_sha") or self.variables.get("GITHUB_SHA", ""))

    @property
    def check_name(self) -> str:
        # A push is judged against the push before, so its pass must not stand in for the pull request's.
        gates_a_merge = self.is_pull_request or self.event == "merge_group"
        name = f"promptreg: {self.config}" if self.config else "promptreg"
        return name if gates_a_merge else f"{name} ({self.event})"

    @property
    def run_id(self) -> int:
        written = self.variables.get("GITHUB_RUN_ID", "")
        return int(written) if written.isdecimal() else 0

    @property
    def server_url(self) -> str:
        return (self.variables.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")

    @property
    def api_url(self) -> str:
        return (self.variables.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")

    @property
    def run_url(self) -> str:
        return f"{self.server_url}/{self.repository}/actions/runs/{self.run_id}"

    @property
    def summary_link(self) -> str:
        return f"The [job summary]({self.run_url}) has the full report."

    def git_login(self, environment: Mapping[str, str]) -> dict[str, str]:
        basic = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        # The empty value drops a header that the checkout left: GitHub refuses two.
        values = ["", f"Authorization: Basic {basic}"] if self.token else []
        return git_settings(environment, f"http.{self.server_url}/.extraheader", values)

    def withhold_tokens(self, environment: MutableMapping[str, str]) -> None:
        """Take the job's tokens, under whatever name, out of the environment that providers inherit."""
        is_real = len(self.token) >= SHORTEST_REAL_TOKEN
        for name, value in list(environment.items()):
            if name in ("GITHUB_TOKEN", *_RUNNER_TOKENS) or (is_real and self.token in value):
                del environment[name]


def git_settings(environment: Mapping[str, str], key: str, values: list[str]) -> dict[str, str]:
    """Give the variables that add these values to git's config."""
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(values))} if values else {}
    for index, value in enumerate(values, first):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables
