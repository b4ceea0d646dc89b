"""The comment, the status, the check run, the summary and the outputs, against a fake GitHub."""

import time
from pathlib import Path

import pytest
from rigs import needs
from rigs.actions_job import merge_for_testing, pull_request_event
from rigs.fake_github import BOT, TOKEN, described_errors, description
from rigs.http import HANG_UP, Reply
from rigs.toy_model import AWKWARD, BASELINE, FALSE_IMPROVEMENT, HARMLESS, REPAIR, cases

from promptreg_action.commands import suites
from promptreg_action.forges import api


@pytest.fixture
def waits(monkeypatch):
    """The pauses that the client asks for, which are not taken."""
    asked = []
    monkeypatch.setattr(api, "time", type("Clock", (), {"sleep": asked.append, "time": time.time}))
    return asked


@pytest.mark.server
def test_the_fake_holds_requests_to_githubs_description():
    needs.unless(description(), "needs GitHub's OpenAPI description: run scripts/test.py --all")
    status = "POST", "/repos/acme/shop/statuses/abc", {}
    assert described_errors(*status, {"state": "success"}) == []
    assert described_errors(*status, {"state": "green"})
    assert described_errors(*status, {"state": "success", "colour": "green"})
    assert described_errors("PUT", "/repos/acme/shop/statuses/abc", {}, None)


def test_block_reaches_every_channel(runner, github):
    head = runner.push(FALSE_IMPROVEMENT)
    result = runner.pull_request("--check-run")
    (comment,), (status,), (check_run,) = github.comments, github.statuses, github.check_runs
    marker, text = comment["body"].split("\n", 1)
    assert marker.startswith("<!--")
    assert text == result.summary == check_run["output"]["summary"]
    assert text == Path(result.outputs["markdown-report"]).read_text("utf-8")
    parts = [
        "Blocked: false improvement",
        "| `fraud` (critical)",
        "<details>",
        head[:7],
        runner.first_base[:7],
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "SKIP" not in text
    assert status["description"].endswith("(router). overall 8/14 to 10/14, fraud 4/4 to 0/4")
    assert (check_run["head_sha"], check_run["conclusion"]) == (head, "failure")
    scores = {"baseline-score": "0.5714", "candidate-score": "0.7143"}
    assert result.outputs.items() >= {"verdict": "false_improvement", "blocked": "true", **scores}.items()
    annotation, _ = result.commands
    assert annotation.startswith(
        "::error file=prompt.md,line=2,title=Blocked%3A false improvement (router)::"
    )


def test_one_comment_follows_the_block_the_repair_and_the_withdrawal(runner, github):
    blocked = runner.push(FALSE_IMPROVEMENT)
    runner.pull_request()
    runner.push(REPAIR)
    # The gain is spot-checked, and the new line is tried for coverage.
    assert runner.pull_request().suite["calls"] == {"live": 14 + 3 + 8, "cached": 14}
    assert f"The block on `{blocked[:7]}` is lifted." in github.comments[0]["body"]
    runner.push(BASELINE)
    runner.pull_request()
    (comment,) = github.comments
    assert "The edit was withdrawn" in comment["body"]
    assert [status["state"] for status in github.statuses] == ["failure", "success", "success"]


def test_untouched_suite_gets_a_status_and_no_comment(runner, github):
    runner.push(BASELINE)
    result = runner.pull_request("--check-run", "true")
    assert (github.comments, github.statuses[0]["state"]) == ([], "success")
    assert (github.check_runs[0]["conclusion"], result.outputs["blocked"]) == ("success", "false")
    assert "Skipped" in result.summary


def test_channels_can_be_switched_off(runner, github):
    runner.push(FALSE_IMPROVEMENT)
    assert (runner.pull_request("--comment=False", "--status=false").code, github.calls) == (1, [])


@pytest.mark.parametrize("login", [BOT, "their-app[bot]", "a-service-account"])
def test_comment_is_found_across_pages_by_marker_and_author(runner, github, login):
    github.login = login
    runner.push(FALSE_IMPROVEMENT)
    runner.pull_request()
    body = github.comments.pop()["body"]
    github.add_comment(body, login.removesuffix("[bot]") if "[" in login else "someone")
    github.add_comment(f"Quoting:\n{body}", login)
    for _ in range(230):
        github.add_comment("talk", "someone")
    ours = github.add_comment(body, login)
    others = [comment["body"] for comment in github.comments[:-1]]
    runner.push(REPAIR)
    runner.pull_request()
    assert "Improved" in ours["body"]
    assert [comment["body"] for comment in github.comments[:-1]] == others


def test_each_config_has_its_own_comment_and_status(runner, github):
    runner.origin.write_router("api/")
    runner.push(HARMLESS)
    for config in ("promptreg.yaml", "./api/promptreg.yaml", "", "api/promptreg.yaml"):
        runner.pull_request(f"--config={config}")
    assert len(github.comments) == 2
    assert {status["context"] for status in github.statuses} == {"promptreg", "promptreg: api/promptreg.yaml"}


def test_slow_run_of_an_older_commit_leaves_the_comment_alone(runner, github):
    old = runner.push(FALSE_IMPROVEMENT)
    old_merge = merge_for_testing(runner.origin)
    runner.origin.git("tag", "kept", old_merge)
    runner.push(REPAIR)
    runner.pull_request()
    runner.run("pull_request", pull_request_event(old, {"ref": "main"}), old_merge)
    assert "Improved" in github.comments[0]["body"]
    assert (github.statuses[-1]["sha"], github.statuses[-1]["state"]) == (old, "failure")


def test_slow_older_run_of_the_same_commit_leaves_the_comment_alone(runner, github):
    runner.push(REPAIR)
    runner.pull_request()
    body = github.comments[0]["body"]
    runner.pull_request(GITHUB_RUN_ID=99)
    assert github.comments[0]["body"] == body


@pytest.mark.slow
def test_long_report_keeps_the_worst_rows_and_points_to_the_rest(runner, github):
    fine = [{**cases()[5], "id": n, "category": f"a fine category with a long name {n}"} for n in range(900)]
    broken = [{**cases()[0], "id": f"f{n}", "failure_mode": "ж" * 300} for n in range(300)]
    runner.origin.write_cases(fine + broken)
    runner.push(FALSE_IMPROVEMENT)
    result = runner.pull_request("--check-run")
    for text in (github.comments[0]["body"], github.check_runs[0]["output"]["summary"]):
        assert text.index("| `fraud`") < text.index("| `a fine") < text.index("| **Overall**")
        assert text.count("<details>") == text.count("</details>") > 0
        assert "Shortened to fit. The [job summary](" in text
    assert "Shortened" not in result.summary
    assert result.summary.count("| `a fine") == 900


def test_text_cannot_issue_a_command_set_an_output_or_forge_the_marker(runner, github, server):
    name = "::error::a,b%0A\n::warning::c.md"
    runner.origin.git("mv", "prompt.md", name)
    runner.origin.write_suites({AWKWARD: runner.origin.suite(prompt=name)})
    runner.origin.write_cases([{**case, "category": f"::error::🙂{case['category']}"} for case in cases()])
    runner.origin.write(name, FALSE_IMPROVEMENT)
    runner.origin.commit()
    server.intercept = lambda call: AWKWARD if "card =>" in str(call.body) else None
    result = runner.pull_request("--check-run")
    annotation = result.commands[0]
    assert {line.split(",line=")[0] for line in result.commands} == {annotation.split(",line=")[0]}
    assert annotation.startswith("::error file=%3A%3Aerror%3A%3Aa%2Cb%250A\\n%3A%3Awarning%3A%3Ac.md,line=")
    assert "##[" not in str(result.commands)
    assert github.comments[0]["body"].count("<!--") == 1
    assert (result.code, len(result.outputs), len(github.statuses)) == (1, 10, 1)


def test_plain_check_in_a_job_stops_commands_too(project):
    project.write_cases([{**case, "category": "::error::x"} for case in cases()])
    lines = project.run("promptreg", "check", env={"GITHUB_ACTIONS": "true"}).out.splitlines()
    assert lines[-1] == lines[0].replace("::stop-commands", "") + "::"


def test_read_only_token_leaves_the_verdict_in_the_summary_and_the_exit_code(runner, github, waits):
    refusal = Reply(403, {"message": "Resource not accessible by integration"})
    github.intercept = lambda call: None if call.method == "GET" else refusal
    runner.push(FALSE_IMPROVEMENT)
    result = runner.pull_request()
    assert (result.code, waits) == (1, [])
    assert "Blocked: false improvement" in result.summary
    assert "needs `statuses: write`" in result.commands[-2]


@pytest.mark.parametrize(
    ("error", "wait"),
    [
        (Reply(429, "", {"retry-after": "7"}), 7),
        (Reply(403, {"message": "You have exceeded a secondary rate limit"}), 60),
        (Reply(403, "", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1"}), 1),
        (Reply(502, "<html>"), 1),
        (Reply(200, "<html>"), 1),
        (HANG_UP, 1),
    ],
)
def test_throttle_or_outage_is_waited_out(runner, github, waits, error, wait):
    github.intercept = lambda call: error if len(github.calls) == 1 else None
    runner.push(REPAIR)
    assert (runner.pull_request().code, waits, len(github.statuses)) == (0, [wait], 1)


@pytest.mark.parametrize(
    "error",
    [Reply(500, TOKEN), Reply(429), Reply(429, "", {"retry-after": "3600"}), Reply(200, {"odd": 1}), HANG_UP],
)
@pytest.mark.parametrize(("prompt", "code"), [(REPAIR, 0), (FALSE_IMPROVEMENT, 1)])
@pytest.mark.slow
def test_lasting_outage_is_given_up_on_and_leaves_the_verdict(runner, github, waits, error, prompt, code):
    github.intercept = lambda call: error
    runner.push(prompt)
    result = runner.pull_request("--check-run")
    assert (result.code, sum(waits) <= 150, len(github.calls) <= 12) == (code, True, True)
    assert "could not post its comment" in result.commands[-1]
    assert TOKEN not in result.text


def test_comment_that_landed_though_its_response_was_lost_is_not_posted_twice(runner, github, waits):
    def land_and_fail(call):
        return (
            github.serve(call) and Reply(502) if "body" in (call.body or {}) and not github.comments else None
        )

    github.intercept = land_and_fail
    runner.push(REPAIR)
    runner.pull_request()
    assert (len(github.comments), waits) == (1, [1])


def test_bad_input_fails_the_status_and_is_shown_on_its_line(runner, github):
    runner.push("Route it.\n{{ nothing }}")
    result = runner.pull_request()
    assert (result.code, result.outputs["verdict"], github.statuses[0]["state"]) == (2, "error", "error")
    assert result.commands[0].startswith("::error file=prompt.md,line=2,")
    assert "'nothing' is undefined" in github.comments[0]["body"]


@pytest.mark.parametrize(("ending", "code"), [(RuntimeError, 4), (KeyboardInterrupt, 130)])
def test_crash_or_cancellation_fails_the_status(runner, github, monkeypatch, ending, code):
    def end(*_, **__):
        raise ending

    monkeypatch.setattr(suites, "evaluate_all", end)
    runner.push(REPAIR)
    assert (runner.pull_request().code, github.statuses[0]["state"]) == (code, "error")
