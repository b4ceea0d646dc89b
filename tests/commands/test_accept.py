"""`promptreg accept`."""

import re
import shlex

import pytest
from rigs.fake_model import query_of
from rigs.http import Reply
from rigs.toy_model import AWKWARD, FALSE_IMPROVEMENT, REGRESSION, REPAIR, cases

REASON = "The cards desk now takes stolen cards"


def accept(project, *options, reason=REASON):
    result = project.promptreg("accept", "--reason", reason, *options)
    assert result.code == 0, result.text
    return re.search(r"git add (.*)", result.out)[1]


@pytest.fixture
def accepted(project):
    project.git("switch", "--quiet", "--create", "edit")
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.record = accept(project)
    return project


def test_printed_command_turns_the_block_into_accepted_once_the_record_is_staged(project):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.git("add", "prompt.md")
    project.write("prompt.md", REPAIR)
    command = re.search(r"promptreg (accept .*)", project.promptreg("check", "--staged").out)[1]
    assert project.promptreg(*shlex.split(command)).code == 2  # the dots are no reason
    assert project.promptreg(*shlex.split(command.replace("...", REASON))).code == 0
    unstaged = project.promptreg("check", "--staged")
    assert (unstaged.code, "is not staged" in unstaged.text) == (1, True)
    project.git("add", ".promptreg")
    result = project.promptreg("check", "--staged")
    assert (result.code, result.out.split()[0]) == (0, "ACCEPTED")
    assert f"{REASON} (for fraud-1, fraud-2, fraud-3 and fraud-4)" in result.text


def test_pull_request_shows_the_command_and_then_the_reason(runner, github):
    runner.push(FALSE_IMPROVEMENT)
    runner.pull_request()
    assert "promptreg accept --base origin/main --reason" in github.comments[0]["body"]
    accept(runner.origin, "--base", "main")
    runner.origin.commit()
    assert runner.pull_request().outputs["verdict"] == "accepted"
    assert (REASON in github.comments[0]["body"], github.statuses[1]["state"]) == (True, "success")


def test_survives_a_typo_fix_and_a_rebase(accepted):
    accepted.commit()
    accepted.write("prompt.md", FALSE_IMPROVEMENT.replace("message", "text"))
    assert accepted.check().verdict == "pass"
    accepted.commit()
    accepted.git("switch", "--quiet", "main")
    accepted.write("notes.txt", "later")
    accepted.commit()
    accepted.git("rebase", "main", "edit")
    assert accepted.check("--base", "main").verdict == "accepted"


def test_never_covers_a_new_loss_in_another_category(accepted):
    accepted.write("prompt.md", FALSE_IMPROVEMENT.replace("refund =>", "nothing =>"))
    result = accepted.promptreg("check")
    assert (result.code, "Not covered: billing-1" in result.text) == (1, True)


@pytest.mark.parametrize(("wrong_times", "expected"), [(99, "regression"), (1, "accepted")])
def test_further_loss_within_the_threshold_blocks_unless_it_is_noise(project, server, wrong_times, expected):
    project.write_cases([{**case, "category": "all"} for case in cases()])
    project.commit()
    project.write("prompt.md", REGRESSION)
    accept(project)
    project.write("prompt.md", "Again. " + REGRESSION)
    wrong = iter(["wrong"] * wrong_times)
    server.intercept = lambda call: (
        next(wrong, None) if "Again" in str(call.body) and query_of(call) == "a refund please (1)" else None
    )
    assert project.check().verdict == expected


@pytest.mark.parametrize("tampering", ["none", "reworded", "renamed"])
def test_is_spent_once_the_baseline_holds_it(accepted, tampering):
    accepted.write("prompt.md", REPAIR)
    accepted.commit()
    accepted.write("prompt.md", FALSE_IMPROVEMENT)
    if tampering == "reworded":
        accepted.write(accepted.record, accepted.read(accepted.record).replace("desk", "team"))
    elif tampering == "renamed":
        accepted.git("mv", accepted.record, ".promptreg/accepted/new.yaml")
    assert accepted.check().verdict == "regression"


def test_renumbering_does_not_pass_the_excuse_to_other_cases(accepted):
    swapped = {"fraud": "billing", "billing": "fraud", "cards": "cards"}
    accepted.write_cases(
        [{**c, "id": c["id"].replace(c["category"], swapped[c["category"]])} for c in cases()]
    )
    accepted.write("prompt.md", REPAIR.replace("refund =>", "nothing =>"))
    assert accepted.check().verdict == "false_improvement"


def test_dead_baseline_can_be_accepted_but_not_as_a_blank_cheque(project, server):
    server.intercept = lambda call: Reply(404, "retired") if call.body["model"] == "toy" else None
    project.configure(model={"name": "successor"})
    assert project.check().verdict == "inconclusive"
    accept(project)
    assert project.check().verdict == "accepted"
    project.write("prompt.md", REGRESSION)
    assert project.check().verdict == "inconclusive"


def test_accepting_an_outage_does_not_excuse_the_answers_when_they_come(project, server):
    project.check("--all")
    server.intercept = lambda call: Reply(500)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    accept(project)
    assert project.check().verdict == "accepted"
    server.intercept = lambda call: None
    assert project.check().verdict == "false_improvement"


def test_awkward_reason_ids_and_queries_are_stored_whole(project):
    ids = ["1e3", "007", "no", AWKWARD]
    rows = [
        {**case, "id": name, "query": f"{AWKWARD}\x85\n{case['query']}"}
        for case, name in zip(cases(), ids, strict=False)
    ]
    project.write_cases(rows + cases()[4:])
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    accept(project, reason=AWKWARD)
    result = project.check()
    assert (result.verdict, result.suite["accepted"]) == (
        "accepted",
        [{"reason": AWKWARD, "cases": sorted(ids)}],
    )


def test_record_written_by_hand_in_format_1(project):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    lost = "[fraud-1, fraud-2, fraud-3, {id: fraud-4, query: my card was stolen (4)}]"
    project.write(
        ".promptreg/accepted/a.yaml", f"version: 1\nid: 1\nsuite: router\nreason: Why\nlost: {lost}\n"
    )
    assert project.check().verdict == "accepted"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 1", "version: 2", "format version '2'"),
        ("lost:", "lots:", "Did you mean 'lost'?"),
        (REASON, "", "no `reason`"),
        ('"router"', "Router", "Did you mean 'router'?"),
    ],
)
def test_damaged_record_is_an_error_before_any_call(accepted, server, old, new, message):
    text = accepted.read(accepted.record)
    accepted.write(accepted.record, text.replace(old, new))
    server.calls.clear()
    result = accepted.check("--no-cache")
    assert (result.code, server.calls) == (2, [])
    assert f"{accepted.record}:" in result.err
    assert message in result.err


def test_nothing_is_written_where_nothing_blocks(accepted):
    assert "already accepted" in accepted.promptreg("accept", "--reason", "Again").out
    accepted.commit()
    result = accepted.promptreg("accept", "--reason", "Again")
    assert (result.code, "--base main" in result.err, accepted.git("status", "--porcelain")) == (2, True, "")
