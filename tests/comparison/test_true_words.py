"""What a report says of time, gains, losses and repairs is true."""

import os
import subprocess

import pytest
from rigs.router_app import RouterApp, said
from rigs.scripted_desk import PROMPT, ScriptedDesk, cases, forgetting
from rigs.toy_model import BASELINE, HARMLESS

BRIEF = PROMPT + "Be brief.\n"


@pytest.fixture
def desk(blank, server):
    return ScriptedDesk(blank, server)


@pytest.mark.parametrize("version", ["toy-1", "toy-2"])
@pytest.mark.parametrize("fallen", [3, 8])
def test_vendors_change_is_not_held_against_an_edit(desk, version, fallen):
    assert desk.check(forgetting(*range(fallen))).code == 1
    desk.is_wrong, desk.version = lambda p, query, t: query in [f"refund {n}" for n in range(fallen)], version
    result = desk.check(BRIEF)
    assert (result.verdict, "refund fell from 20/20 to 12/20" in said(result)) == ("pass", fallen == 8)
    assert desk.check(BRIEF).suite["calls"]["live"] == 0


def test_collapse_that_cannot_be_resampled_is_no_block_on_a_cached_baseline(desk):
    desk.project.configure(max_calls=45)
    desk.project.commit()
    desk.project.check("--all")
    desk.is_wrong = lambda prompt, query, times: "refund" in query
    assert desk.check(BRIEF).code != 1


def test_going_back_to_an_earlier_edit_is_free(desk):
    for prompt in (forgetting(0, 1, 2), forgetting(0, 1, 2, 3)):
        assert desk.check(prompt).code == 1
    assert desk.check(forgetting(0, 1, 2)).suite["calls"]["live"] == 0


@pytest.mark.slow
def test_application_is_not_blocked_for_its_vendor(blank, server):
    app = RouterApp(blank, server, confirm=True)
    assert app.check(BASELINE.replace("stolen", "lost")).code == 1
    server.intercept = lambda call: "unsure" if "my card was stolen" in str(call.body) else None
    assert (app.check(HARMLESS).code, app.check().suite["calls"]["live"]) == (0, 0)


def test_acceptance_survives_a_cold_cache(desk):
    desk.is_wrong = lambda prompt, query, times: query == "refund 0" and times == 0
    desk.check(forgetting(*range(6)))
    desk.project.promptreg("accept", "--reason", "Intended")
    assert desk.project.check("--no-cache").verdict == "accepted"


@pytest.mark.parametrize(
    ("settings", "verdict"), [({}, "pass"), ({"max_calls": 80}, "improved"), ({"confirm": False}, "improved")]
)
def test_lucky_gain_is_no_improvement_where_it_can_be_resampled(blank, server, settings, verdict):
    desk = ScriptedDesk(blank, server, **settings)
    desk.is_wrong = lambda prompt, query, times: "brief" not in prompt and query.endswith(" 3") and times == 0
    result = desk.check(BRIEF)
    assert (result.verdict, "the gain did not hold up" in said(result)) == (verdict, verdict == "pass")


def test_small_real_gain_is_an_improvement(desk):
    desk.merge(forgetting(0))
    assert desk.check(PROMPT).verdict == "improved"


@pytest.mark.parametrize(("broken", "status"), [((), "noise"), ((0,), "dropped"), ((0, 1), "dropped")])
def test_real_loss_within_the_threshold_is_not_noise(desk, broken, status):
    desk.is_wrong = lambda prompt, query, times: "brief" in prompt and query[:-1] == "refund " and times == 0
    result = desk.check(forgetting(*broken) + "Be brief.")
    assert (result.verdict, result.suite["categories"][0]["status"]) == ("pass", status)


def test_line_that_breaks_a_case_is_not_called_untested(desk):
    suite = desk.check(forgetting(0) + "Be brief.").suite
    found = [[each["text"] for each in suite[key]] for key in ("harmful", "untested")]
    assert found == [["Forget refund 0."], ["Be brief."]]


def test_repair_says_what_it_newly_breaks(desk):
    desk.is_wrong = lambda prompt, query, times: (
        query == "order 9" and "brief" in prompt and "Forget" not in prompt
    )
    desk.project.write("prompt.md", BRIEF + "Forget refund 0 and Forget refund 1 and Forget refund 2.\n")
    notes = said(desk.project.check_with_blame())
    assert "order 20/20 to 19/20. It breaks order-9 (order), which passed with the whole edit." in notes


def test_edited_expectation_that_turns_a_block_into_a_pass_comes_first(desk):
    def shown(number):
        edited = [{**case, "expected": "unsure"} for case in cases()[:number]]
        desk.project.write_cases([*edited, *cases()[number:]])
        desk.project.write("prompt.md", forgetting(*range(number)))
        return desk.project.promptreg("check")

    assert "only because" not in shown(2).text
    result = shown(3)
    assert (result.code, result.out.splitlines()[1].startswith("This passes only because")) == (0, True)
    assert 'refund-0, "refund 0": was "expected: refund", now "expected: unsure".' in result.text


def test_blank_query_is_named(blank, server):
    blank.write_router()
    blank.write_cases([{"id": "hollow", "query": " ", "expected": "unknown"}])
    assert "The query is blank in 1 case: hollow." in said(blank.check())


@pytest.mark.slow
@pytest.mark.parametrize(("prompt", "code"), [(BRIEF, 0), (forgetting(0, 1, 2), 1)])
def test_exit_code_is_the_verdicts_when_the_reader_has_left(desk, prompt, code):
    desk.project.write("prompt.md", prompt)
    read, write = os.pipe()
    os.close(read)
    assert subprocess.run(["promptreg", "check"], cwd=desk.project.root, stdout=write).returncode == code
    os.close(write)
