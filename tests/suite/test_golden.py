"""Golden sets in each format, and what a user is told when one is wrong."""

import json

import pytest
import yaml
from rigs.toy_model import cases

CASE = {"id": "a", "query": "a refund", "category": "billing", "expected": "billing"}
YAML_CASE = "- id: a\n  query: a refund\n  category: billing\n  expected: billing\n"


def row(without=None, **fields):
    return json.dumps({key: value for key, value in {**CASE, **fields}.items() if key != without}) + "\n"


def check(project, suffix, content):
    project.write(f"set.{suffix}", content)
    project.configure(golden=f"set.{suffix}")
    return project.check("--all")


def warnings(result):
    return [note for note in result.suite["notes"] if "not checked" in note]


def outcomes(result):
    return {case["id"]: case["candidate"]["outcome"] for case in result.suite["cases"]}


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("json", json.dumps(cases(), indent=2)),
        ("JSON", json.dumps({"version": 1, "about": "routing", "cases": cases()})),
        ("jsonl", "\ufeff" + "\r\n \r\n".join(map(json.dumps, cases()))),
        ("yaml", yaml.safe_dump(cases())),
        ("yml", yaml.safe_dump({"cases": cases()}).replace("\n", "\r\n")),
    ],
    ids=["json", "json under cases", "jsonl from windows", "yaml", "yaml under cases"],
)
def test_every_format_gives_the_same_scores(project, suffix, text):
    assert check(project, suffix, text).table == {"fraud": (4, 4), "billing": (4, 4), "cards": (0, 0)}


@pytest.mark.parametrize(
    ("key", "right", "wrong", "name"),
    [
        ("expected", ["fraud", "BILLING"], "fraud", "equals"),
        ("expected_intent", "billing", ["fraud", "cards"], "intent"),
        ("expected_patterns", "ill", ["ill", "gill"], "pattern"),
        ("must_not_contain", "gill", [404, "ill"], "guard"),
        ("expected_schema_keys", [], "intent", "schema"),
    ],
)
def test_each_key_reaches_its_check_as_one_value_or_a_list(project, key, right, wrong, name):
    result = check(project, "jsonl", row(**{key: right}) + row(id="b", **{key: wrong}))
    assert [result.case(case)["candidate"]["failed_checks"] for case in "ab"] == [[], [name]]


@pytest.mark.parametrize("golden", ["sets/**", "sets", ["sets/a.jsonl", "sets/**/*.yaml", "sets/*.jsonl"]])
def test_globs_and_lists_read_each_file_once_and_ids_need_differ_only_within_one(project, golden):
    project.write("sets/a.jsonl", row() + row(id="b"))
    project.write("sets/more/b.yaml", YAML_CASE)
    project.write("sets/README.md", "Not cases.")
    project.configure(golden=golden)
    found = [(case["file"], case["id"]) for case in project.check("--all").suite["cases"]]
    assert found == [("sets/a.jsonl", "a"), ("sets/a.jsonl", "b"), ("sets/more/b.yaml", "a")]


def test_ids_are_kept_as_typed(project):
    ids = ["0", "7", "007", "1.1", "1.10", "no", "12:30", "2024-01-31"]
    text = "".join(YAML_CASE.replace("id: a", f"id: {name}") for name in ids)
    assert list(outcomes(check(project, "yaml", text))) == ids


def test_unicode_line_separator_in_a_query_does_not_split_its_line(project):
    project.write_cases([{**CASE, "query": "one\u2028two\x85three"}])
    body = project.promptreg("render", "a", "--format", "json").report
    assert body["messages"][-1]["content"] == "one\u2028two\x85three"


def test_escaped_emoji_and_backslashes_are_not_taken_for_half_a_character(project):
    query = "a refund 😀 \\ud83d"
    assert check(project, "jsonl", row(query=query)).case("a")["query"] == query


def test_metadata_keys_are_neither_typos_nor_warnings(project):
    keys = ["task", "args", "notes", "source", "uid", "flags", "queue", "subcategory", "query_id", "query2"]
    result = check(project, "jsonl", row(**dict.fromkeys(keys, "x")))
    assert (outcomes(result), warnings(result)) == ({"a": "pass"}, [])


@pytest.mark.parametrize("key", ["expected_tool", "Expected_Tool", "must_contain"])
def test_unknown_expectation_gets_one_warning_for_all_its_cases(project, key):
    result = check(project, "jsonl", row(**{key: "x"}) + row(id="b", **{key: "y"}))
    assert outcomes(result) == {"a": "pass", "b": "pass"}
    assert warnings(result) == [f"{key} is not checked: promptreg has no such check (2 cases)."]


FAULTS = [
    ("jsonl", row() + "\n" + row(), 3, "'a' is already used on line 1", "its own id"),
    ("jsonl", row(id=1) + row(id="1"), 2, "'1' is already used", "its own id"),
    ("yaml", YAML_CASE * 2, 5, "already used on line 1", "its own id"),
    ("json", json.dumps([CASE, CASE], indent=1), 8, "already used on line 2", "its own id"),
    ("jsonl", "\n", 1, "is empty", "Add a case"),
    ("json", "", 1, "is empty", "Add a case"),
    ("json", '{"cases": []}', 1, "is empty", "Add a case"),
    ("yaml", "# to do\n", 1, "is empty", "Add a case"),
    ("yaml", f"cases:\n{YAML_CASE}version: 2\n", 6, "format version '2'", "Upgrade promptreg"),
    ("json", '{"cases": [],\n"version": 2}', 2, "format version '2'", "Upgrade promptreg"),
    ("jsonl", row("query", qeury="x"), 1, "'qeury'", "Did you mean 'query'?"),
    ("jsonl", row("id", ID="x"), 1, "'ID'", "Did you mean 'id'?"),
    ("jsonl", row(mustNotContain="x"), 1, "'mustNotContain'", "Did you mean 'must_not_contain'?"),
    ("jsonl", row(tag="x"), 1, "'tag'", "Did you mean 'tags'?"),
    ("jsonl", row(vras={}), 1, "'vras'", "Did you mean 'vars'?"),
    ("yaml", YAML_CASE + "  expected_pattern: x\n", 5, "unknown key", "Did you mean 'expected_patterns'?"),
    ("json", json.dumps([{**CASE, "var": 1}], indent=1), 7, "'var'", "Did you mean 'vars'?"),
    ("jsonl", row() + row("category", id="b"), 2, "has no `category`", "if others have one"),
    ("jsonl", row(category=" "), 1, "empty `category`", "Fill it in"),
    ("jsonl", row("expected", expected_tool="x"), 1, "has no check", "Add one of"),
    ("jsonl", row(expected=[], expected_patterns=[]), 1, "has no check", "Add one of"),
    ("jsonl", row(must_not_contain=["x", ""]), 1, "empty or not text", "a list of strings"),
    ("jsonl", row(query=["x"]), 1, "`query` that is not text", "Write one string"),
    ("jsonl", row(vars=["x"]), 1, "`vars` that are not named", "`name: value`"),
    ("jsonl", row(vars={"query": "x"}), 1, "sets `query` in `vars`", "Rename it"),
    ("jsonl", row() + row(id="b", category="Billing"), 2, "spelt 'billing' at set.jsonl:1", "one spelling"),
    ("jsonl", row() + row(id="b", category="ｂilling."), 2, "spelt 'billing'", "one spelling"),
    ("jsonl", row(category="a_b") + row(id="b", category="a b"), 2, "spelt 'a_b'", "one spelling"),
    ("jsonl", row() + row(id="b", query=float("nan")), 2, "NaN is not a value", "Write null"),
    ("json", '[{"id": "NaN",\n"query": NaN}]', 2, "NaN is not a value", "Write null"),
    ("jsonl", row() + row(id="b", query="cut \ud83d"), 2, "half of a character", "Remove it"),
    ("json", '[{"id": 1,\n"id": 2}]', 2, "appears twice", "Keep one"),
    ("json", row() + row(id="b"), 2, "invalid JSON", "name JSON Lines .jsonl"),
    ("jsonl", json.dumps([CASE], indent=1), 1, "invalid JSON", "name a JSON list .json"),
    ("jsonl", json.dumps([CASE]), 1, "a list, not a case", "one on each line"),
    ("jsonl", row().replace("}", "},"), 1, "invalid JSON", "no comma after it"),
    ("jsonl", row() + row(id="b").replace('"', "'"), 2, "invalid JSON", "double quotes"),
    ("json", '[\n{"query": "two\nlines"}]', 2, "invalid JSON", "\\n for a line break"),
    ("jsonl", f"```json\n{row()}```\n", 1, "invalid JSON", "Remove the ``` lines"),
    ("json", row(), 1, "must be a list of cases", "under `cases`"),
    ("yaml", YAML_CASE + "- a refund\n", None, "entry 2 is not a case", "as an object"),
    ("yaml", YAML_CASE.replace("refund", "café").encode("latin-1"), 2, "not UTF-8", "Save it as UTF-8"),
    ("jsonl", row().encode("utf-16"), 1, "not UTF-8", "Save it as UTF-8"),
    ("jsonl", row().encode("utf-16-le"), None, "not UTF-8", "Save it as UTF-8"),
    ("dat", row(), None, "unknown kind", ".jsonl"),
    ("txt", row(), None, "looks like cases in JSON", "Rename it to .jsonl"),
]


@pytest.mark.parametrize(
    ("suffix", "content", "line", "problem", "remedy"), FAULTS, ids=[f"{f[0]}: {f[3]}" for f in FAULTS]
)
def test_bad_golden_set_is_refused_with_its_line_and_a_remedy(
    project, server, suffix, content, line, problem, remedy
):
    result = check(project, suffix, content)
    assert (result.is_error, server.calls) == (True, [])
    assert result.err.startswith(f"promptreg: error: set.{suffix}{f':{line}' if line else ''}: ")
    assert problem in result.text
    assert remedy in result.text
    assert "Traceback" not in result.err
