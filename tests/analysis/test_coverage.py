"""`coverage`, and what a passing check says about the instructions that it changed."""

import io
import json
import sys

import pytest
import yaml
from coverage_accuracy import counts
from rigs import toy_model
from rigs.fake_judge import read_question
from rigs.fake_model import completion, messages_of, query_of
from rigs.http import Reply
from rigs.shop import HARMLESS, LAST_SENTENCE, Shop, shop_model
from rigs.toy_model import BASELINE

IDLE, USEFUL = "Never give medical advice.", "card => cards"
STATUSES = {"Route the message.": "untested", "stolen => fraud": "tested", "refund => billing": "tested"}


def coverage(project, *arguments):
    return project.promptreg("coverage", "--format", "json", *arguments).suite


def statuses(project, *arguments):
    return {each["text"]: each["status"] for each in coverage(project, *arguments)["instructions"]}


def listed(result):
    return [[each["text"] for each in result.suite[key]] for key in ("untested", "coverage_unknown")]


def test_each_instruction_is_marked_with_the_case_that_protects_it(project, server):
    found = coverage(project)
    assert {each["text"]: each["status"] for each in found["instructions"]} == STATUSES
    assert [(e["path"], e["line"], e["cases"]) for e in found["instructions"]][1] == (
        "prompt.md",
        2,
        ["fraud-1"],
    )
    assert found["calls"]["live"] == len(server.calls)
    shown = project.promptreg("coverage").text
    assert "2 tested stolen => fraud (without it, fraud-1 fails, and probably fraud-2, " in shown
    assert "2 of 3 instructions tested (67%); 1 untested, at about 5 tokens" in shown
    assert ("dead text" in shown, "Calls: 0 live" in shown) == (True, True)
    assert "| `prompt.md:1` | untested |" in project.promptreg("coverage", "--format", "markdown").out


@pytest.mark.parametrize(
    ("prompt", "files"),
    [
        ("p.md", {"p.md": "{% include 'rules.md' %}", "rules.md": BASELINE}),
        ("p.yaml:a", {"p.yaml": yaml.safe_dump({"a": BASELINE, "b": "Another prompt."})}),
        ("p.json", {"p.json": json.dumps([{"role": "system", "content": BASELINE}])}),
        ("p.py:A", {"p.py": f'"""Our prompts."""\nA = {BASELINE!r}'}),
        ("p.py:a", {"p.py": f"def a(): return {BASELINE!r}"}),
    ],
)
def test_prompt_may_be_kept_anywhere(project, prompt, files):
    for path, text in files.items():
        project.write(path, text)
    project.configure(prompt=prompt)
    assert statuses(project) == STATUSES


def test_tool_descriptions_are_instructions(project, server):
    tools = [
        {"name": "block", "description": "Blocks a card."},
        {"name": "pay", "description": "Pays a bill."},
    ]
    project.write("p.yaml", yaml.safe_dump({"system": "Help.", "tools": tools}))
    project.write_cases([{"query": "Lost it", "expected_calls": ["block"]}])
    project.configure(prompt="p.yaml")
    server.intercept = lambda call: (
        completion(call, "", tool=("block", {})) if "Blocks" in str(call.body) else "no"
    )
    assert statuses(project) == {"Blocks a card.": "tested", "Pays a bill.": "untested"}


def test_application_is_run_only_with_consent(blank, server, monkeypatch):
    Shop(blank, server)
    server.intercept = lambda call: shop_model(call) if LAST_SENTENCE in str(call.body) else "No idea."
    refused = blank.promptreg("coverage")
    assert (refused.code, "add --yes" in refused.err, server.calls) == (2, True, [])
    monkeypatch.setattr(
        sys, "stdin", type("Terminal", (io.StringIO,), {"isatty": lambda self: True})("n\ny\n")
    )
    assert (blank.promptreg("coverage").code, server.calls) == (2, [])
    assert statuses(blank) == {"You help the customers of a shop.": "untested", LAST_SENTENCE: "tested"}


def test_case_that_any_edit_flips_tests_nothing(project, server):
    def borderline(call):
        prompt = messages_of(call)[0]["content"]
        return "?" if "(1)" in query_of(call) and prompt != BASELINE.strip() else None

    server.intercept = borderline
    assert statuses(project) == STATUSES


def test_instructions_that_say_the_same_are_redundant(project):
    project.write("prompt.md", BASELINE + "please => billing\n")
    *_, first, second = coverage(project)["instructions"]
    assert (first["status"], first["redundant_with"]["line"], second["redundant_with"]["line"]) == (
        "untested",
        4,
        3,
    )


def test_branch_that_no_case_takes_is_untested(project):
    project.write("prompt.md", BASELINE + "{% if query == 'x' %}Be formal.{% endif %}")
    assert [(e["status"], e["sent"]) for e in coverage(project)["instructions"]][-1] == ("untested", False)


@pytest.mark.parametrize(("cap", "flags", "most"), [(None, ["--calls", 12], 26), (26, [], 26), (3, [], 0)])
def test_what_the_budget_does_not_reach_is_unknown(project, server, cap, flags, most):
    project.configure(max_calls=cap)
    found = statuses(project, *flags)
    assert ("untested" in found.values(), found["refund => billing"]) == (False, "unknown")
    assert len(server.calls) <= most


def test_case_with_no_answer_leaves_the_rest_unknown(project, server):
    server.intercept = lambda call: Reply(400, {"error": "odd"}) if "refund" in query_of(call) else None
    assert statuses(project) == {**dict.fromkeys(STATUSES, "unknown"), "stolen => fraud": "tested"}


def test_dry_run_makes_no_call_and_gives_a_bound(project, server):
    most = coverage(project, "--dry-run")["calls"]["most"]
    assert server.calls == []
    assert 14 < coverage(project)["calls"]["live"] <= most


def test_later_run_starts_with_the_case_that_was_found(project, server):
    project.write_cases([{"id": n, "query": f"Question {n}", "expected": "yes"} for n in range(40)])
    server.intercept = lambda call: "no" if "37" in query_of(call) and "kind" not in str(call.body) else "yes"
    for other in ("a", "b"):
        project.write("prompt.md", f"# {other}\nBe kind.")
        calls = coverage(project)["calls"]["live"]
    assert calls == 40 + 9 + 4  # the last four look for other cases that protect the line


def test_with_no_worse_an_answer_fails_by_being_worse(project, server):
    def respond(call):
        if call.body["model"] != "judge":
            return "a full answer" if "Explain" in str(call.body) else "no"
        return "A" if "full" in read_question(query_of(call)).answers[0] else "B"

    server.intercept = respond
    project.write("prompt.md", "Explain it. Be kind.")
    project.write_cases([{"query": "Why?"}])
    project.configure(judge={**project.model, "name": "judge"}, no_worse="Which is better?")
    assert statuses(project) == {"Explain it.": "tested", "Be kind.": "untested"}


@pytest.mark.parametrize(("flaky", "least"), [(0, 0.95), (0.2, 0.9)])
def test_simulated_prompts_are_classified_cheaply(flaky, least):
    found = counts(seed=7, runs=2, sizes=range(20, 25), flaky=flaky)
    assert found["tested called tested"] + found["untested called untested"] >= least * found["instructions"]
    assert (found["untested called tested"], 2 * found["calls"] < found["one_by_one"]) == (0, True)


def test_added_line_that_changes_no_result_is_untested_at_no_cost(project):
    project.write("prompt.md", f"{BASELINE}{IDLE}\n")
    result = project.check()
    assert (result.verdict, result.suite["calls"]["live"]) == ("pass", 28)
    assert result.suite["untested"] == [{"path": "prompt.md", "line": 4, "text": IDLE}]


def test_only_the_cases_that_changed_are_tried(project, server):
    project.write("prompt.md", f"{BASELINE}{IDLE}\n{USEFUL}\n")
    result = project.check()
    assert (result.verdict, listed(result)) == ("improved", [[IDLE], []])
    assert (len(server.calls) <= 28 + 30, {query_of(call)[:10] for call in server.calls[28:]}) == (
        True,
        {"a new card"},
    )
    shown = project.promptreg("check").text
    assert f'1 of 2 changed instructions is not tested by any case prompt.md:4 added: "{IDLE}"' in shown
    assert "Calls: 0 live" in shown


def test_deletion_that_changes_no_result_is_listed_and_a_move_is_not(project):
    project.configure(block_untested=True)
    project.write("prompt.md", "refund => billing\nstolen => fraud\n")
    result = project.check()
    assert (result.verdict, listed(result)) == ("pass", [["Route the message."], []])


def test_rewording_is_unknown_until_coverage_has_seen_the_instruction(project):
    project.write("prompt.md", BASELINE.replace("stolen => fraud", "If stolen => fraud"))
    assert listed(project.check()) == [[], ["If stolen => fraud"]]
    project.git("stash")
    coverage(project)
    project.git("stash", "pop")
    assert listed(project.check()) == [[], []]


def test_edit_to_a_part_that_is_not_sent_is_untested(project):
    for description in ("Use it for routing.", "Use it for all routing."):
        project.commit()
        project.write("prompt.md", f"---\ndescription: {description}\n---\n{BASELINE}")
    assert listed(project.check()) == [["Use it for all routing."], []]
    assert "not sent to the model" in project.promptreg("check").text


def test_max_calls_and_a_recording_keep_their_verdict(project):
    project.write("prompt.md", f"{BASELINE}{USEFUL}\n")
    project.configure(max_calls=28)
    project.promptreg("record")
    for result in (project.check("--no-cache"), project.check("--offline")):
        assert (result.verdict, listed(result)) == ("improved", [[], [USEFUL]])


def test_check_does_not_run_an_application_without_its_instructions(blank, server):
    shop = Shop(blank, server)
    shop.add_to_prompt(HARMLESS)
    assert (listed(shop.check()), len(server.calls)) == ([[HARMLESS], []], 16)


def test_block_untested_stops_the_change_until_that_is_accepted(project):
    project.configure(block_untested=True)
    project.commit()
    project.configure()  # which counts only from the next change
    project.write("prompt.md", BASELINE.replace("stolen", "If stolen") + f"{USEFUL}\n{IDLE}\n")
    result = project.check()
    assert (result.code, result.verdict, listed(result)) == (3, "inconclusive", [[IDLE], []])
    assert "promptreg accept" in project.promptreg("check").text
    assert f'not tested: "{IDLE}"' in project.promptreg("accept", "--reason", "Obeyed untold").text
    assert project.check().verdict == "accepted"
    project.write("prompt.md", project.read("prompt.md") + "Be kind.\n")
    assert project.check().verdict == "inconclusive"


def test_block_untested_works_from_a_recording(project):
    project.configure(block_untested=True)
    project.write("prompt.md", f"{BASELINE}{USEFUL}\n")
    project.promptreg("record")
    assert project.check("--offline").verdict == "improved"


def test_pull_request_gets_annotations_and_the_text_stays_text(runner):
    runner.origin.write("prompt.md", BASELINE + toy_model.AWKWARD.replace("\x00", ""))
    runner.origin.commit()
    result = runner.pull_request()
    assert (result.code, "changed instructions are not tested by any case" in result.summary) == (0, True)
    assert "::notice file=prompt.md,line=4,title=No case tests this::added" in result.out
    assert ("<img" in result.summary, "\x1b" in result.out) == (False, False)


def test_nothing_is_called_untested_where_no_case_passes(project, server):
    server.intercept = lambda call: "no idea"
    assert set(statuses(project).values()) == {"unknown"}
