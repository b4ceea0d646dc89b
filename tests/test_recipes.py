"""Follows each recipe of docs/architecture.md in a copy of the package, and uses what it adds."""

import os
import re
import shutil
import sys
from textwrap import dedent

import pytest
from rigs.project import CHECKOUT
from rigs.toy_model import BASELINE, HARMLESS, REGRESSION, cases

pytestmark = pytest.mark.slow

RECIPE = re.compile(
    r"^\| An? ([a-z ]+) \| [^`]*(?:`\w+` subclass in )?`([\w/]+)/`.* `(\w+)` in `(\S+)` \|$", re.M
)
RECIPES = {
    kind: rest for kind, *rest in RECIPE.findall((CHECKOUT / "docs/architecture.md").read_text("utf-8"))
}


class Fork:
    """A copy of the package, which the `promptreg` command then imports."""

    def __init__(self, root):
        self.root, self.package = root, root / "promptreg_action"
        for folder in ("promptreg_action", "scripts", "docs"):
            shutil.copytree(CHECKOUT / folder, root / folder)
        self.env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(root), os.environ.get("PYTHONPATH")]))}

    def add(self, kind, code, entry):
        """Write `added.py` and register it, both where the recipe says."""
        folder, name, registry = RECIPES[kind]
        (self.package / folder / "added.py").write_text(dedent(code))
        text = (self.package / registry).read_text("utf-8")
        found = re.search(rf"^{name}\b.*? = [({{]", text, re.M)
        module = f"from promptreg_action.{folder.replace('/', '.')} import added\n" * entry.startswith(
            "added."
        )
        text = f"{text[: found.start()]}{module}{found[0]}{entry}, {text[found.end() :]}"
        (self.package / registry).write_text(text, "utf-8")

    def check(self, project, *arguments):
        return project.run("promptreg", "check", "--format", "json", *arguments, env=self.env)


@pytest.fixture
def fork(tmp_path):
    return Fork(tmp_path / "fork")


def test_every_recipe_has_a_test():
    assert len(RECIPES) == 6
    assert all(f"test_{kind.replace(' ', '_')}" in globals() for kind in RECIPES)


def test_check(fork, project):
    code = """
        from promptreg_action.checks.base import Check
        from promptreg_action.phrase import Phrase

        class Initial(Check):
            key = "initial"

            def failure(self, reply):
                return None if reply.text.startswith(self.value) else Phrase("starts with another letter")
    """
    fork.add("check", code, '"initial": "added:Initial"')
    project.write_cases(
        [{**case, "expected": None, "checks": [{"initial": case["expected"][0]}]} for case in cases()]
    )
    project.commit()
    project.write("prompt.md", REGRESSION)
    result = fork.check(project)
    assert (result.code, result.table["fraud"], "starts with another letter" in result.out) == (
        1,
        (4, 0),
        True,
    )


def test_rule(fork, project):
    code = """
        from promptreg_action.phrase import Phrase
        from promptreg_action.verdict.findings import Finding
        from promptreg_action.verdict.verdicts import Verdict

        def weigh(measured):
            shouts = any(each.candidate[0].answer.text.isupper() for each in measured.results())
            return [Finding(Verdict.REGRESSION, Phrase("An answer shouts."))] if shouts else []
    """
    fork.add("rule", code, "added.weigh")
    project.write("prompt.md", HARMLESS)
    assert fork.check(project).code == 0
    project.write("prompt.md", f"{BASELINE}new card => CARDS\n")
    result = fork.check(project)
    assert (result.code, "An answer shouts." in result.out) == (1, True)


def test_subject(fork, project, server):
    code = """
        from dataclasses import replace
        from promptreg_action.subjects.prompt import PromptSubject

        class Signed(PromptSubject):
            def request(self, definition, case):
                request = super().request(definition, case)
                signature = {"role": "system", "content": "Signed."}
                return replace(request, messages=[signature, *request.messages])
    """
    fork.add("subject", code, '"subjects.added:Signed": lambda suite: suite.model.name == "toy"')
    project.write("prompt.md", REGRESSION)
    assert fork.check(project).table["fraud"] == (4, 0)
    assert {call.body["messages"][0]["content"] for call in server.calls} == {"Signed."}


def test_provider(fork, project, server):
    code = """
        from promptreg_action.providers.base import Provider
        from promptreg_action.records import Answer

        class Parrot(Provider):
            def answer(self, requests):
                return [Answer("fraud" if "=> fraud" in str(each.messages) else "no") for each in requests]
    """
    fork.add("provider", code, '"parrot": Entry("providers.added:Parrot")')
    assert project.run(sys.executable, fork.root / "scripts/schema.py", env=fork.env).code == 0
    assert '"parrot"' in (fork.package / "promptreg.schema.json").read_text("utf-8")
    project.configure(model={"provider": "parrot", "base_url": None})
    project.commit()
    project.write("prompt.md", REGRESSION)
    result = fork.check(project)
    assert (result.code, result.table["fraud"], server.calls) == (1, (4, 0), [])


def test_protocol(fork, project, server):
    code = r"""
        from promptreg_action.protocols.base import Protocol

        class Acme(Protocol):
            name, variables = "acme", ("ACME_URL",)
            default_url, hosts = "https://acme.invalid/v1", r"acme\.invalid"
    """
    application = """
        import json, os, urllib.request

        def answer(query):
            system = {"role": "system", "content": open("prompt.md").read()}
            messages = [system, {"role": "user", "content": query}]
            body = json.dumps({"model": "toy", "messages": messages}).encode()
            url = os.environ["ACME_URL"] + "/chat/completions"
            headers = {"Content-Type": "application/json"}
            reply = urllib.request.urlopen(urllib.request.Request(url, body, headers))
            return json.load(reply)["choices"][0]["message"]["content"]
    """
    fork.add("protocol", code, "added.Acme()")
    project.write("app.py", dedent(application))
    app = {"call": "app.py:answer", "upstream": {"acme": f"{server.url}/v1"}}
    project.write_suites({"router": {"app": app, "golden": "golden.jsonl"}})
    project.commit()
    project.write("prompt.md", REGRESSION)
    result = fork.check(project)
    assert (result.code, result.table["fraud"]) == (1, (4, 0))
    assert result.suite["calls"]["live"] == len(server.calls) > 0


def test_report_format(fork, project):
    code = """
        def render(report):
            return "".join(f"{suite.name}\\t{suite.verdict.value}\\n" for suite in report.suites)
    """
    fork.add("report format", code, '"tsv": Format("added")')
    project.write("prompt.md", REGRESSION)
    result = fork.check(project, "--format", "tsv")
    assert (result.code, result.out.strip()) == (1, "router\tregression")
