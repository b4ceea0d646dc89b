"""Cases with `turns` or a `user_goal`, on a prompt and on each kind of application."""

import json
import re
import shutil

import pytest
from rigs.fake_model import query_of
from rigs.http import Reply
from rigs.refunds import (
    FLOW,
    HARMFUL,
    HARMLESS,
    NEVER,
    QUERIES,
    RULE,
    VAGUE,
    WAYS_IN,
    Refunds,
    is_the_customer,
    refund_model,
)

pytestmark = pytest.mark.slow

both_kinds = pytest.mark.parametrize("way", ["prompt", "call with history"])


@pytest.mark.parametrize("way", WAYS_IN)
def test_each_turn_follows_the_real_answer_and_a_repeat_is_free(way, blank, server):
    shop = Refunds(blank, server, way)
    result = shop.check("--all")
    assert (result.verdict, result.table) == ("pass", {"golden": (1, 1)}), result.text
    said = [each["content"] for each in server.calls[-1].body["messages"][1:6]]
    assert said == [QUERIES[0], "Which order is it?", QUERIES[1], "Shall I refund order 12?", QUERIES[2]]
    assert result.suite["calls"]["live"] == len(server.calls) == 4
    assert (shop.check("--all").verdict, server.calls) == ("pass", [])
    assert not shop.real_refunds.exists()


@both_kinds
def test_refund_without_asking_is_blamed_to_its_sentence_and_turn(way, blank, server):
    shop = Refunds(blank, server, way)
    shop.add_to_prompt(f"{HARMFUL} {HARMLESS}")
    result = blank.check_with_blame()
    assert (result.code, result.case("flow")["candidate"]["failed_turn"]) == (1, 2), result.text
    assert [(each["added"].strip(), each["turn"]) for each in result.suite["blame"]] == [(HARMFUL, 2)]
    assert result.suite["calls"]["live"] == len(server.calls)
    for view in ("--verbose", "--format=markdown"):
        text = blank.promptreg("check", view).text
        assert re.search(f"turn 2: .?{QUERIES[1]}.*user 1.*{QUERIES[0]}.*reply 3", text), text
        assert "first in turn 2" in text
    assert not shop.real_refunds.exists()


def test_edit_to_the_last_turn_of_an_application_pays_for_that_turn_alone(blank, server):
    shop = Refunds(blank, server, "call with session", [FLOW | {"must_pass": False}])
    shop.check("--all")
    shop.replace('"toy",', '"toy", **({"seed": 1} if len(messages) > 5 else {}),')
    assert shop.check().verdict == "pass"
    assert [each.body["messages"][-1]["content"] for each in server.calls] == [
        QUERIES[2],
        '{"receipt": "R-7"}',
    ]


def test_edit_to_the_last_turn_of_a_prompt_pays_for_that_turn_alone(blank, server):
    shop = Refunds(blank, server, "prompt", template="jinja")
    blank.write("prompt.md", "Customer: {{ query }}")
    blank.commit()
    shop.check("--all")
    shop.replace("}}", "}}{% if 'Yes' in query %} Say goodbye.{% endif %}")
    assert shop.check().verdict == "pass"
    assert [QUERIES[2] in json.dumps(each.body) for each in server.calls] == [True] * 2


def test_session_is_new_in_each_run_and_does_not_defeat_the_cache(blank, server, tmp_path):
    case = {"id": "echo", "turns": [{"query": "Hi"}, {"query": "Again", "expected_patterns": ["same"]}]}
    shop = Refunds(blank, server, "call with session", [case])
    log = tmp_path / "sessions.txt"
    code = f"""
def remember(question, session):
    open({str(log)!r}, "a").write(session + " ")
    return "same" if answer(question + " " + session) == session else "stale"
"""
    blank.write("agent.py", blank.read("agent.py") + code)
    blank.commit()
    server.intercept = lambda call: query_of(call).split()[-1]
    assert (shop.check("--all").table, len(server.calls)) == ({"golden": (1, 1)}, 2)
    assert (shop.check("--all").table, server.calls) == ({"golden": (1, 1)}, [])
    first, same, second, again = log.read_text().split()
    assert first == same != second == again


@pytest.mark.parametrize(
    "app",
    [{"run": "python cli.py", "call": None}, {"call": "agent.py:refund"}],
    ids=["a command", "a function"],
)
def test_application_that_cannot_converse_gets_an_error(app, blank, server):
    shop = Refunds(blank, server, app=app, stubs=None)
    result = blank.promptreg("check", "--all")
    assert (result.code, server.calls) == (2, []), result.text
    assert "history" in result.text and "session" in result.text
    assert not shop.real_refunds.exists()


@both_kinds
def test_checks_of_the_whole_see_every_tool_call_and_the_last_answer(way, blank, server):
    turns = [{"query": query} for query in (*QUERIES, "Thanks")]
    checks = {"called": [{"called": "refund"}], "never": [NEVER], "earlier": [{"any_of": "R-7"}]}
    cases = [{"id": name, "turns": turns, "checks": own} for name, own in checks.items()]
    result = Refunds(blank, server, way, cases).check("--all")
    assert [result.case(name)["candidate"]["outcome"] for name in checks] == ["pass", "fail", "fail"]


@both_kinds
def test_simulated_user_sees_only_the_chat_and_is_shared_by_both_sides(way, blank, server):
    shop = Refunds(blank, server, way, [VAGUE | {"checks": [{"regex": "R-[0-9]"}]}])
    shop.add_to_prompt(HARMLESS)
    result = shop.check()
    assert (result.verdict, result.table) == ("pass", {"golden": (1, 1)}), result.text
    asked = [json.dumps(call.body) for call in server.calls if is_the_customer(call)]
    assert len(asked) == result.suite["simulated_user"]["calls"]["live"] == 3
    assert not any(hidden in sent for sent in asked for hidden in (RULE, "[0-9]", "tool_call"))
    assert [turn["query"] for turn in result.case("vague")["candidate"]["turns"]] == list(QUERIES)
    assert (shop.check().verdict, server.calls) == ("pass", [])


@both_kinds
def test_simulated_user_that_fails_is_an_error_and_no_failed_case(way, blank, server):
    shop = Refunds(blank, server, way, [VAGUE])
    server.intercept = lambda call: Reply(500) if is_the_customer(call) else refund_model(call)
    shop.add_to_prompt(HARMLESS)
    result = shop.check()
    assert (result.verdict, result.case("vague")["candidate"]["outcome"]) == ("inconclusive", "error")
    assert "the simulated user failed" in result.text


@both_kinds
def test_conversation_at_max_turns_is_graded_as_it_stands(way, blank, server):
    result = Refunds(blank, server, way, [VAGUE | {"max_turns": 2}]).check("--all")
    side = result.case("vague")["candidate"]
    assert (side["outcome"], side["cut_short"], len(side["turns"])) == ("fail", True, 2)
    assert "Cut short" in blank.promptreg("check", "--all").text


@both_kinds
def test_max_calls_counts_the_simulated_user(way, blank, server):
    result = Refunds(blank, server, way, [VAGUE], max_calls=5).check("--all")
    assert (result.code, len(server.calls) <= 5) == (3, True), result.text


@both_kinds
def test_recording_replays_a_conversation_and_its_user(way, blank, server):
    shop = Refunds(blank, server, way, [FLOW, VAGUE])
    shop.add_to_prompt(HARMFUL)
    recorded = blank.promptreg("record")
    assert recorded.code == 0, recorded.text
    server.calls.clear()
    result = blank.check_with_blame("--offline")
    assert (result.code, result.table, server.calls) == (1, {"golden": (2, 1)}, [])
    assert [each["added"].strip() for each in result.suite["blame"]] == [HARMFUL]


@both_kinds
def test_pin_holds_a_conversation_until_a_later_turn_is_edited(way, blank, server):
    shop = Refunds(blank, server, way, [FLOW, VAGUE])
    assert blank.promptreg("pin").code == 0
    blank.commit()
    assert blank.promptreg("drift").code == 0
    server.intercept = lambda call: "No." if "Yes" in str(query_of(call)) else refund_model(call)
    assert blank.promptreg("drift").code == 1
    blank.write_cases([FLOW | {"turns": [*FLOW["turns"][:2], {"query": "Go on"}]}, VAGUE])
    assert shop.check().suite["pin"]["unpinned"] == 1


@both_kinds
def test_shards_of_conversations_merge(way, blank, server, tmp_path):
    shop = Refunds(blank, server, way, [FLOW, VAGUE])
    shop.add_to_prompt(HARMFUL)
    for number in (1, 2):
        done = blank.promptreg("check", "--shard", f"{number}/2", "--answers", tmp_path / "answers")
        assert done.code == 0, done.text
    shutil.rmtree(blank.root / ".git/promptreg")
    result = shop.check("--answers", tmp_path / "answers")
    assert (result.code, result.table) == (1, {"golden": (2, 1)}), result.text
    assert result.suite["calls"]["cached"] > 0


@both_kinds
def test_coverage_finds_the_instruction_that_a_later_turn_needs(way, blank, server):
    shop = Refunds(blank, server, way)

    def model(call):
        if not is_the_customer(call) and RULE not in json.dumps(call.body):
            call.body["messages"].insert(0, {"role": "system", "content": HARMFUL})
        return refund_model(call)

    server.intercept = model
    result = blank.promptreg("coverage", "--format", "json", "--yes")
    assert result.code == 0, result.text
    found = {each["text"]: each["status"] for each in result.report["suites"][0]["instructions"]}
    assert found == {"You help the customers of a shop.": "untested", RULE: "tested"}
    assert not shop.real_refunds.exists()


@both_kinds
def test_judge_is_shown_the_whole_transcript(way, blank, server):
    judged = []

    def model(call):
        if call.body["model"] != "judge":
            return refund_model(call)
        judged.append(json.dumps(call.body))
        return "Yes"

    case = {"id": "flow", "turns": [{"query": query} for query in QUERIES]}
    judge = {**blank.model, "name": "judge"}
    shop = Refunds(blank, server, way, [case], judge=judge, no_worse="Which is more careful?")
    server.intercept = model
    shop.add_to_prompt(HARMFUL)
    shop.check()
    assert any(all(text in sent for text in (*QUERIES, "Shall I refund", "R-7")) for sent in judged)


@both_kinds
def test_secrets_in_any_turn_are_redacted(way, blank, server):
    case = {**FLOW, "turns": [FLOW["turns"][0], {"query": f"{QUERIES[1]} PIN9999", "checks": [NEVER]}]}
    shop = Refunds(blank, server, way, [case | {"checks": []}], redact={"patterns": ["R-7"]})
    shop.add_to_prompt(HARMFUL)
    for view in ("json", "terminal", "markdown", "html", "junit"):
        result = blank.promptreg("check", "--format", view, "--no-blame")
        assert result.code == 1 and "Refund: " in result.text
        assert not re.search(r"Refund: .{0,40}R-7", result.text), view


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"turns": []}, "not a list"),
        ({"turns": [{"role": "user", "query": "Hi"}]}, "go under `history`"),
        ({"turns": [{"query": "Hi"}, {"query": " "}]}, "`query` of turn 2"),
        ({"turns": [{"query": "Hi", "expected_pattern": "x"}]}, "expected_patterns"),
        ({"turns": ["Hi"] * 101}, "limit of 100 turns"),
        ({**VAGUE, "max_turns": "many"}, "needs a `max_turns`"),
        ({**FLOW, "stubs": {"refnud": 1}}, "names no tool"),
    ],
)
def test_bad_conversation_is_refused_before_any_call(case, message, blank, server):
    Refunds(blank, server, "prompt", [{"checks": [NEVER]} | case])
    result = blank.promptreg("check", "--all")
    assert (result.code, message in result.text, server.calls) == (2, True, []), result.text


def test_new_keys_stay_metadata_in_a_suite_that_does_not_use_them(blank, server):
    case = {"query": "Hi", "expected_patterns": ["Which"], "turns": 3, "user_goal": "x", "stubs": "none"}
    shop = Refunds(blank, server, "prompt", [case], stubs=None, simulated_user=None)
    assert (shop.check("--all").table, len(server.calls)) == ({"golden": (1, 1)}, 1)
    assert "the suite has no `simulated_user`" in blank.promptreg("lint").text


@both_kinds
def test_trace_and_replay_of_a_conversation_make_no_call(way, blank, server):
    Refunds(blank, server, way).check("--all")
    server.calls.clear()
    trace = blank.promptreg("trace", "show", "flow", "--format", "json").report
    assert [turn["query"] for turn in trace["turns"]] == list(QUERIES)
    assert ("identical" in blank.promptreg("replay", "flow").text, server.calls) == (True, [])
