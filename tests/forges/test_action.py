"""action.yml and the workflows, as their own tools see them."""

import os
import re
import sys
from importlib.metadata import requires

import pytest
import yaml
from packaging.requirements import Requirement
from rigs import needs, toy_model
from rigs.project import CHECKOUT, Project
from rigs.sealed import run_sealed

WORKFLOWS = [
    "examples/workflows/pull-request.yml",
    "examples/workflows/forks.yml",
    "examples/workflows/drift.yml",
    "examples/workflows/sharded.yml",
    ".github/workflows/examples.yml",
]
checkout = Project(CHECKOUT)


@pytest.mark.server
def test_action_under_act_against_gitea_with_no_way_out(tmp_path):
    for program in ("act", "gitea", "unshare"):
        needs.program(program)
    wheels = tmp_path / "wheels"
    fetched = checkout.run(
        sys.executable, "-m", "pip", "download", "-r", "scripts/locks/action.txt", "-d", wheels
    )
    assert fetched.code == 0, fetched.text
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_CONFIG_FILE": os.devnull}
    run_sealed("action_story.py", tmp_path / "story", offline)


@pytest.mark.server
@pytest.mark.parametrize(
    "command",
    [
        ["actionlint", *WORKFLOWS],
        ["check-jsonschema", "--builtin-schema=vendor.github-actions", "action.yml"],
        ["check-jsonschema", "--builtin-schema=vendor.github-workflows", *WORKFLOWS],
        ["check-jsonschema", "--builtin-schema=vendor.gitlab-ci", "examples/workflows/gitlab-ci.yml"],
        ["zizmor", "--offline", "--strict-collection", "action.yml", *WORKFLOWS],
    ],
    ids=lambda command: " ".join(command[:2]),
)
def test_validator_passes(command):
    needs.program(command[0])
    result = checkout.run(*command)
    assert result.code == 0, result.out + result.err


@pytest.mark.parametrize(
    ("lock", "extra"),
    [("action", ""), ("action-aws", "aws"), ("action-dotprompt", "dotprompt"), ("action-local", "local")],
)
def test_lock_meets_every_dependency(lock, extra):
    pins = re.findall(r"(?m)^([\w-]+)==(\S+)", checkout.read(f"scripts/locks/{lock}.txt"))
    for need in map(Requirement, requires("promptreg-action")):
        if need.name != "torch" and (not need.marker or need.marker.evaluate({"extra": extra})):
            versions = [version for name, version in pins if name == need.name.lower()]
            assert versions, f"{need}: run scripts/lock.py"
            assert all(version in need.specifier for version in versions), f"{need}: run scripts/lock.py"


def test_upload_overwrites_only_the_artifact_that_holds_our_page(runner):
    steps = yaml.safe_load(checkout.read("action.yml"))["runs"]["steps"]
    (inputs,) = (step["with"] for step in steps if "upload-artifact" in step.get("uses", ""))
    runner.push(toy_model.HARMLESS)
    outputs = runner.pull_request().outputs
    deleted, uploaded = (outputs[re.search(r"outputs\.([\w-]+)", inputs[key])[1]] for key in ("name", "path"))
    assert deleted == os.path.basename(uploaded) != "artifact"
