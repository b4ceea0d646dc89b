"""The pre-commit entry and the workflow, aimed at wherever this promptreg was installed from."""

import json
import re
import textwrap
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import url2pathname

import yaml

from promptreg_action.change.repository import Repository
from promptreg_action.errors import UserError
from promptreg_action.suite.documents import parse_yaml

UNKNOWN_ACTION = "OWNER/promptreg-action@COMMIT"
_WORKFLOW = """\
name: promptreg
on: [pull_request, merge_group] # no paths filter: a required check must report on every pull request
permissions: {{}}
jobs:
  prompts:
    runs-on: ubuntu-latest
    permissions: {{ contents: read, pull-requests: write, statuses: write }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {{ persist-credentials: false }}
{installs}      - uses: {action}
"""


class Release(NamedTuple):
    """A release is the repository and the commit that promptreg was installed from."""

    repository: str
    commit: str

    @property
    def action(self) -> str:
        match = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$", self.repository)
        return f"{match[1]}@{self.commit}" if match else UNKNOWN_ACTION


class Needs(NamedTuple):
    """These are what the hook and the workflow need in order to run the suites."""

    config: str | None  # if it is not the usual one
    extras: list[str]
    keys: list[str]
    installs: list[dict[str, str]]  # the workflow's steps for an application's dependencies


def installed_release() -> Release | None:
    """Read the release from what pip noted. A wheel tells nothing."""
    noted = json.loads(distribution("promptreg-action").read_text("direct_url.json") or "{}")
    if "vcs_info" in noted:
        return Release(_without_login(noted["url"]), noted["vcs_info"]["commit_id"])
    if "dir_info" not in noted or not (folder := Path(url2pathname(urlsplit(noted["url"]).path))).is_dir():
        return None
    with suppress(UserError):
        clone = Repository(folder)
        origin = clone.run("config", "remote.origin.url", success=(0, 1)).decode().strip()
        if clone.root == folder.resolve():
            return Release(_without_login(origin) or str(folder), clone.commit("HEAD"))
    return None


def _without_login(url: str) -> str:
    return re.sub(r"^(https?://)[^/]*@", r"\1", url)


def hook_entry(release: Release | None, needs: Needs) -> dict[str, Any]:
    hook: dict[str, Any] = {
        "id": "promptreg",
        **({"args": ["--config", needs.config]} if needs.config else {}),
    }
    if release is None:
        switches = {"always_run": True, "pass_filenames": False, "verbose": True, "stages": ["pre-commit"]}
        hook |= {"name": "promptreg", "entry": "promptreg check --staged", "language": "system", **switches}
        return {"repo": "local", "hooks": [hook]}
    if needs.extras:
        hook["additional_dependencies"] = [f".[{','.join(needs.extras)}]"]
    return {"repo": release.repository, "rev": release.commit, "hooks": [hook]}


def hook_addition(existing: str, entry: dict[str, Any]) -> str | None:
    """Give the text to append to the pre-commit config.

    Returns None if that would not simply add the entry.
    """
    dash = re.search(r"(?m)^( *)- ", existing.partition("repos:")[2])
    lead = "" if existing.endswith("\n") or not existing else "\n"
    item = textwrap.indent(yaml.safe_dump([entry], sort_keys=False), dash[1] if dash else "")
    addition = f"{lead}{'' if 'repos:' in existing else 'repos:' + chr(10)}{item}"
    with suppress(UserError, TypeError, AttributeError):
        before, after = (parse_yaml(text, "") or {} for text in (existing, existing + addition))
        if after == {**before, "repos": [*(before.get("repos") or []), entry]}:
            return addition
    return None


def workflow(release: Release | None, needs: Needs) -> str:
    inputs = {"config": needs.config, "extras": ",".join(needs.extras)}
    step = {
        "with": {name: value for name, value in inputs.items() if value},
        "env": {key: f"${{{{ secrets.{key} }}}}" for key in needs.keys},
    }
    filled = {key: value for key, value in step.items() if value}
    rest = textwrap.indent(yaml.safe_dump(filled, sort_keys=False), " " * 8) if filled else ""
    installs = yaml.safe_dump(needs.installs, sort_keys=False, width=1000) if needs.installs else ""
    action = release.action if release else UNKNOWN_ACTION
    return _WORKFLOW.format(installs=textwrap.indent(installs, " " * 6), action=action) + rest
