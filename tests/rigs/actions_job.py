"""Sets up what a runner would: a shallow checkout, the event and the variables."""

import json
import os
from dataclasses import dataclass
from itertools import count
from unittest import mock

from rigs.fake_github import API, TOKEN
from rigs.project import Project, Result


def shallow_checkout(folder, url, sha):
    """As actions/checkout leaves it: one commit, detached."""
    clone = Project(folder).init()
    clone.git("remote", "add", "origin", url)
    clone.git("fetch", "--quiet", "--depth=1", "origin", f"{sha}:refs/remotes/event")
    clone.git("checkout", "--quiet", "--detach", sha)
    return clone


def pull_request_event(head, base, number=7):
    return {"number": number, "pull_request": {"number": number, "head": {"sha": head}, "base": base}}


def merge_for_testing(project, branch="edit"):
    """The commit that GitHub keeps under refs/pull."""
    project.git("switch", "--quiet", "--detach", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", branch)
    project.git("update-ref", "refs/test-merge", "HEAD")
    project.git("switch", "--quiet", branch)
    return project.git("rev-parse", "refs/test-merge")


@dataclass
class JobResult(Result):
    outputs: dict
    summary: str
    clone: Project

    @property
    def report(self):
        assert "json-report" in self.outputs, self.text
        with open(self.outputs["json-report"], encoding="utf-8") as file:
            return json.load(file)

    @property
    def commands(self):
        """The lines of the log that a runner would obey."""
        obeyed, resume = [], None
        for line in (self.out + self.err).splitlines():
            if resume:
                resume = None if line == resume else resume
            elif line.startswith("::stop-commands::"):
                resume = f"::{line.split('::')[2]}::"
            elif line.lstrip().startswith("::") or "##[" in line:
                obeyed.append(line)
        return obeyed


class Runner:
    """`origin` is the repository on the server, with the pull request's branch `edit` checked out."""

    def __init__(self, origin, github, folder):
        self.origin, self.github, self.folder = origin, github, folder
        self._run_ids = count(100)
        self.is_fork = False
        self.check_out = lambda folder, sha: shallow_checkout(folder, origin.root.as_uri(), sha)
        self.first_base = origin.git("rev-parse", "main")
        origin.git("switch", "--quiet", "--create", "edit")

    def push(self, prompt):
        self.origin.write("prompt.md", prompt)
        return self.origin.commit()

    def on_main(self, path, content):
        self.origin.git("switch", "--quiet", "main")
        self.origin.write(path, content)
        sha = self.origin.commit("someone else's change")
        self.origin.git("switch", "--quiet", "edit")
        return sha

    def pull_request(self, *arguments, event="pull_request", checkout=None, **variables):
        head = self.github.head = self.origin.git("rev-parse", "edit")
        default = merge_for_testing(self.origin) if event == "pull_request" else "main"
        payload = pull_request_event(head, {"ref": "main", "sha": self.first_base})
        source = {"full_name": "stranger/shop" if self.is_fork else "acme/shop"}
        payload["pull_request"]["head"]["repo"] = source
        if event == "workflow_run":
            run = {
                "event": "pull_request",
                "head_sha": head,
                "head_branch": "edit",
                "head_repository": source,
            }
            payload = {"workflow_run": run}
        return self.run(event, payload, default, *arguments, checkout=checkout, **variables)

    def run(self, event, payload, sha, *arguments, checkout=None, **variables):
        run_id = next(self._run_ids)
        folder = self.folder / str(run_id)
        sha, checkout = (self.origin.git("rev-parse", name) for name in (sha, checkout or sha))
        clone = self.check_out(folder / "checkout", checkout)
        (folder / "summary").touch()
        (folder / "event").write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
        environment = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": folder / "event",
            "GITHUB_OUTPUT": folder / "outputs",
            "GITHUB_STEP_SUMMARY": folder / "summary",
            "GITHUB_SHA": sha,
            "GITHUB_RUN_ID": run_id,
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_API_URL": self.github.url + API,
            "GITHUB_TOKEN": TOKEN,
            "RUNNER_TEMP": folder,
            "PROMPTREG_CACHE_DIR": self.folder / "cache",
            **variables,
        }
        with mock.patch.dict(os.environ, {name: str(value) for name, value in environment.items()}):
            result = clone.promptreg("github", *arguments)
        outputs = dict(line.split("=", 1) for line in (folder / "outputs").read_text().splitlines())
        return JobResult(*vars(result).values(), outputs, (folder / "summary").read_text("utf-8"), clone)
