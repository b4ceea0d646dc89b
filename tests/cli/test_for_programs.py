"""What a program, such as a coding agent, reads: next steps, errors as JSON, the summary and `--case`."""

import shlex

import pytest
from rigs import toy_model
from rigs.fake_model import query_of
from rigs.http import Reply
from rigs.refunds import HARMFUL, Refunds

from promptreg_action.cli.parser import GROUPS


@pytest.fixture
def blocked(project):
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    return project


@pytest.mark.parametrize("view", ["json", "summary"])
def test_next_steps_work_and_those_that_override_are_marked(blocked, view):
    steps = blocked.promptreg("check", "--format", view).report["next_steps"]
    assert [step["overrides"] for step in steps] == ["accept" in step["command"] for step in steps]
    (one_case,) = (shlex.split(step["command"])[1:] for step in steps if "--case" in step["command"])
    assert blocked.promptreg(*one_case).code == 1
    assert blocked.run("sh", "-ec", steps[0]["command"]).code == 0
    assert blocked.promptreg(*one_case).code == 0


def test_summary_stays_small_however_many_long_answers_break(project, server):
    project.write_cases([case | {"category": f"c{n % 30}"} for n, case in enumerate(toy_model.cases(20))])
    project.commit()
    server.intercept = lambda call: "word " * 2000 if "Ramble" in str(call.body) else None
    project.write("prompt.md", f"{toy_model.BASELINE}Ramble on.\n")
    result = project.promptreg("check", "--format", "summary")
    assert (result.code, result.report["exit_code"], len(result.out) < 8000) == (1, 1, True)
    assert (result.suite["case_count"], len(result.suite["cases"])) == (160, 5)
    assert (result.suite["blame"][0]["added"], "-Ramble on." in result.suite["patch"]) == ("Ramble on.", True)


@pytest.mark.parametrize("view", ["json", "summary"])
def test_errors_are_json_too(project, view, monkeypatch):
    project.write("golden.jsonl", '{"query": "a", "expected": "b"}\n{oops\n')
    result = project.promptreg("check", f"--format={view}")
    error = result.report["error"]
    assert (result.code, result.report["exit_code"], error["path"], error["line"]) == (
        2,
        2,
        "golden.jsonl",
        2,
    )
    assert error["message"] in result.err and result.report["next_steps"][0]["advice"] in result.err
    assert "verdict" not in result.report
    assert (
        "--nonsense" in project.promptreg("check", "--nonsense", "--format", view).report["error"]["message"]
    )
    monkeypatch.setattr("promptreg_action.commands.check.check", None)
    assert project.promptreg("check", "--format", view).report["exit_code"] == 4


def test_one_case_costs_two_calls_and_is_no_verdict(blocked, server):
    result = blocked.promptreg("check", "--case", "cards-1")
    assert (result.code, [query_of(call) for call in server.calls]) == (0, ["a new card (1)"] * 2)
    assert "passes; before the change, it failed" in result.text and "not a verdict" in result.text
    for view in ("json", "summary"):
        result = blocked.promptreg("check", "--case", "cards-1", "--case", "fraud-2", "--format", view)
        assert (result.code, result.verdict, [case["id"] for case in result.report["cases"]]) == (
            1,
            None,
            ["cards-1", "fraud-2"],
        )
    assert blocked.check().code == 1


def test_one_case_with_no_answer_or_a_wrong_id_does_not_pass(blocked, server):
    assert "Did you mean 'fraud-4'" in blocked.promptreg("check", "--case", "fraud4").text
    server.intercept = lambda call: Reply(500)
    result = blocked.promptreg("check", "--case", "cards-1")
    assert (result.code, "has no answer" in result.text, "500" in result.text) == (3, True, True)


def test_one_conversation_of_an_application_keeps_its_stub(blank, server):
    shop = Refunds(blank, server)
    shop.add_to_prompt(HARMFUL)
    result = blank.promptreg("check", "--case", "flow")
    assert (result.code, "turn 2" in result.text, shop.real_refunds.exists()) == (1, True, False)


def test_one_case_is_compared_by_the_judge_under_no_worse(project, server):
    def judge(call):
        text = query_of(call)
        return (
            None
            if call.body["model"] != "judge"
            else "A"
            if text.index("\nfraud") < text.index("unknown")
            else "B"
        )

    project.write_cases([{"id": "a", "query": "It was stolen"}])
    project.configure(judge=project.model | {"name": "judge"}, no_worse="Which is better?")
    project.commit()
    server.intercept = judge
    project.write("prompt.md", toy_model.REGRESSION)
    assert project.promptreg("check", "--case", "a").code == 1


def test_help_opens_with_the_usual_commands_and_lists_every_one(blank):
    listed = [name for names in GROUPS.values() for name in names]
    choices = blank.promptreg("nonsense").err.partition("choose from")[2].replace("'", "").strip(" )\n")
    assert sorted(listed) == sorted(choices.split(", "))
    shown = blank.promptreg("--help").out
    assert shown.index("  init ") < shown.index("  check ") < shown.index("  calibrate ")
