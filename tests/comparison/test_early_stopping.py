"""`early_stopping` gives a full run's verdict with fewer requests."""

import json
import re
import threading

import pytest
from rigs.fake_model import completion, messages_of, query_of
from rigs.http import Reply

pytestmark = pytest.mark.slow

SIZE = 200
CASES = [
    {
        "id": f"{name}-{n}",
        "category": name,
        "query": f"{name} {n}",
        "expected": "ok",
        "tier": f"t{n % 100 == 7}",
    }
    for name in ("a", "b")
    for n in range(SIZE)
]


class Suite:
    """The prompt holds a pattern, and the simulated model fails the queries that match it."""

    def __init__(self, project, server):
        self.project, self.server = project, server
        server.intercept = self.model

    @staticmethod
    def model(call):
        broken = messages_of(call)[0]["content"].split("\n")[1]
        return "wrong" if re.fullmatch(broken, query_of(call)) else "ok"

    def start(self, cases=CASES, **settings):
        self.break_("nothing")
        self.project.write_cases(cases)
        self.project.configure(early_stopping=True, **settings)
        self.project.commit()
        self.break_("none")

    def break_(self, pattern):
        self.project.write("prompt.md", f"Answer.\n{pattern}\n")

    def check(self, *flags):
        self.server.calls.clear()
        return self.project.check(*flags)

    @property
    def asked(self):
        return {query_of(call) for call in self.server.calls}


@pytest.fixture
def suite(blank, server):
    return Suite(blank, server)


def test_harmless_edit_takes_a_small_share_of_the_requests_and_a_repeat_none(suite):
    suite.start()
    result = suite.check()
    assert (result.verdict, len(suite.server.calls), result.suite["calls"]) == (
        "pass",
        120,
        {"live": 120, "cached": 0},
    )
    assert (result.table, result.suite["not_run"], result.suite["untested"]) == (
        {"a": (30, 30), "b": (30, 30)},
        340,
        [],
    )
    assert (suite.check().table, suite.server.calls) == (result.table, [])
    assert (suite.check("--full").table["a"], len(suite.server.calls)) == ((SIZE, SIZE), 680)


def test_next_round_is_sent_while_one_call_is_slow(suite):
    first_round, others_went_on, waited = 120, threading.Event(), []

    def model(call):
        if call is suite.server.calls[0]:
            waited.append(others_went_on.wait(30))
        elif len(suite.server.calls) > first_round + 10:
            others_went_on.set()
        return suite.model(call)

    suite.start()
    suite.break_(r"a \d*0")
    suite.server.intercept = model
    result = suite.check()
    assert (waited, result.suite["calls"]["live"] >= len(suite.server.calls)) == ([True], True)
    assert len({json.dumps(call.body) for call in suite.server.calls[: first_round + 10]}) == first_round + 10
    suite.server.intercept = suite.model
    assert (suite.check().table, suite.server.calls) == (result.table, [])
    assert suite.check("--no-cache").table == result.table


def test_every_view_says_how_many_cases_ran(suite):
    suite.start()
    for view in ("terminal", "markdown", "json", "junit", "html"):
        assert "Ran 60 of 400 cases" in suite.project.promptreg("check", "--format", view).text, view
    assert 'skipped="340"' in suite.project.promptreg("check", "--format", "junit").text


def test_order_depends_on_the_ids_alone(suite):
    suite.start()
    suite.check()
    first = suite.asked
    suite.start(CASES[::-1])
    suite.check("--no-cache")
    assert suite.asked == first


def test_collapse_stops_the_run_and_replays_offline(suite):
    suite.start()
    suite.break_("a .*[02468]")
    result = suite.project.check_with_blame()
    assert (result.code, result.suite["not_run"], len(result.suite["blame"])) == (1, 340, 1), result.text
    assert suite.project.promptreg("record").code == 0
    assert (suite.check("--offline").table, suite.server.calls) == (result.table, [])


@pytest.mark.parametrize(("pattern", "code"), [(r"a \d*0", 0), (r"a (\d*0|1)", 1)])
def test_category_at_its_threshold_runs_whole_while_the_other_stops(pattern, code, suite):
    suite.start()
    suite.break_(pattern)
    result = suite.check()
    assert (result.code, result.table["a"], result.table["b"][0] < SIZE / 2) == (
        code,
        (SIZE, 180 - code),
        True,
    )


def test_must_pass_new_and_edited_cases_always_run(suite):
    suite.start()
    suite.check()
    late = [case for case in CASES if case["query"] not in suite.asked][:2]
    cases = [case | {"must_pass": True} if case is late[0] else case for case in CASES]
    suite.start(cases)
    edited = [case | {"expected_patterns": ["o"]} if case is late[1] else case for case in cases]
    suite.project.write_cases([*edited, CASES[0] | {"id": "new", "query": "new"}])
    suite.break_(late[0]["query"])
    result = suite.check()
    assert (result.code, result.suite["not_run"]) == (1, 338), result.text
    assert {late[1]["query"], "new"} <= suite.asked


def test_edited_cases_do_not_outweigh_the_rest_of_their_category(suite):
    suite.start()
    suite.project.write_cases([*CASES, *(CASES[0] | {"id": f"x{n}", "query": f"x {n}"} for n in range(8))])
    suite.break_("x .*")
    assert (suite.check().code, suite.check("--full").code) == (0, 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"slices": ["tier"], "critical": ["a", "b", "tier=tTrue"]},
        {"min_score": {"a": 0.999}},
        {"thresholds": {"a": 0}},
    ],
)
def test_other_limits_keep_their_meaning(settings, suite):
    suite.start(**settings)
    suite.break_("[ab] 1?0?7")
    assert suite.check().code == 1


def test_pin_keeps_its_meaning(suite):
    suite.start()
    assert "pinned 400 cases" in suite.project.promptreg("pin").text
    suite.break_(r"a \d*0")
    suite.project.commit()
    suite.break_(r"a (\d*0|1?\d?1)")
    early = suite.check()
    assert (early.code, early.suite["categories"][0]["status"]) == (1, "below_pin"), early.text


def test_rise_in_tokens_keeps_its_meaning(suite):
    def model(call):
        reply = completion(call, "ok")
        is_long = "long" in json.dumps(call.body) and query_of(call).endswith("3")
        reply.body["usage"]["completion_tokens"] += 35 * is_long
        return reply

    suite.start(max_increase={"tokens": 0.25})
    suite.server.intercept = model
    assert suite.check().suite["not_run"] == 340
    suite.break_("long")
    assert (suite.check().code, suite.check("--full").code) == (1, 1)


def test_no_worse_keeps_its_meaning(suite):
    def model(call):
        if call.body["model"] != "judge":
            return suite.model(call) + " answer"
        text = query_of(call)
        return "tie" if "wrong" not in text else "A" if text.index("ok ans") < text.index("wrong") else "B"

    cases = [{k: v for k, v in case.items() if k != "expected"} for case in CASES]
    suite.start(cases, judge=suite.project.model | {"name": "judge"}, no_worse="Which is better?")
    suite.server.intercept = model
    assert suite.check().suite["not_run"] == 340
    suite.break_("a .*[0123]")
    result = suite.check()
    assert (result.code, result.suite["not_run"] > 0) == (1, True), result.text


def test_missing_answers_clear_no_category(suite):
    suite.start(model={"retries": 0})
    suite.server.intercept = lambda call: Reply(400) if re.fullmatch("a .*[012]", query_of(call)) else "ok"
    assert suite.check().verdict == "inconclusive"


def test_accept_runs_everything_and_its_record_holds(suite):
    suite.start()
    suite.break_("a .*[02468]")
    assert "100 cases lost" in suite.project.promptreg("accept", "--reason", "fine").text
    assert suite.check().verdict == "accepted"


def test_switching_it_on_waits_for_the_next_change_and_lint_suggests_it(suite):
    suite.start()
    suite.project.configure()
    suite.project.commit()
    assert "`early_stopping: true`" in suite.project.promptreg("lint").text
    suite.project.configure(early_stopping=True)
    suite.break_("other")
    result = suite.check()
    assert (result.suite["not_run"], result.suite["loosened"][0]["applied"]) == (0, False)
