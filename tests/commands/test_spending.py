"""`--dry-run`, `max_calls`, tokens and cost."""

import pytest
from rigs.fake_model import completion
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS, REPAIR


def test_dry_run_needs_no_key_makes_no_call_and_counts_right(project, server, monkeypatch):
    project.configure(model={"api_key_env": "SHOP_KEY"}, repeat=2)
    project.commit()
    for prompt, calls in (
        (HARMLESS, {"live": 56, "cached": 0}),
        (HARMLESS + "Thanks.", {"live": 28, "cached": 28}),
    ):
        project.write("prompt.md", prompt)
        server.calls.clear()
        result = project.check("--dry-run")
        assert (result.code, result.suite["calls"], server.calls) == (0, calls, [])
        with monkeypatch.context() as patch:
            patch.setenv("SHOP_KEY", "key")
            assert project.check().suite["calls"] == calls
    assert "router: 0 calls to make, 56 cached." in project.promptreg("check", "--dry-run").out


def test_dry_run_of_compare_counts_the_shared_baseline_once(project):
    project.write("a.md", REPAIR)
    project.write("b.md", HARMLESS)
    result = project.promptreg(
        "compare", "--dry-run", "--format=json", "--prompts", "prompt.md", "a.md", "b.md"
    )
    assert [suite["calls"]["live"] for suite in result.report["suites"]] == [28, 14]


@pytest.mark.parametrize(
    ("prompt", "cap", "verdict", "made"),
    [
        (REPAIR, 27, "inconclusive", 0),
        (REPAIR, 28, "improved", 28),
        (FALSE_IMPROVEMENT, 45, "inconclusive", 28),
        (FALSE_IMPROVEMENT, 52, "false_improvement", 52),
    ],
)
def test_max_calls_is_never_passed_and_reaching_it_is_inconclusive(
    project, server, prompt, cap, verdict, made
):
    project.configure(max_calls=cap)
    project.write("prompt.md", prompt)
    result = project.check()
    assert (result.verdict, len(server.calls)) == (verdict, made)
    assert ("max_calls" in result.suite["summary"]) == (verdict == "inconclusive")


def test_stranger_cannot_raise_the_cap(runner, server):
    runner.origin.configure(max_calls=20)
    runner.origin.git("branch", "--force", "main", runner.origin.commit())
    runner.origin.configure(max_calls=1000)
    runner.push(REPAIR)
    assert (runner.pull_request(event="pull_request_target").code, server.calls) == (3, [])


def test_edit_that_triples_the_bill_shows(project, server):
    def wordy(call):
        reply = completion(call, "fraud")
        reply.body["usage"] = {"prompt_tokens": 30, "completion_tokens": 6}
        return reply if "please." in str(call.body) else completion(call, "fraud")

    server.intercept = wordy
    project.check("--all")
    project.configure(model={"prices": {"input": 100, "output": 500}})
    project.write("prompt.md", HARMLESS)
    usage = project.check().suite["usage"]
    assert (usage["baseline"]["input_tokens"], usage["candidate"]["output_tokens"]) == (140, 84)
    assert usage["candidate"]["median_seconds"] > 0
    for view in ("terminal", "markdown", "junit"):
        text = project.promptreg("check", "--format", view).text.replace("&gt;", ">")
        assert "cost 0.0280 -> 0.0840 (3.0x)" in text
