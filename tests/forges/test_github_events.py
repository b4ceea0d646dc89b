"""The baseline for each event, from a shallow checkout."""

import pytest
from rigs.actions_job import Runner
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REGRESSION, REPAIR

NO_COMMIT = "0" * 40


def baseline_of(result):
    return result.report["baseline"]["commit"]


def test_pull_request_is_judged_against_the_merge_commits_first_parent(runner, github):
    head = runner.push(FALSE_IMPROVEMENT)
    tip = runner.on_main("notes.txt", "later")
    result = runner.pull_request()
    assert (result.code, baseline_of(result)) == (1, tip)
    assert [(status["sha"], status["state"]) for status in github.statuses] == [(head, "failure")]
    assert result.clone.git("for-each-ref", "--format=%(refname)") == "refs/remotes/event"
    assert result.clone.git("status", "--porcelain") == ""
    assert result.clone.git("rev-list", "--count", tip) == "1"


@pytest.mark.parametrize("how", [{}, {"checkout": "edit"}, {"event": "pull_request_target"}])
@pytest.mark.parametrize("merged_main", [False, True])
def test_changes_on_the_base_branch_are_not_blamed_on_the_pull_request(runner, how, merged_main):
    runner.origin.write("notes.txt", "unrelated")
    runner.origin.commit()
    runner.on_main("prompt.md", REGRESSION)
    if merged_main:
        runner.origin.git("merge", "--no-edit", "main")
    assert runner.pull_request(**how).outputs["verdict"] == "skipped"


@pytest.mark.parametrize("checkout", ["edit", "main"])
def test_pull_request_is_judged_whatever_the_job_checked_out(runner, checkout):
    runner.push(FALSE_IMPROVEMENT)
    runner.origin.commit("a later commit")
    assert runner.pull_request(checkout=checkout).outputs["verdict"] == "false_improvement"


def test_merge_base_behind_a_shallow_cut_is_found_though_an_older_one_is_in_view(runner):
    origin = runner.origin
    origin.git("switch", "--quiet", "--create", "old")
    origin.commit("an old branch")
    fork_point = runner.on_main("prompt.md", REGRESSION)
    origin.git("merge", "--no-ff", "--no-edit", "main")
    origin.git("switch", "--quiet", "main")
    for _ in range(55):
        origin.git("commit", "--quiet", "--allow-empty", "--message", "more")
    origin.git("merge", "--no-edit", "old")
    assert baseline_of(runner.pull_request(checkout="edit")) == fork_point


def test_branch_older_than_the_config_is_judged_by_it(blank, github, tmp_path):
    blank.write("prompt.md", BASELINE)
    blank.commit()
    runner = Runner(blank, github, tmp_path / "runner")
    blank.git("switch", "--quiet", "main")
    blank.write_router()
    blank.commit()
    blank.git("switch", "--quiet", "edit")
    runner.push(FALSE_IMPROVEMENT)
    assert runner.pull_request(event="pull_request_target").outputs["verdict"] == "false_improvement"


def test_merge_group(runner, github):
    ahead_in_the_queue = runner.push(REPAIR)
    head = runner.push(HARMLESS)
    payload = {"merge_group": {"base_sha": ahead_in_the_queue, "head_sha": head}}
    result = runner.run("merge_group", payload, head)
    assert (result.code, baseline_of(result), github.comments) == (1, ahead_in_the_queue, [])
    assert (github.statuses[0]["context"], github.statuses[0]["sha"]) == ("promptreg", head)


def test_push_is_judged_against_the_push_before_under_a_name_of_its_own(runner, github):
    before = runner.push(REGRESSION)
    runner.push(FALSE_IMPROVEMENT)
    runner.push(REPAIR)
    result = runner.run("push", {"ref": "refs/heads/edit", "before": before}, "edit")
    assert (baseline_of(result), github.statuses[0]["context"]) == (before, "promptreg (push)")


@pytest.mark.parametrize(
    "push", [{"before": NO_COMMIT, "created": True}, {"before": "1" * 40, "forced": True}]
)
def test_new_or_rewritten_branch_is_judged_from_where_it_left_the_default_branch(runner, push):
    runner.push(FALSE_IMPROVEMENT)
    runner.on_main("notes.txt", "later")
    result = runner.run("push", {"ref": "refs/heads/edit", **push}, "edit")
    assert (result.code, baseline_of(result)) == (1, runner.first_base)


def test_default_branch_when_first_pushed_and_when_rewritten(runner):
    first = runner.run("push", {"ref": "refs/heads/main", "before": NO_COMMIT}, "main")
    assert first.outputs["verdict"] == "new"
    dropped = runner.push(REPAIR)
    forced = runner.run("push", {"ref": "refs/heads/main", "before": dropped, "forced": True}, "main")
    assert (forced.code, baseline_of(forced)) == (1, dropped)


@pytest.mark.parametrize("base", ["", "main", "origin/main", "v1", "SHA"])
def test_workflow_dispatch(runner, base):
    runner.origin.git("tag", "--annotate", "--message", "v1", "v1")
    runner.push(FALSE_IMPROVEMENT)
    result = runner.run("workflow_dispatch", {}, "edit", f"--base={base.replace('SHA', runner.first_base)}")
    assert (result.code, baseline_of(result)) == (1, runner.first_base)


@pytest.mark.parametrize(
    ("base", "message"), [("", "nothing to compare with"), ("nil", "nor origin has 'nil'")]
)
def test_no_baseline_is_an_error_and_never_a_pass(runner, github, base, message):
    result = runner.run("workflow_dispatch", {}, "main", f"--base={base}")
    assert (result.code, github.statuses[0]["state"]) == (2, "error")
    assert message in result.summary


def test_outside_a_job(project):
    result = project.promptreg("github")
    assert (result.code, "promptreg check --base" in result.err) == (2, True)


def test_regression_in_an_earlier_entry_of_the_merge_queue_blocks_the_last(runner):
    ahead = runner.push(FALSE_IMPROVEMENT)
    head = runner.origin.commit("an entry that touches no prompt")
    payload = {"merge_group": {"base_sha": ahead, "head_sha": head, "base_ref": "refs/heads/main"}}
    result = runner.run("merge_group", payload, head)
    assert (result.verdict, baseline_of(result)) == ("false_improvement", runner.first_base)
