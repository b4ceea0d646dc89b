"""The pin stops small losses from adding up, and `drift` finds a fall that no change caused."""

import json

import pytest
from rigs.http import Reply
from rigs.router_app import RouterApp, said
from rigs.scripted_desk import PROMPT, ScriptedDesk, cases, forgetting
from rigs.toy_model import REGRESSION

pytestmark = pytest.mark.slow

PIN = ".promptreg/pinned/router.jsonl"


@pytest.fixture
def desk(blank, server):
    (desk := ScriptedDesk(blank, server)).pin()
    return desk


def passes(project):
    return {each["id"]: each["passes"] for each in map(json.loads, project.read(PIN).splitlines()[1:])}


def vendor_breaks(desk, number):
    desk.is_wrong = lambda prompt, query, times: query in [f"refund {n}" for n in range(number)]


def test_pin_has_one_sorted_line_for_each_case_from_three_fresh_samples(blank, server):
    desk = ScriptedDesk(blank, server)
    blank.check("--all")
    desk.is_wrong = lambda prompt, query, times: query == "order 3" and times == 2
    commit = blank.git("rev-parse", "HEAD")
    assert "refund: 20 of 20 order: 19.7 of 20" in desk.pin().text
    header = json.loads(blank.read(PIN).splitlines()[0])
    assert (header["format"], header["commit"], header["model_version"]) == (1, commit, "toy-1")
    assert list(passes(blank).items()) == sorted(
        {c["id"]: 3 - (c["id"] == "order-3") for c in cases()}.items()
    )
    assert (set(desk.asked.values()), "unsure" in blank.read(PIN)) == ({4}, False)


def test_second_small_loss_is_blocked_blamed_and_free_to_repeat(desk):
    first = desk.check(forgetting(0, 1))
    assert (first.verdict, "Lost within the threshold: refund-0 and refund-1." in said(first)) == (
        "pass",
        True,
    )
    desk.merge(forgetting(0, 1))
    second = desk.check(forgetting(0, 1, 2, 3))
    assert (second.verdict, second.suite["categories"][0]["status"]) == ("regression", "below_pin")
    assert "refund has fallen from 20 to 16 of 20" in second.suite["summary"]
    assert desk.project.check().suite["calls"]["live"] == 0
    assert "Forget refund" in desk.project.check_with_blame().suite["blame"][0]["text"]
    for form in ("terminal", "markdown"):
        assert "Pinned" in desk.project.promptreg("check", "--format", form).text


def test_without_a_pin_a_loss_is_named_with_one_line_on_pinning(blank, server):
    ScriptedDesk(blank, server).project.write("prompt.md", forgetting(0, 1))
    assert "refund-0 and refund-1. `promptreg pin` stops" in blank.promptreg("check").text


@pytest.mark.parametrize(
    "edit", [forgetting(*range(5)), forgetting(*range(8)) + "Be brief.", forgetting(*range(1, 9))]
)
@pytest.mark.parametrize("block_on_warning", [False, True])
def test_change_that_loses_nothing_net_is_only_told_of_an_earlier_fall(desk, edit, block_on_warning):
    desk.project.configure(block_on_warning=block_on_warning)
    desk.merge(forgetting(*range(8)))
    result = desk.check(edit)
    assert (result.verdict, "This change did not cause that" in result.suite["summary"]) == ("warning", True)
    desk.merge(forgetting(*range(8)))
    desk.pin()
    assert desk.check(edit).verdict in ("pass", "improved")


def test_chance_failure_after_an_earlier_fall_does_not_block(desk):
    desk.merge(forgetting(*range(4)))
    desk.is_wrong = lambda prompt, query, times: "brief" in prompt and query == "refund 9" and times == 0
    assert desk.check(forgetting(*range(4)) + "Be brief.").verdict == "warning"


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"critical": ["order"]}, "warning"),
        ({"known_failures": ["refund-0", "refund-1"], "threshold": 0.12}, "pass"),
        ({"min_broken": 5}, "pass"),
        ({"min_broken": 4}, "regression"),
        ({"confirm": False}, "regression"),
    ],
)
def test_policy_applies_to_the_fall(desk, settings, verdict):
    desk.project.configure(**settings)
    desk.merge(forgetting(0, 1))
    assert desk.check(forgetting(0, 1, 2, 3)).verdict == verdict


def test_only_cases_that_are_pinned_and_unchanged_count(desk):
    edited = [{**c, "query": c["query"] + " now"} if c["category"] == "order" else c for c in cases()]
    desk.project.write_cases([{**case, "id": number} for number, case in enumerate(edited)])
    desk.merge(forgetting(0, 1))
    result = desk.check(forgetting(0, 1, 2, 3))
    assert (result.verdict, "20 of 40 cases are not pinned" in said(result)) == ("regression", True)


@pytest.mark.parametrize("how", ["deleted", "lowered", "lines removed"])
def test_change_cannot_loosen_the_pin_that_it_is_judged_by(desk, how):
    project = desk.project
    desk.merge(forgetting(0, 1))
    project.write("prompt.md", forgetting(0, 1, 2, 3))
    if how == "deleted":
        project.git("rm", PIN)
    elif how == "lowered":
        project.promptreg("pin")
    else:
        project.write(
            PIN, "".join(line for line in project.read(PIN).splitlines(True) if "refund" not in line)
        )
    result = project.check()
    assert (result.verdict, "The pin was" in result.suite["loosened"][0]["text"]) == ("regression", True)
    alone = desk.check(forgetting(0, 1))
    assert (alone.verdict, alone.suite["loosened"][0]["applied"]) == ("pass", True)


def test_accepted_loss_lowers_the_pin_and_does_not_come_back(desk):
    desk.merge(forgetting(0, 1))
    desk.check(forgetting(0, 1, 2, 3))
    assert PIN in desk.project.promptreg("accept", "--reason", "They go elsewhere").text
    assert [name for name, own in passes(desk.project).items() if not own] == ["refund-2", "refund-3"]
    result = desk.project.check("--no-cache")
    assert (result.verdict, result.suite["loosened"]) == ("accepted", [])
    assert desk.check(forgetting(*range(6))).code == 1
    desk.merge(forgetting(0, 1, 2, 3))
    assert desk.check(forgetting(0, 1, 2, 3, 4)).verdict == "pass"


def test_missing_answers_that_could_hide_a_fall_are_inconclusive(desk):
    desk.merge(forgetting(0, 1, 2))
    respond = desk.server.intercept
    is_down = lambda call: "brief" in str(call.body) and "'refund 9'" in str(call.body)  # noqa: E731
    desk.server.intercept = lambda call: Reply(500, {}) if is_down(call) else respond(call)
    assert desk.check(forgetting(0, 1, 2) + "Be brief.").verdict == "inconclusive"


def test_pin_is_not_written_from_an_outage(desk):
    before, desk.server.intercept = desk.project.read(PIN), lambda call: Reply(500, {})
    result = desk.project.promptreg("pin")
    assert (result.code, "nothing was pinned" in result.text, desk.project.read(PIN)) == (3, True, before)
    assert desk.drift().code == 3


def test_cases_with_no_check_are_skipped_and_named(blank, server):
    judge = {"provider": "openai", "name": "judge", "base_url": f"{server.url}/v1"}
    unchecked = {"id": "free", "category": "order", "query": "order 99"}
    desk = ScriptedDesk(blank, server, [*cases(3), unchecked], judge=judge, no_worse="Which is better?")
    assert ("no check: 1 case (free)" in desk.pin().text, len(passes(blank))) == (True, 6)
    blank.write_cases([unchecked])
    assert blank.promptreg("pin").code == 2


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2, which is newer"),
        (lambda text: text + "<<<<<<< HEAD\n", ":42: the pin has a merge conflict"),
        (
            lambda text: text.replace('"passes": 3', '"passes": 4'),
            ":2: this line of the pin is damaged (`passes`",
        ),
        (lambda text: text[:-9], "damaged"),
        (lambda text: "", "holds no case"),
    ],
)
def test_damaged_pin_is_refused_and_can_be_replaced(desk, damage, message):
    desk.project.write(PIN, damage(desk.project.read(PIN)))
    result = desk.project.check()
    assert (result.code, message in result.text) == (2, True)
    assert desk.project.promptreg("pin").code == (2 if "newer" in message else 0)


def test_pin_saved_on_windows_reads_the_same(desk):
    desk.project.write(PIN, desk.project.read(PIN).replace("\n", "\r\n").encode("utf-8-sig"))
    assert desk.drift().suite["pin"]["unpinned"] == 0


def test_drift_asks_afresh_and_names_the_model(desk):
    assert (desk.drift().verdict, desk.drift().suite["calls"]["live"]) == ("pass", 40)
    vendor_breaks(desk, 3)
    assert desk.drift().code == 0
    vendor_breaks(desk, 4)
    desk.version = "toy-2"
    result = desk.project.promptreg("drift")
    assert (result.code, "accept --reason" in result.text) == (1, False)
    for words in ("DRIFT", "from 20 to 16 of 20", "only the model", "was toy-1, and is now toy-2"):
        assert words in result.text
    desk.pin()
    assert desk.drift().code == 0


def test_drift_names_the_files_that_changed(desk):
    desk.project.write("notes.md", "Unrelated")
    desk.project.configure(threshold=0.05)
    desk.merge(forgetting(*range(4)))
    assert (desk.drift().code, desk.drift().suite["changed_since_pin"]) == (1, ["prompt.md"])


def test_one_bad_minute_is_no_drift(desk):
    desk.is_wrong = lambda prompt, query, times: times == 3
    assert desk.drift().verdict == "pass"


def test_drift_of_one_case_that_must_pass(blank, server):
    desk = ScriptedDesk(blank, server, [{**case, "must_pass": case["id"] == "refund-0"} for case in cases()])
    assert desk.drift().code == 2
    desk.pin()
    vendor_breaks(desk, 1)
    assert (desk.drift().code, "refund-0 passed when pinned" in desk.drift().suite["summary"]) == (1, True)


def test_drift_with_no_case_left_to_compare_is_no_pass(desk):
    desk.project.configure(checks=[{"must_not_contain": "sorry"}])
    assert desk.drift().verdict == "inconclusive"


def test_action_runs_drift_on_a_schedule(runner, project, server):
    assert runner.run("schedule", {}, "main").code == 2
    project.promptreg("pin")
    project.commit()
    assert runner.run("schedule", {}, "edit").outputs["verdict"] == "pass"
    server.intercept = lambda call: "unsure"
    result = runner.run("schedule", {}, "edit")
    assert (result.code, "Drift" in result.summary) == (1, True)
    assert runner.run("schedule", {}, "edit", "--base", "main").suite["pin"]["groups"]


@pytest.mark.slow
def test_application_is_pinned_and_its_code_is_told_from_its_model(blank, server):
    app = RouterApp(blank, server)
    assert blank.promptreg("pin").code == 0
    blank.commit()
    assert blank.promptreg("drift", "--format", "json").suite["changed_since_pin"] == []
    blank.write("prompt.md", REGRESSION)
    blank.commit()
    result = blank.promptreg("drift", "--format", "json")
    assert (result.code, result.suite["changed_since_pin"]) == (1, ["its code"])
    assert app.check(REGRESSION + PROMPT).verdict == "warning"
