"""`suggest`, with a simulated model as the writer."""

import json
import re

import pytest
import yaml
from rigs.fake_model import query_of
from rigs.toy_model import BASELINE

from promptreg_action.analysis.coverage.suggestions import candidates_in, check_from_answers


def writer(call):
    """Of its cases, the first tests nothing and the second expects the wrong answer."""
    if task := re.search(r"<instruction>\n(?:(\w+) => (\w+))?", query_of(call)):
        word, label = task[1] or "hello", task[2] or "unknown"
        cases = [("Hi", "unknown"), (f"No {word}", "wrong"), (f"About a {word}", label)]
        return "\n".join(json.dumps({"query": q, "expected": e, "category": label}) for q, e in cases)
    return None


@pytest.fixture(autouse=True)
def writing(server):
    server.intercept = writer


def test_only_a_case_that_is_shown_to_test_the_instruction_is_added(project):
    project.write("prompt.md", BASELINE + "loan => loans\n")
    before = project.read("golden.jsonl")
    assert "Of 6 candidate cases, 1 passed with the instruction" in project.promptreg("suggest").text
    assert project.read("golden.jsonl").startswith(before)
    added = json.loads(project.read("golden.jsonl").removeprefix(before))
    assert (added["query"], added["model_written"], added["draft"]) == ("About a loan", "toy", True)
    project.commit()
    project.write("prompt.md", BASELINE)
    assert project.check().verdict == "regression"


def test_three_commands_lead_from_a_prompt_alone_to_a_gate(blank):
    blank.write("prompt.md", BASELINE)
    blank.promptreg("init", "--prompt", "prompt.md", "--model", "toy", "--base-url", blank.model["base_url"])
    assert blank.promptreg("suggest").code == 0
    blank.commit()
    blank.write("prompt.md", BASELINE.replace("stolen => fraud\n", ""))
    result = blank.check()
    assert (result.code, result.table["fraud"], result.table["billing"]) == (1, (1, 0), (1, 1))


@pytest.mark.parametrize("golden", ["cases.jsonl", "cases.json", "cases.yaml", "cases", "cases/*.jsonl"])
def test_first_golden_set_is_written_where_the_config_expects_it(project, golden):
    project.configure(golden=golden)
    assert "Wrote 2 drafts" in project.promptreg("suggest").text
    assert project.check().table == {"billing": (1, 1), "fraud": (1, 1)}


def test_table_is_left_alone(project):
    project.write("cases.csv", table := "query,expected\na refund,billing\n")
    project.configure(golden="cases.csv")
    assert "Add that file to `golden`" in project.promptreg("suggest").text
    (case,) = yaml.safe_load(project.read("golden/router/suggested.yaml"))
    assert (project.read("cases.csv"), case["expected"]) == (table, "fraud")


def test_model_that_writes_queries_alone_gets_checks_from_the_answers(project, server):
    server.intercept = lambda call: (
        'Here you are:\n1. User: "A loan?"' if "<instruction>" in query_of(call) else None
    )
    project.write("prompt.md", BASELINE + "loan => loans\n")
    project.promptreg("suggest")
    added = json.loads(project.read("golden.jsonl").splitlines()[-1])
    assert (added["query"], added["expected"]) == ("A loan?", "loans")


def test_model_cannot_write_code_or_name_a_file():
    cases = [{"query": "a", "checks": [{"javascript": "x"}], "judge": "y", "vars": {"v": "file://.env"}}]
    reply = f"```json\n{json.dumps([*cases, {'query': 'file://a.png'}], indent=1)}\n```"
    assert candidates_in(reply, {"v": "usual"}, has_judge=False) == [{"query": "a", "vars": {"v": "usual"}}]


@pytest.mark.parametrize(
    ("kept", "removed", "check"),
    [
        ("It takes 30 days.", "It takes some days.", {"expected_patterns": ["30"]}),
        ("I cannot tell.", "Take aspirin.", {"must_not_contain": ["aspirin"]}),
        ("One thing.", "Another thing.", {}),
    ],
)
def test_check_is_made_only_of_the_instructions_own_words(kept, removed, check):
    assert check_from_answers("Say 30 days, and never aspirin.", "Help", kept, removed) == check
