"""action.yml under act, against a real Gitea. test_action.py runs this in a network namespace."""

import time
from itertools import count

import pytest
import yaml
from rigs.act import act, local_actions
from rigs.actions_job import merge_for_testing, pull_request_event, shallow_checkout
from rigs.gitea import gitea_server
from rigs.html import Page
from rigs.project import release_repository
from rigs.sealed import bring_up_loopback
from rigs.toy_model import AWKWARD, FALSE_IMPROVEMENT, REPAIR

from promptreg_action.report.markdown import code
from promptreg_action.text import visible

SHOP = "/repos/acme/shop"
KEY = "sk-a-key-for-the-fake-model"
SHOW_OUTPUTS = (
    "echo outputs: ${{ steps.gate.outputs.verdict }} ${{ steps.gate.outputs.blocked }} "
    "${{ steps.gate.outputs.baseline-score }} ${{ steps.gate.outputs.candidate-score }} "
    "$(head -c 1 '${{ steps.gate.outputs.json-report }}')"
)


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    bring_up_loopback()


@pytest.fixture
def gitea():
    with gitea_server() as server:
        yield server


class PullRequest:
    """On a private repository whose main branch requires the status."""

    def __init__(self, project, gitea, folder):
        self.project, self.gitea, self.folder = project, gitea, folder
        self.url, self._runs = f"{gitea.url}/acme/shop.git", count()
        self.release = release_repository(folder / "release")
        self.options = [*local_actions(folder / "fakes", self.release), "--secret", f"OPENAI_API_KEY={KEY}"]
        workflow = yaml.safe_load(self.release.read("examples/workflows/pull-request.yml"))
        workflow["on"] = workflow.pop(True)  # as PyYAML reads `on`
        steps = workflow["jobs"]["prompts"]["steps"]
        steps[-1]["id"] = "gate"
        steps.append({"if": "always()", "run": SHOW_OUTPUTS})
        project.write(".github/workflows/promptreg.yml", yaml.safe_dump(workflow))
        project.write("yaml.py", "raise SystemExit('the checkout was on the import path')")
        project.commit()
        assert gitea.call("POST", "/user/repos", {"name": "shop", "private": True}).status == 201
        self.push("main")
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": ["promptreg"]}
        assert gitea.call("POST", f"{SHOP}/branch_protections", rule).status == 201
        project.git("switch", "--quiet", "--create", "edit")

    def push(self, refspec):
        self.project.git(
            "-c", f"http.extraHeader={self.gitea.login_header}", "push", "--force", self.url, refspec
        )

    def edit(self, prompt):
        self.project.write("prompt.md", prompt)
        self.head = self.project.commit()
        self.push("edit")

        def is_open_at_head():
            self.gitea.call("POST", f"{SHOP}/pulls", {"base": "main", "head": "edit", "title": "Improve it"})
            return self.gitea.call("GET", f"{SHOP}/pulls/1").body.get("head", {}).get("sha") == self.head

        self.wait_for(is_open_at_head)  # Gitea takes in a push after it has answered

    def run_workflow(self, *options):
        merge = merge_for_testing(self.project)  # Gitea makes none
        checkout = shallow_checkout(
            self.folder / f"{next(self._runs)}/checkout", self.project.root.as_uri(), merge
        )
        checkout.git("remote", "set-url", "origin", self.url)  # with no credentials kept
        event = pull_request_event(
            self.head, {"ref": "main", "sha": self.project.git("rev-parse", "main")}, 1
        )
        return act(checkout, self.gitea, event, *self.options, *options)

    @property
    def comments(self):
        return self.gitea.call("GET", f"{SHOP}/issues/1/comments").body

    @property
    def status(self):
        (status,) = self.gitea.call("GET", f"{SHOP}/commits/{self.head}/status").body["statuses"]
        return status["status"]

    def merge(self):
        def attempt():
            reply = self.gitea.call("POST", f"{SHOP}/pulls/1/merge", {"Do": "merge"})
            return reply if "try again later" not in str(reply.body) else None

        return self.wait_for(attempt)

    @staticmethod
    def wait_for(condition):
        for _ in range(300):
            if result := condition():
                return result
            time.sleep(0.2)
        raise TimeoutError("Gitea did not settle")


def test_false_improvement_cannot_be_merged_and_its_repair_can(project, server, gitea, tmp_path):
    pull = PullRequest(project, gitea, tmp_path)

    pull.edit(FALSE_IMPROVEMENT)
    log = pull.run_workflow()
    assert (log.code, "outputs: false_improvement true 0.5714 0.7143 {" in log.text) == (1, True), log.out
    (comment,) = pull.comments
    assert ("Blocked: false improvement" in comment["body"], pull.status) == (True, "failure")
    refusal = pull.merge()
    assert (refusal.status, "status checks" in refusal.body["message"]) == (405, True)
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    server.calls.clear()

    pull.edit(REPAIR)
    log = pull.run_workflow("--env", "PIP_FIND_LINKS=/nowhere")
    assert (log.code, "could not be installed" in log.text, pull.status) == (1, True, "error"), log.out
    assert pull.merge().status == 405

    log = pull.run_workflow()
    assert (log.code, "outputs: improved false 0.5714 1.0000 {" in log.text) == (0, True), log.out
    (edited,) = pull.comments
    assert (edited["id"], "Improved" in edited["body"], pull.status) == (comment["id"], True, "success")
    # The blocked run's cache was saved, so the baseline gets only the spot check that follows a large gain.
    assert len(server.calls) == 14 + 3 + 8  # one pass, the spot check, and coverage
    assert pull.merge().status == 200


@pytest.mark.parametrize("text", [AWKWARD + " @acme", "@acme #1 :smile: http://127.0.0.1/i.png *a*"])
def test_giteas_own_renderer_keeps_text_as_text(gitea, text):
    markdown = f"| a | b |\n|--|--|\n| {code(text)} | end |\n\n- {code(text)}"
    page = Page(gitea.call("POST", "/markdown", {"Mode": "comment", "Text": markdown}).body)
    assert page.rows()[1] == [visible(text), "end"]
    assert page.texts("a") == page.texts("img") == page.texts("em") == []
