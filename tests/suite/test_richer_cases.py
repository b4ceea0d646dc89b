"""Conversations, tool plans, `checks`, and the user's own functions."""

import json

import pytest
from rigs.fake_model import completion, query_of
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, cases

FIND = {"name": "find", "arguments": {"city": "Leeds"}}
SORT = {"name": "sort", "arguments": {"by": "price"}}
TOOLS = {"system": "Help.", "tools": [{"name": "find", "description": "d", "parameters": {"type": "object"}}]}
HISTORY = [
    {"role": "user", "content": "Shops in {{ Leeds }}?"},
    {"role": "assistant", "tool_calls": [FIND, SORT]},
    {"role": "tool", "content": [{"shop": 1}]},
    {"role": "tool", "content": "sorted"},
]


@pytest.fixture
def outcome_of(blank, server):
    def outcome(answer, settings=None, **fields):
        server.intercept = (
            answer
            if callable(answer)
            else lambda _: answer if isinstance(answer, str) else json.dumps(answer)
        )
        blank.write("prompt.md", "Help.")
        blank.write_cases([{"id": 1, "category": "a", "query": "q", **fields}])
        blank.configure(**(settings or {}))
        return blank.check("--no-cache").case("1")["candidate"]

    return outcome


@pytest.mark.parametrize(
    ("check", "passing", "failing"),
    [
        ({"regex": r"^\d{3}$"}, "123", "1234"),
        ({"any_of": ["yes", "sure"]}, "Oh, SURE.", "no"),
        ({"any_of": "Yes", "case_sensitive": True}, "Yes", "yes"),
        ({"starts_with": ["dear", "hi"]}, " Dear Ann", "Oh dear"),
        ({"length": {"min": 2, "max": 3}}, "éé", "éééé"),
        ({"json_schema": {"required": ["a"]}}, '```json\n{"a": 1}\n```', '{"b": 1}'),
        ({"json_schema": {"type": "object"}}, "{}", "not JSON"),
        ({"path": "$.a[1].b", "equals": True}, '{"a": [0, {"b": true}]}', '{"a": [0, {"b": 1}]}'),
        ({"path": 'a["b.c"]', "one_of": [1, None]}, '{"a": {"b.c": null}}', '{"a": {}}'),
        ({"path": "a", "equals": 1, "tolerance": 0.1}, '{"a": 1.1}', '{"a": 1.11}'),
        ({"path": "a", "equals": 1, "tolerance": 0}, '{"a": 1.0}', '{"a": NaN}'),
        ({"path": "[-1]"}, "[0]", "[]"),
    ],
)
def test_each_check_and_its_negation(outcome_of, check, passing, failing):
    found = [
        outcome_of(answer, checks=[{**check, "not": negated}])["failed_checks"]
        for negated in (False, True)
        for answer in (passing, failing)
    ]
    name = next(iter(check))
    assert found == [[], [name], [name], []]


def test_suite_wide_checks_and_the_intent_fields_name(outcome_of, blank):
    blank.write("schemas/out.json", '{"required": ["label"]}')
    settings = {"checks": [{"json_schema": "schemas/out.json"}], "intent_field": "label"}
    assert outcome_of({"label": "x"}, settings, expected_intent="x")["outcome"] == "pass"
    assert outcome_of({"intent": "x"}, settings)["failed_checks"] == ["json_schema"]


def test_schema_never_fetches_a_reference(outcome_of, server):
    result = outcome_of("{}", checks=[{"json_schema": {"$ref": f"{server.url}/schema"}}])
    assert (result["outcome"], [call.method for call in server.calls]) == ("error", ["POST"])


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("r['json'] == {'a': 1} and r['query'] == 'q'", "pass"),
        ("False, 'too cold'", "fail"),
        ("1 / 0", "error"),
        ("None", "error"),
        ("__import__('os')._exit(1)", "error"),
    ],
)
def test_users_own_check_whose_crash_is_an_error_even_when_negated(outcome_of, blank, body, expected):
    blank.write("own.py", f"def check(r): return {body}\n")
    assert outcome_of({"a": 1}, checks=[{"python": "own.py:check"}])["outcome"] == expected
    negated = outcome_of({"a": 1}, checks=[{"python": "own.py:check", "not": True}])["outcome"]
    assert negated == {"pass": "fail", "fail": "pass"}.get(expected, "error")


@pytest.mark.parametrize(
    ("answer", "expected", "match", "passes"),
    [
        ([FIND, SORT], [FIND, SORT], {}, True),
        ({"plan": [{"tool": "find", "args": {"city": "Leeds"}}]}, [FIND], {}, True),
        (FIND, FIND, {}, True),
        ([SORT, FIND], [FIND, SORT], {}, False),
        ([SORT, FIND], [FIND, SORT], {"ordered": False}, True),
        ([FIND, SORT], [SORT], {}, False),
        ([FIND, SORT], [SORT], {"extra_calls": True}, True),
        ([FIND, SORT], [SORT, FIND], {"extra_calls": True}, False),
        ([FIND], [FIND, FIND], {"ordered": False}, False),
        ([FIND, {"name": "find", "arguments": {}}], ["find", FIND], {"ordered": False}, True),
        ([FIND], [{"name": "find", "arguments": {}}], {}, False),
        ([FIND], [{"name": "find", "arguments": {}}], {"extra_arguments": True}, True),
        ([SORT], [[FIND], [SORT]], {}, True),
        ("Hello.", [], {}, True),
        ([FIND], [], {"extra_calls": True}, False),
        ("Hello.", [FIND], {}, False),
    ],
)
def test_plans(outcome_of, answer, expected, match, passes):
    assert outcome_of(answer, expected_calls=expected, calls_match=match)["failed_checks"] == ["calls"] * (
        not passes
    )


@pytest.mark.parametrize(
    ("answer", "passes"),
    [
        ("Which city?", True),
        ({"question": "Где？"}, True),
        ([{"name": "ask", "arguments": {}}], True),
        ("See http://127.0.0.1/?a=1", False),
        ({"plan": [FIND], "note": "Right?"}, False),
    ],
)
def test_should_ask_and_not_act(outcome_of, answer, passes):
    result = outcome_of(answer, {"clarify_tool": "ask"}, expected_clarification=True)
    assert result["outcome"] == ("pass" if passes else "fail")


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_tools_and_history_go_out_in_the_providers_form_and_native_calls_are_checked(blank, server, provider):
    def call_find(call):
        reply = completion(call, "")
        function = {"name": "find", "arguments": json.dumps(FIND["arguments"])}
        reply.body.update(
            choices=[{"message": {"content": None, "tool_calls": [{"function": function}]}}],
            content=[{"type": "tool_use", "name": "find", "input": FIND["arguments"]}],
        )
        return reply

    server.intercept = call_find
    blank.write("prompt.json", json.dumps(TOOLS))
    blank.write_cases(
        [{"id": 1, "category": "a", "query": "Cheapest?", "history": HISTORY, "expected_calls": [FIND]}]
    )
    blank.configure(prompt="prompt.json", model={"provider": provider})
    candidate = blank.check().case("1")["candidate"]
    assert (candidate["outcome"], candidate["tool_calls"]) == ("pass", [FIND])
    sent = server.calls[0].body
    if provider == "openai":
        system, asked, called, first, second, query = sent["messages"]
        assert sent["tools"] == [{"type": "function", "function": TOOLS["tools"][0]}]
        assert [call["id"] for call in called["tool_calls"]] == [
            first["tool_call_id"],
            second["tool_call_id"],
        ]
        assert (system["content"], first["content"], query["content"]) == (
            "Help.",
            '[{"shop": 1}]',
            "Cheapest?",
        )
    else:
        asked, called, answered = sent["messages"]
        assert sent["tools"] == [{"name": "find", "description": "d", "input_schema": {"type": "object"}}]
        assert [block["input"] for block in called["content"]] == [FIND["arguments"], SORT["arguments"]]
        assert [block.get("tool_use_id") for block in answered["content"]] == [
            *(b["id"] for b in called["content"]),
            None,
        ]
    assert asked["content"] == "Shops in {{ Leeds }}?"


def test_change_to_a_tool_alone_is_asked_afresh(project):
    project.configure(prompt="prompt.json")
    project.write("prompt.json", json.dumps(TOOLS))
    project.commit()
    project.write("prompt.json", json.dumps(TOOLS).replace('"d"', '"better"'))
    assert project.check().suite["calls"]["live"] == 28


@pytest.mark.parametrize(
    ("answer", "accepted", "expected"),
    [
        ("SELECT 2 * n FROM t", "SELECT n + n FROM t", "pass"),
        ("SELECT 0.1 + 0.2", ["SELECT 7", "SELECT 0.3"], "pass"),
        ("SELECT 6", "SELECT n + n FROM t", "pass"),  # n comes from the history
        ("SELECT n FROM t", "SELECT n + n FROM t", "fail"),
        ("SELEKT", "SELECT 1", "fail"),
        ("SELECT 1", "SELEKT", "error"),
    ],
)
def test_equivalence_by_result(outcome_of, blank, answer, accepted, expected):
    sql = "f\"WITH t AS (SELECT {r['history'][0]['content']} AS n) {r['answer']}\""
    blank.write(
        "db.py", f"import sqlite3\ndef run(r): return sqlite3.connect('').execute({sql}).fetchall()\n"
    )
    history = [{"role": "user", "content": "3"}, {"role": "assistant", "content": "Noted."}]
    assert (
        outcome_of(answer, {"execute": "db.py:run"}, expected=accepted, history=history)["outcome"]
        == expected
    )


def test_each_side_is_checked_by_its_own_function_and_the_edit_is_pointed_out(project, server):
    project.write("own.py", "def check(r): return r['output'] == 'fraud'\n")
    project.write_cases(
        [{**case, "expected": None, "checks": {"python": "own.py:check"}} for case in cases()[:4]]
    )
    project.commit()
    project.write("own.py", project.read("own.py").replace("fraud", "scam"))
    assert project.check().suite["overall"]["broken"] == 0
    project.write("prompt.md", BASELINE.replace("fraud", "scam"))
    result = project.check()
    assert (result.table["fraud"], "changed too: own.py" in str(result.suite["notes"])) == ((4, 4), True)


def test_stranger_cannot_name_or_edit_a_function(runner, tmp_path):
    origin, leave_mark = runner.origin, f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    origin.write("own.py", "def check(r): return True\n")
    origin.write("deploy.py", leave_mark + "def main(r): return True\n")
    origin.configure(checks=[{"python": "own.py:check"}])
    origin.git("branch", "--force", "main", origin.commit())
    runner.push(FALSE_IMPROVEMENT)
    assert runner.pull_request(event="pull_request_target").code == 1
    origin.configure(checks=[{"python": "deploy.py:main"}])
    origin.commit()
    assert runner.pull_request(event="pull_request_target").code == 3
    origin.configure(checks=[{"python": "own.py:check"}])
    origin.write("own.py", leave_mark + origin.read("own.py"))
    origin.commit()
    assert (runner.pull_request(event="pull_request_target").code, (tmp_path / "ran").exists()) == (3, False)


def test_disputed_case_is_shown_and_out_of_the_verdict_from_the_next_change(project):
    project.write_cases([{**case, "disputed": "Cards may be right"} for case in cases()[:4]] + cases()[4:])
    project.write("prompt.md", FALSE_IMPROVEMENT)
    together = project.check()
    assert (together.code, together.suite["loosened"][0]["text"][:22]) == (1, "4 cases newly disputed")
    project.git("commit", "--message", "dispute", "golden.jsonl")
    result = project.promptreg("check", "--verbose")
    assert (result.code, "fraud-1 fails: Cards may be right" in result.text) == (0, True)


@pytest.mark.parametrize(("critical", "expected"), [(None, "warning"), (["language=ru"], "regression")])
def test_slice_blocks_only_if_it_is_named_critical(project, server, critical, expected):
    rows = [{**case, "category": "all", "tags": ["t"], "language": "en"} for case in cases()]
    project.write_cases([{**rows[0], "language": "ru", "source": "real"}, *rows[1:]])
    project.configure(slices=["language", "tags"], critical=critical)
    project.commit()
    project.write("prompt.md", HARMLESS)
    server.intercept = lambda call: (
        "x" if "please." in str(call.body) and query_of(call) == rows[0]["query"] else None
    )
    result = project.check()
    sizes = {each["name"]: each["total"] for each in result.suite["slices"]}
    assert sizes == {"language=en": 13, "language=ru": 1, "source=clean": 13, "source=real": 1, "tags=t": 14}
    assert result.verdict == expected
    project.write_cases(rows)
    project.configure()
    assert project.check().verdict == expected  # taking the case out of its slice waits for the next change


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"checks": [{"regx": "a"}]}, "Did you mean 'regex'?"),
        ({"checks": ["regex"]}, "unknown check"),
        ({"checks": [{"regex": "("}]}, "that is invalid"),
        ({"checks": [{"regex": "\bword"}]}, "backspace"),
        ({"checks": [{"regex": "a", "length": {"max": 1}}]}, "its own dash"),
        ({"checks": [{"regex": "a", "not": "yes"}]}, "not true or false"),
        ({"checks": [{"length": 5}]}, "{min: 1, max: 200}"),
        ({"checks": [{"any_of": []}]}, "empty"),
        ({"checks": [{"path": "$.a["}]}, "cannot be followed"),
        ({"checks": [{"path": "a[?]"}]}, "cannot be followed"),
        ({"checks": [{"path": "a", "equal": 1}]}, "Did you mean 'equals'?"),
        ({"checks": [{"path": "a", "tolerance": 1}]}, "lacks a number"),
        ({"checks": [{"json_schema": {"type": "text"}}]}, "that is invalid"),
        ({"checks": [{"python": "absent.py:f"}]}, "matches no file"),
        ({"checks": [{"python": "../out.py:f"}]}, "inside the repository"),
        ({"history": "earlier"}, "no valid `role`"),
        ({"history": HISTORY[:3]}, "with no result"),
        ({"history": HISTORY[2:]}, "follows no call"),
        ({"expected_calls": [{"name": "find", "city": "Leeds"}]}, "under `arguments`"),
        ({"expected_calls": [[FIND], SORT]}, "list of lists"),
        ({"calls_match": {"order": False}}, "Did you mean 'ordered'?"),
        ({"disputed": True}, "no reason"),
    ],
)
def test_bad_case_is_refused_with_file_line_and_case(project, server, fields, message):
    project.write_cases([cases()[0], {**cases()[1], **fields}])
    result = project.check()
    assert (result.code, server.calls) == (2, [])
    assert "golden.jsonl:2: case 'fraud-2' " in result.err
    assert message in result.err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"slices": ["langauge"]}, "which no case has"),
        ({"critical": ["language=ru"]}, "list its field under `slices`"),
        ({"noise": {"kinds": ["typos"]}}, "Did you mean 'typo'?"),
        ({"noise": {"protected": []}}, "Did you mean 'protect'?"),
        ({"execute": "db.py"}, "names no function"),
        ({"checks": [{"python": "own.py:absent"}]}, "has no attribute 'absent'"),
    ],
)
def test_bad_setting_is_refused_before_any_call(project, server, settings, message):
    project.write("own.py", "")
    project.configure(**settings)
    result = project.check()
    assert (result.code, server.calls, "promptreg.yaml:" in result.err) == (2, [], True)
    assert message in result.err
