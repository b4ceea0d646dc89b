"""The hooks, installed from a git URL by the real pre-commit and run by real git commands."""

import os
import shutil
import sys
import venv
from pathlib import Path

import pytest
import yaml
from rigs import toy_model
from rigs.project import Project, release_repository
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REPAIR

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("hook")]  # one installation serves them all
BLOCKED = "BLOCKED: FALSE IMPROVEMENT"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
        yield release_repository(tmp_path_factory.mktemp("release"))


def install_hooks(project, release):
    source = {"repo": release.root.as_uri(), "rev": release.git("rev-parse", "HEAD")}
    hooks = [{"id": "promptreg"}, {"id": "promptreg-push"}, {"id": "promptreg-lint"}]
    project.write(".pre-commit-config.yaml", yaml.safe_dump({"repos": [{**source, "hooks": hooks}]}))
    result = project.run("pre-commit", "install", "--install-hooks", "-t", "pre-commit", "-t", "pre-push")
    assert result.code == 0, result.text


@pytest.fixture
def hooked(project, release):
    install_hooks(project, release)
    project.commit("add the hooks")
    return project


def commit(project, *options, env=None):
    return project.run("git", "commit", "--message", "edit", *options, env=env)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_commit_is_refused_and_its_repair_accepted(hooked, provider):
    hooked.configure(model={"provider": provider})
    before = hooked.commit()
    hooked.write("prompt.md", FALSE_IMPROVEMENT)
    assert BLOCKED in commit(hooked, "--all").text
    assert hooked.git("rev-parse", "HEAD") == before
    hooked.write("prompt.md", REPAIR)
    assert "IMPROVED" in commit(hooked, "--all").text
    assert hooked.git("rev-parse", "HEAD^") == before


@pytest.mark.parametrize(
    ("in_index", "on_disk", "options", "code"),
    [
        (FALSE_IMPROVEMENT, REPAIR, [], 1),
        (REPAIR, FALSE_IMPROVEMENT, [], 0),
        (REPAIR, FALSE_IMPROVEMENT, ["--all"], 1),
        (BASELINE, FALSE_IMPROVEMENT, ["prompt.md"], 1),
        (FALSE_IMPROVEMENT, FALSE_IMPROVEMENT, ["notes.txt"], 0),
    ],
)
def test_hook_judges_what_would_be_committed(hooked, in_index, on_disk, options, code):
    hooked.write("notes.txt", "notes")
    hooked.write("prompt.md", in_index)
    hooked.git("add", "--all")
    hooked.write("prompt.md", on_disk)
    result = commit(hooked, *options)
    assert (result.code, BLOCKED in result.text) == (code, bool(code)), result.text
    assert hooked.read("prompt.md") == on_disk


def test_first_commit(blank, release):
    blank.write_router()
    install_hooks(blank, release)
    blank.git("add", "--all")
    result = commit(blank)
    assert (result.code, "NEW (router)" in result.text) == (0, True), result.text


def test_commit_that_only_deletes_the_prompt_is_seen(hooked):
    hooked.git("rm", "prompt.md")
    assert "'prompt.md' matches no file" in commit(hooked).text


def test_lint_hook_refuses_a_contradiction(hooked):
    hooked.write_cases([*toy_model.cases(), {**toy_model.cases()[0], "id": "again", "expected": "cards"}])
    result = commit(hooked, "--all")
    assert (result.code, "expects something else [duplicate]" in result.text) == (1, True)


def test_suggested_way_past_the_hook_works(hooked):
    hooked.write("prompt.md", FALSE_IMPROVEMENT)
    assert "SKIP=promptreg git commit" in commit(hooked, "--all").text
    assert commit(hooked, "--all", env={"SKIP": "promptreg"}).code == 0


def test_commit_in_a_linked_worktree_from_a_subfolder(hooked, tmp_path):
    hooked.git("worktree", "add", "--quiet", tmp_path / "linked")
    linked = Project(tmp_path / "linked")
    linked.write("prompt.md", FALSE_IMPROVEMENT)
    linked.write("docs/notes.txt", "notes")
    assert BLOCKED in commit(Project(linked.root / "docs"), "--all").text


def test_from_and_to_refs(hooked):
    hooked.write("prompt.md", FALSE_IMPROVEMENT)
    hooked.commit()
    hooked.commit("nothing")
    assert BLOCKED in hooked.run("pre-commit", "run", "--from-ref", "HEAD~2", "--to-ref", "HEAD").text
    assert hooked.run("pre-commit", "run", "--from-ref", "HEAD~1", "--to-ref", "HEAD").code == 0


def test_push_is_judged_against_what_the_remote_has(hooked, tmp_path):
    remote = Project(tmp_path / "remote").init("--bare")
    hooked.git("remote", "add", "origin", remote.root)
    assert "NEW (router)" in hooked.run("git", "push", "origin", "main").text
    pushed = remote.git("rev-parse", "main")
    hooked.write("prompt.md", FALSE_IMPROVEMENT)
    hooked.commit()
    hooked.write("prompt.md", HARMLESS)  # on disk only, so not part of the push
    for branch in ("main", "main:feature"):
        result = hooked.run("git", "push", "origin", branch)
        assert BLOCKED in result.text
        assert "SKIP=promptreg-push git push" in result.text
    assert remote.git("for-each-ref", "--format=%(objectname)") == pushed


def test_python_provider_runs_under_the_users_interpreter_not_the_hooks(hooked):
    hooked.write(".gitignore", ".venv/\n")
    venv.create(hooked.root / ".venv")
    packages = next((hooked.root / ".venv").rglob("site-packages"))
    shutil.copy(toy_model.__file__, packages / "only_here.py")
    hooked.write("app.py", "import only_here\ndef answer(r): return only_here.route(r['messages'])\n")
    hooked.configure(model={"provider": "python", "name": "app.py:answer", "base_url": None})
    hooked.commit()
    hooked.write("prompt.md", FALSE_IMPROVEMENT)
    # As from an editor, with no environment activated.
    path = os.pathsep.join(str(Path(shutil.which(program)).parent) for program in ("git", "bash"))
    assert BLOCKED in commit(hooked, "--all", env={"PATH": path}).text


def test_wheel_installed_outside_the_checkout_blocks_a_commit(project, release, tmp_path):
    built = release.run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path)
    assert built.code == 0, built.text
    venv.create(tmp_path / "venv", with_pip=True)
    installed = project.run(tmp_path / "venv/bin/pip", "install", "--no-compile", *tmp_path.glob("*.whl"))
    assert installed.code == 0, installed.text
    project.write(
        ".git/hooks/pre-commit", f"#!/bin/sh\nexec '{tmp_path}/venv/bin/promptreg' check --staged\n"
    )
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    result = commit(project, "--all")
    assert (result.code, BLOCKED in result.text) == (1, True), result.text
