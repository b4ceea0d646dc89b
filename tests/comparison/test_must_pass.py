"""One case that must pass is enough to block."""

import pytest
from rigs.http import Reply
from rigs.router_app import said
from rigs.scripted_desk import PROMPT, ScriptedDesk, cases, forgetting


def golden(**first):
    first = {**cases()[0], "must_pass": True, **first}
    return [{key: value for key, value in first.items() if value is not None}, *cases()[1:]]


@pytest.fixture
def desk(blank, server):
    return ScriptedDesk(blank, server, golden())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"threshold": 1, "min_broken": 9, "critical": ["order"]},
        {"known_failures": ["refund"]},
        {"confirm": False},
    ],
)
def test_break_blocks_whatever_the_policy_says(blank, server, settings):
    result = ScriptedDesk(blank, server, golden(), **settings).check(forgetting(0))
    assert (result.verdict, result.suite["must_pass"][0]["status"]) == ("regression", "broken")
    assert result.suite["summary"] == "The must_pass case refund-0 passed on the baseline, and fails now."


def test_break_is_blamed_and_can_be_accepted(desk):
    desk.project.write("prompt.md", forgetting(5, 0))
    assert [each["text"] for each in desk.project.check_with_blame().suite["blame"]] == ["Forget refund 0."]
    assert desk.project.promptreg("accept", "--reason", "Intended").code == 0
    assert desk.project.check("--no-cache").verdict == "accepted"


@pytest.mark.parametrize(("lucky", "verdict"), [(False, "pass"), (True, "regression")])
def test_one_chance_result_decides_nothing(desk, lucky, verdict):
    desk.is_wrong = lambda prompt, query, times: (
        "brief" in prompt and query == "refund 0" and (times > 0) == lucky
    )
    assert desk.check(PROMPT + "Be brief.").verdict == verdict


def test_case_that_fails_on_both_sides_is_named(desk):
    desk.merge(forgetting(0))
    result = desk.check(forgetting(0) + "Be brief.")
    assert (result.verdict, "refund-0 fails, and did not pass on the baseline" in said(result)) == (
        "pass",
        True,
    )


def test_missing_answer_is_inconclusive(desk):
    respond = desk.server.intercept
    desk.server.intercept = lambda call: (
        Reply(500, {}) if "Forget" in str(call.body) and "'refund 0'" in str(call.body) else respond(call)
    )
    assert desk.check(forgetting(0)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "edited",
    [
        golden(must_pass=None),
        golden()[1:],
        golden(expected=["refund", "unsure"]),
        golden(expected=None, must_not_contain="sorry"),
        golden(query="refund 77"),
        golden(disputed="Unclear"),
        golden(expected_patterns=["never there"]),
    ],
    ids=["key removed", "deleted", "widened", "replaced", "other query", "disputed", "check that both fail"],
)
def test_change_cannot_excuse_its_own_break(desk, edited):
    desk.project.write_cases(edited)
    assert desk.check(forgetting(0)).verdict == "regression"
    assert desk.check(PROMPT).code == 0


def test_new_behaviour_on_purpose_passes_and_leads_the_report(desk):
    desk.project.write_cases(golden(expected="unsure"))
    result = desk.check(forgetting(0))
    assert (result.code, result.suite["summary"].startswith("This passes only because")) == (0, True)


@pytest.mark.parametrize(("cell", "code"), [("TRUE", 1), ("yes", 1), ("", 0), ("no", 0), ("legal team", 0)])
def test_column_of_a_table(blank, server, cell, code):
    desk = ScriptedDesk(blank, server)
    rows = "".join(f"refund {n},refund,{cell * (n == 0)}\n" for n in range(20))
    blank.write("golden.csv", "query,expected,Must pass\n" + rows)
    blank.configure(golden="golden.csv")
    blank.commit()
    result = desk.check(forgetting(0))
    assert (result.code, "must_pass has no effect" in said(result)) == (code, cell == "legal team")


def test_add_appends_one(blank, server):
    desk = ScriptedDesk(blank, server)
    blank.promptreg(
        "add", "--must-pass", "--category", "refund", "--query", "refund 50", "--expected", "refund"
    )
    blank.commit()
    assert desk.check(forgetting(50)).verdict == "regression"
