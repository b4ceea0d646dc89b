"""Stubs keep a tool from running on every side, or stop the run."""

import json

import pytest
from rigs import needs
from rigs.fake_model import completion
from rigs.refunds import AGENT, FLOW, HARMFUL, HARMLESS, QUERIES, Refunds

pytestmark = pytest.mark.slow

RESULT = {"receipt": "R-7"}
SCRIPT = """
import { appendFileSync } from "node:fs";
export async function refund(order) {
  appendFileSync(process.env.REFUNDS, order);
  return { receipt: "REAL" };
}
export async function answer(question) {
  const body = JSON.stringify({ model: "toy", messages: [{ role: "user", content: question }] });
  await fetch(process.env.OPENAI_BASE_URL + "/chat/completions", { method: "POST", body });
  return (await refund("12")).receipt;
}
"""
ONE_QUERY = {"id": "one", "query": "Hi", "expected_patterns": ["R-7"]}


@pytest.fixture
def shop(blank, server):
    shop = Refunds(blank, server)
    yield shop
    assert not shop.real_refunds.exists()


def refused(shop, *arguments):
    shop.server.calls.clear()
    result = shop.project.promptreg(*arguments or ["check"])
    assert (result.code, shop.server.calls) == (2, []), result.text
    return result.text


def test_real_tool_runs_without_a_stub_and_is_listed(blank, server):
    shop = Refunds(blank, server, stubs=None)
    assert "have no stub: refund" in blank.promptreg("check", "--all").text
    assert shop.real_refunds.read_text() == "12"


def test_stubbed_tool_is_not_listed_and_the_checkout_is_untouched(shop):
    assert "no stub" not in shop.project.promptreg("check", "--all").text
    assert shop.project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("way", ["prompt", "call with history", "run with session", "start with history"])
def test_case_replaces_a_result_for_itself_alone(way, blank, server):
    name = "refund" if way == "prompt" else "agent.py:refund"
    turns = [*FLOW["turns"][:2], {"query": QUERIES[2], "expected_patterns": ["not found"]}]
    missing = {"id": "missing", "turns": turns, "stubs": {name: {"error": "not found"}}}
    cases = [missing, FLOW, missing | {"id": "again"}]
    shop = Refunds(blank, server, way, cases, **{"app": {"concurrency": 1}} if way != "prompt" else {})
    assert shop.check("--all").table == {"golden": (3, 3)}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("agent.py:refnud", "Did you mean"),
        ("agnet.py:refund", "which is not there"),
        ("refund", "path/to/file.py:function"),
    ],
)
def test_stub_that_fits_nothing_stops_the_run(name, message, shop):
    shop.configure(stubs={name: RESULT})
    assert message in refused(shop)


def test_stub_that_fits_several_functions_stops_the_run_and_its_advice_works(shop):
    shop.project.write("agent.py", f"{AGENT}class Bank:\n    def refund(self): pass\n")
    shop.project.commit()
    assert ".refund (line 6), Bank.refund" in refused(shop, "check", "--all")
    shop.configure(stubs={"agent.py:.refund": RESULT})
    shop.project.commit()
    assert shop.check("--all").table == {"golden": (1, 1)}


def test_added_stub_applies_to_the_baseline_at_once(blank, server):
    shop = Refunds(blank, server, stubs=None)
    shop.configure()
    shop.add_to_prompt(HARMLESS)
    result = shop.check()
    assert (result.table, shop.real_refunds.exists()) == ({"golden": (1, 1)}, False)
    assert "for safety it applies at once" in result.text


def test_removed_stub_still_applies_to_its_own_change(shop):
    shop.configure(stubs=None)
    shop.add_to_prompt(HARMLESS)
    result = shop.check()
    assert (result.table, "still applies" in result.text) == ({"golden": (1, 1)}, True)


def test_both_sides_get_the_candidates_result(shop):
    shop.configure(stubs={"agent.py:refund": {"receipt": "R-7 and more"}})
    shop.add_to_prompt(HARMLESS)
    assert "and more" in shop.check().case("flow")["baseline"]["output"]


def test_tool_may_be_added_with_its_stub_and_removed_again(shop):
    shop.project.write("agent.py", f"{AGENT}def cancel(order): pass\n")
    shop.configure(stubs={"agent.py:refund": RESULT, "agent.py:cancel": None})
    assert shop.check().verdict == "pass"
    shop.project.commit()
    shop.project.write("agent.py", AGENT)
    shop.configure()
    assert shop.check().verdict == "pass"


def test_rename_is_safe_when_both_names_have_had_a_stub(shop):
    shop.project.write("agent.py", AGENT.replace("refund(", "pay_back("))
    shop.configure(stubs={"agent.py:pay_back": RESULT})
    assert shop.check().table == {"golden": (1, 1)}


def test_rename_that_loses_its_stub_stops_the_run(shop):
    shop.project.write("agent.py", AGENT.replace("refund(", "pay_back("))
    shop.configure(stubs=None)
    assert "pay_back in agent.py has no stub" in refused(shop)


def test_function_that_moves_to_another_file_without_its_stub_stops_the_run(shop):
    start, end = AGENT.index("def refund"), AGENT.index("def chat")
    shop.project.write("bank.py", f"import os\n{AGENT[start:end]}")
    shop.project.write("agent.py", f"{AGENT[:start]}from bank import refund\n{AGENT[end:]}")
    shop.configure(stubs=None)
    assert "refund in bank.py has no stub" in refused(shop)


def test_history_and_compare_stub_revisions_from_before_the_stub(blank, server):
    shop = Refunds(blank, server, stubs=None)
    shop.add_to_prompt(HARMFUL)
    blank.commit()
    shop.configure()
    shop.replace(HARMFUL, HARMLESS)
    blank.commit()
    for command in (["history"], ["compare", "HEAD~2", "HEAD~1"]):
        result = blank.promptreg(*command)
        assert (result.code < 2, shop.real_refunds.exists()) == (True, False), result.text
    assert any(HARMFUL in json.dumps(call.body) for call in server.calls)


def test_history_never_runs_a_tool_under_its_former_name(blank, server):
    shop = Refunds(blank, server, stubs=None)
    blank.write("agent.py", AGENT.replace("refund(", "pay_back("))
    blank.commit()
    blank.write("agent.py", AGENT)
    shop.configure()
    blank.commit()
    result = blank.promptreg("history")
    assert ("pay_back" in result.text, shop.real_refunds.exists()) == (True, False), result.text


def test_edit_inside_a_stubbed_function_is_reported_as_untested(shop):
    shop.replace('"REAL"}', '"REAL"}  # a comment')
    assert shop.check().verdict == "pass"
    shop.replace('"REAL"', '"OTHER"')
    result = shop.check()
    assert (result.verdict, "inside agent.py:refund was not tested" in result.text) == ("warning", True)


def test_stub_is_in_place_before_setup(shop):
    shop.configure(app={"setup": "python -c \"import agent; assert agent.refund('1')['receipt'] == 'R-7'\""})
    shop.project.commit()
    assert shop.check("--all").table == {"golden": (1, 1)}


@pytest.fixture
def built(blank, server):
    needs.program("node")
    blank.write("src/agent.mjs", SCRIPT)
    blank.write(".gitignore", "dist\n")
    app = {"call": "src/agent.mjs:answer"}
    shop = Refunds(blank, server, cases=[ONE_QUERY], app=app, stubs={"src/agent.mjs:refund": RESULT})
    yield shop
    assert not shop.real_refunds.exists()


def test_stale_build_stops_the_run_until_setup_makes_it(built):
    project, stubs = built.project, {"src/agent.mjs:refund": RESULT}
    assert built.check("--all").table == {"golden": (1, 1)}
    project.write("dist/agent.mjs", f"{SCRIPT}console.log(await answer(process.argv[2]));")
    app = {"call": None, "run": "node dist/agent.mjs {{ query }}"}
    built.configure(app, stubs=stubs)
    project.commit()
    assert "dist" in refused(built, "check", "--all")
    ending = "echo 'console.log(await answer(process.argv[2]))'"
    built.configure(
        app | {"setup": f"mkdir -p dist && (cat src/agent.mjs; {ending}) > dist/agent.mjs"}, stubs=stubs
    )
    project.commit()
    assert built.check("--all").table == {"golden": (1, 1)}


def test_committed_build_stops_the_run(built):
    built.project.write("build/agent.mjs", SCRIPT)
    built.project.commit()
    assert "build/agent.mjs" in refused(built, "check", "--all")


def test_prompts_tool_loop_ends_at_a_tool_with_no_stub(blank, server):
    shop = Refunds(blank, server, "prompt", [{"id": "one", "query": "Hi", "checks": [{"called": "other"}]}])
    server.intercept = lambda call: completion(
        call, "", tool=("other" if len(call.body["messages"]) > 2 else "refund", {})
    )
    assert (shop.check("--all").table, len(server.calls)) == ({"golden": (1, 1)}, 2)


def test_prompts_tool_loop_has_a_limit(blank, server):
    shop = Refunds(blank, server, "prompt", [ONE_QUERY])
    server.intercept = lambda call: completion(call, "", tool=("refund", {}))
    assert (shop.check("--all").table, len(server.calls)) == ({"golden": (0, 0)}, 10)
    assert "10 " in blank.promptreg("check", "--all").text
