"""`promptreg lint`, and leaks in `check`."""

import json

import pytest
from rigs.fake_model import messages_of, query_of
from rigs.toy_model import BASELINE, cases

QUERY = "Why hasn't my replacement card arrived at the new address?"
SCHEMA = {
    "properties": {"intent": {"enum": ["a", "b"]}, "n": {"type": "integer"}},
    "additionalProperties": False,
}
TOOL = {"name": "find", "parameters": {"properties": {"city": {"type": "string"}}, "required": ["city"]}}
SOUND = {"id": 1, "category": "a", "query": QUERY, "expected_patterns": ["a"]}


@pytest.fixture
def lint(blank, server):
    def run(*rows, **settings):
        if not (blank.root / "prompt.md").exists():
            blank.write("prompt.md", "Help.")
        blank.write_cases([{**SOUND, "id": n, **row} for n, row in enumerate(rows or [{}], 1)])
        blank.configure(**{"threshold": 0, **settings})
        result = blank.promptreg("lint", "--format", "json")
        findings = result.report["findings"]
        assert (result.code, server.calls) == (any(f["level"] == "error" for f in findings), [])
        return [f"{f['path']}:{f['line']} {f['level']} {f['message']}" for f in findings]

    return run


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"must_not_contain": ["A"]}, "requires a and forbids A"),
        (
            {"expected_intent": "no_refund", "must_not_contain": "refund"},
            "requires no_refund and forbids refund",
        ),
        ({"expected": ["a", "b"]}, "expects b, which fails its own pattern check"),
        ({"expected": "a", "checks": {"regex": r"\d"}}, "fails its own regex check"),
        ({"expected": {"intent": "a", "n": "1"}, "checks": {"json_schema": SCHEMA}}, "at $.n"),
        ({"expected_intent": "c", "checks": {"json_schema": SCHEMA}}, "expects intent to be c"),
        ({"expected_schema_keys": ["m"], "checks": {"json_schema": SCHEMA}}, "the key m"),
        ({"checks": [{"json_schema": SCHEMA}, {"path": "n", "equals": "x"}]}, "expects n to be x"),
        ({"checks": [{"length": {"min": 9}}, {"length": {"max": 5}}]}, "at least 9 characters and allows 5"),
        ({"checks": [{"regex": "x"}, {"regex": "x", "not": True}]}, "with and without `not`"),
        ({"checks": [{"starts_with": "Hi"}, {"starts_with": "Dear"}]}, "cannot both hold"),
        ({"checks": [{"path": "n", "equals": 1}, {"path": "$.n", "one_of": [2, 3]}]}, "cannot both hold"),
        (
            {"expected_clarification": True, "expected_calls": ["find"]},
            "both a clarifying question and calls",
        ),
        ({"expected_calls": ["fnid"]}, "does not declare"),
        ({"expected_calls": [{"name": "find", "arguments": {}}]}, "'city' is a required property"),
        (
            {"expected_calls": [{"name": "find", "arguments": {"city": "x", "town": "x"}}]},
            "'town' was unexpected",
        ),
    ],
)
def test_planted_error(lint, blank, fields, message):
    blank.write("prompt.json", json.dumps({"system": "Help.", "tools": [TOOL]}))
    (finding,) = lint({"query": "another"}, fields, prompt="prompt.json")
    assert finding.startswith("golden.jsonl:2 error case 2 ")
    assert message in finding


@pytest.mark.parametrize(
    "fields",
    [
        {"expected_patterns": ["refund"], "must_not_contain": ["no refund"]},
        {"expected_intent": ["refund", "other"], "must_not_contain": "refund"},
        {"expected": {"intent": "a", "n": 1}, "expected_intent": "a", "checks": {"json_schema": SCHEMA}},
        {
            "checks": [
                {"starts_with": "Dear"},
                {"starts_with": "dear Ann"},
                {"path": "n", "equals": 1},
                {"path": "m", "equals": 2},
            ]
        },
        {"expected_calls": [{"name": "find", "arguments": {}}], "calls_match": {"extra_arguments": True}},
    ],
)
def test_sound_case_is_left_alone(lint, fields):
    assert lint(fields, model={"params": {"tools": [{"type": "function", "function": TOOL}]}}) == []


def test_output_schema_in_the_models_params(lint):
    params = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}
    assert "breaks the schema" in lint({"expected_intent": "c"}, model={"params": params})[0]


def test_duplicates(lint):
    rows = [
        {"expected": "a"},
        {"expected": "A"},
        {"query": f" {QUERY.upper()}", "expected": "aa"},
        {"vars": {"n": 1}},
    ]
    assert [finding[:22] for finding in lint(*rows)] == ["golden.jsonl:2 warning", "golden.jsonl:3 error c"]


@pytest.mark.parametrize(
    ("text", "level"),
    [
        (f"Example: {QUERY} -> cards", "error"),
        ("WHY HASNT my replacement card\narrived, at the new address", "error"),
        ("Why hasn’t my replacment card arrived at the new address?", "warning"),
        ("Why hasn't my card arrived at the new address?", "warning"),
        ("Why hasn't my parcel arrived at the old address?", None),
    ],
)
def test_query_in_an_include_or_in_training_data(lint, blank, text, level):
    blank.write("prompt.md", '{% include "examples.md" %}')
    blank.write("examples.md", f"Examples.\n\n{text}\n")
    assert [(f.split()[1], f.split()[-1]) for f in lint()] == [(level, "examples.md:3")] * bool(level)
    blank.write("examples.md", "None.")
    blank.write(".gitignore", "train.jsonl")
    blank.write_cases([{"text": "other"}, {"messages": [{"content": text}]}], "train.jsonl")
    assert [(f.split()[1], f.split()[-1]) for f in lint(training="train.jsonl")] == [
        (level, "train.jsonl:2")
    ] * bool(level)


@pytest.mark.parametrize(
    ("query", "text", "is_leak"),
    [
        ("lost card", "Use cards for a lost card or a new one.", False),
        ("lost card", 'User: "Lost card!" => cards', True),
        ("how do I reset it", "how do I change it", False),
        ("我的银行卡丢了怎么办", "例如我的银行卡丢了怎么办。", True),
    ],
)
def test_short_queries_and_scripts_without_spaces(lint, blank, query, text, is_leak):
    blank.write("prompt.md", text)
    assert len(lint({"query": query})) == is_leak


def test_held_out_string(lint, blank):
    blank.write("prompt.yaml", "system: |\n  Tables:\n  Sales_2026 and presales\n")
    findings = lint(prompt="prompt.yaml", held_out=["sales_2026", "resales"])
    assert findings == ["prompt.yaml:3 error sales_2026 is held out, and appears here"]


def test_category_too_small_for_its_threshold(lint):
    (finding,) = lint(*({"query": f"q{n}"} for n in range(14)), threshold=0.07)
    assert finding.endswith(
        "warning a has 14 cases, so losing one exceeds its 7% threshold; "
        "to allow one, have 15 cases or set min_broken: 2"
    )


def test_staged_lint_passes_over_untouched_suites(project):
    assert project.promptreg("lint", "--staged").out == "0 errors and 0 warnings in 0 suites.\n"


def test_pasted_query_is_no_gain_and_cannot_make_up_for_a_loss(project, server):
    project.write_cases(
        [{**cases()[0], "category": "all"}, {**SOUND, "category": "all", "expected": "cards"}]
    )
    project.commit()
    project.write("prompt.md", f"{BASELINE}{QUERY} -> cards\n")
    server.intercept = lambda call: "cards" if query_of(call) in messages_of(call)[0]["content"] else None
    result = project.check()
    assert (result.verdict, result.case("1")["leaked"], result.suite["overall"]["fixed"]) == ("pass", True, 0)
    assert "puts golden queries into the prompt" in str(result.suite["notes"])
    project.write("prompt.md", f"{QUERY} -> cards\n")
    assert project.check().verdict == "regression"
    project.commit()
    project.write("prompt.md", f"Hello. {QUERY} -> cards\n")
    assert not project.check().case("1")["leaked"]
