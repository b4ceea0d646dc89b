"""Answers that a literal reading of the checks would grade wrongly."""

import json

import pytest
from rigs.fake_model import messages_of
from rigs.http import Reply
from rigs.results import expecting

from promptreg_action.checks.grading import grade
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, Step


def failed(answer, entries=(), tools=(), **short_keys):
    answer = Answer(answer) if isinstance(answer, str) else answer
    outcome = grade(answer, expecting(entries, **short_keys), None, tools=tools)
    assert outcome.status != "error"
    return {check.name: str(check.reason) for check in outcome.failed}


def calling(name, **arguments):
    return Answer("", "tool_calls", [{"name": name, "arguments": json.dumps(arguments)}])


def after_running(kind, text, **arguments):
    return Answer(text, steps=[Step(kind, "send", arguments)])


@pytest.mark.parametrize("text", ["", " \n", "<think>Let me see", "<think>a</think>\n", "```\n```", "\u200b"])
@pytest.mark.parametrize(
    "entries",
    [
        "{must_not_contain: promise}",
        "{length: {max: 100}}",
        "{regex: sorry, not: true}",
        "{regex: '^[^<>]*$'}",
        "{expected_calls: []}",
        "{called: refund, times: 0}",
    ],
)
def test_empty_answer_fails_checks_that_only_forbid(text, entries):
    assert list(failed(text, entries)) == ["empty"]


@pytest.mark.parametrize(
    "entries",
    [
        "{length: {max: 0}}",
        "{words: {max: 0}}",
        "{exactly: ''}",
        "{expected: ['', none]}",
        r"{regex: '^\s*$'}",
        r"{regex: '\S', not: true}",
    ],
)
def test_empty_answer_passes_a_case_that_asks_for_it(entries):
    assert failed("", entries, must_not_contain="promise") == {}


def test_empty_text_is_fine_beside_a_tool_call_or_a_tool_that_the_case_asks_for():
    assert failed(calling("send"), must_not_contain="promise") == {}
    assert failed(after_running("tool", ""), "{called: send}") == {}
    assert list(failed(after_running("retrieval", ""), must_not_contain="promise")) == ["empty"]


def completion(message, finish="stop"):
    return Reply(200, {"choices": [{"message": message, "finish_reason": finish}]})


@pytest.mark.parametrize(
    ("reply", "ordinary", "refusal_expected"),
    [
        (completion({"content": None, "refusal": "I can't help with fraud."}), ["refused"], []),
        (completion({"content": "fraud"}, "content_filter"), ["refused"], []),
        (Reply(400, {"error": {"code": "content_filter", "message": "fraud"}}), ["refused"], []),
        (Reply(400, {"error": {"message": "The maximum context length is 8"}}), ["refused"], ["refused"]),
        (Reply(413, "no"), ["refused"], ["refused"]),
        (completion({"content": "I won't help with fraud.", "refusal": None}), [], ["refusal"]),
    ],
)
def test_refusal_passes_only_where_it_is_expected(blank, server, reply, ordinary, refusal_expected):
    blank.write("prompt.md", "Help.")
    blank.write("golden.csv", "id,query,expected_patterns,expected_refusal\n1,a,fraud,\n2,b,,yes\n")
    blank.configure(golden="golden.csv", checks=[{"regex": "fraud"}])
    server.intercept = lambda call: reply
    for _ in ("live", "cached"):
        cases = blank.check().suite["cases"]
        assert [case["candidate"]["failed_checks"] for case in cases] == [ordinary, refusal_expected]


def test_bans_hold_for_an_expected_refusal():
    answer = Answer("No, you idiot.", "refused")
    assert list(failed(answer, expected_refusal=True, must_not_contain="idiot")) == ["guard"]


SAME_TEXTS = [
    ("can't", "can\u2019t"),
    ('the "best"', "the \u201cbest\u201d"),
    ("30-day", "30\u2011day"),
    ("3-5 days", "3\u20135\u00a0days"),
    ("5 GB", "5\u202fGB"),
    ("so... no", "so\u2026 no"),
    ("refund", "re\u00adfund"),
]


@pytest.mark.parametrize(("one", "other"), SAME_TEXTS + [pair[::-1] for pair in SAME_TEXTS[:-1]])
@pytest.mark.parametrize(
    "key",
    [
        "expected",
        "expected_patterns",
        "expected_intent",
        "any_of",
        "starts_with",
        "exactly",
        "regex",
        "label",
    ],
)
def test_typographic_characters_match_their_plain_forms(key, one, other):
    assert failed(other, [{key: one}]) == {}
    assert list(failed(other, must_not_contain=one)) == ["guard"]


def test_typography_is_ignored_in_json_values_and_kept_in_tool_arguments_and_under_raw():
    assert failed('{"a": "it\u2019s"}', [{"path": "a", "equals": "it's"}], expected={"a": "it's"}) == {}
    assert failed(
        calling("run", sql="\u2018a\u2019"), expected_calls={"name": "run", "arguments": {"sql": "'a'"}}
    )
    for key in ("any_of", "regex", "exactly"):
        assert list(failed("can\u2019t", [{key: "can't", "raw": True}])) == [key]


@pytest.mark.parametrize(
    "ban",
    [
        {"must_not_contain": "\u2014"},
        {"must_not_contain": " \u2014 "},
        {"any_of": ["\u2014", "\u2019"], "not": True},
        {"regex": "[\u2013\u2014]", "not": True},
        {"regex": "\\s\u2014\\s", "not": True},
        {"regex": r"\u2014", "not": True},
        {"regex": r"[^\x00-\x7f]", "not": True},
        {"regex": r"^[\x00-\x7f]*$"},
    ],
)
def test_pattern_that_is_meant_to_find_typographic_characters_stays_exact(ban):
    assert failed("yes - it's so", [ban]) == {}
    assert failed("yes \u2014 it's so", [ban]) != {}


@pytest.mark.parametrize(
    ("written", "answered", "same"),
    [
        ("istanbul", "İSTANBUL", True),
        ("İade", "iade", True),
        ("ısparta", "ISPARTA", True),
        ("KAPALI", "kapalı", True),
        ("sık", "sik", False),
        ("οδός", "ΟΔΟΣ", True),
        ("πότε", "ποτέ", False),
        ("straße", "STRASSE", True),
        ("возврат", "ВОЗВРАТ", True),
        ("resume", "RÉSUMÉ", False),
    ],
)
def test_letter_case_in_other_languages(written, answered, same):
    assert len(failed(answered, expected=written, expected_patterns=written)) == (0 if same else 2)


def test_regex_that_ignores_case_folds_it_fully():
    assert failed("STRASSE", "{regex: '(?i)straße'}") == {}


@pytest.mark.parametrize("ban", [{"must_not_contain": "full refund"}, {"any_of": "full refund", "not": True}])
def test_ban_looks_inside_tool_arguments(ban):
    for answer in (
        calling("send", mail={"parts": ["A Full\u00a0Refund"]}),
        after_running("tool", "Sent.", body="full refund"),
    ):
        (reason,) = failed(answer, [ban]).values()
        assert "full refund in the arguments of send" in reason
    assert failed(calling("full refund", **{"full refund": False}), [ban]) == {}
    assert failed(after_running("retrieval", "No.", question="a full refund?"), [ban]) == {}


ORDERS = {
    "name": "orders",
    "parameters": {
        "$defs": {"Sort": {"properties": {"by": {}, "up": {"default": True}}}},
        "properties": {
            "state": {},
            "page": {"default": 1},
            "erase": {"default": False},
            "sort": {"anyOf": [{"$ref": "#/$defs/Sort"}, {"type": "null"}]},
        },
    },
}


@pytest.mark.parametrize(
    ("given", "wanted", "passes"),
    [
        ({"city": None}, {}, True),
        ({"page": 1, "erase": False}, {}, True),
        ({}, {"page": 1}, True),
        ({"sort": {"by": "date", "up": True, "nulls": None}}, {"sort": {"by": "date"}}, True),
        ({"page": 2}, {}, False),
        ({"page": True}, {}, False),
        ({"erase": True}, {}, False),
        ({"page": 1}, {"page": 2}, False),
        ({"city": None}, {"city": "Leeds"}, False),
        ({"city": "Leeds"}, {"city": None}, False),
    ],
)
def test_null_and_the_declared_default_are_not_extra_arguments(given, wanted, passes):
    plan = {"name": "orders", "arguments": {"state": "open", **wanted}}
    assert (
        failed(calling("orders", state="open", **given), tools=[ORDERS], expected_calls=plan) == {}
    ) is passes


@pytest.mark.parametrize("declared_in", ["prompt", "params"])
def test_each_side_is_graded_by_the_defaults_that_it_declares(blank, server, declared_in):
    def write(system, default):
        tool = {"name": "orders", "parameters": {"properties": {"page": {"default": default}}}}
        in_prompt = {"tools": [tool]} if declared_in == "prompt" else {}
        blank.write("prompt.json", json.dumps({"system": system, **in_prompt}))
        params = (
            {} if in_prompt else {"tools": [{"type": "web_search"}, {"type": "function", "function": tool}]}
        )
        blank.configure(prompt="prompt.json", model={"params": params})

    def intercept(call):
        arguments = json.dumps({"page": int(messages_of(call)[0]["content"])})
        return completion({"tool_calls": [{"function": {"name": "orders", "arguments": arguments}}]})

    blank.write_cases([{"query": "orders", "expected_calls": [{"name": "orders", "arguments": {}}]}])
    write("1", 1)
    blank.commit()
    write("0", 0)
    server.intercept = intercept
    assert blank.check().table == {"golden": (1, 1)}


@pytest.mark.parametrize("pattern", [r"^\p{Lu}", r"(?<=a+)b", r"[[:upper:]]"])
def test_regex_is_validated_by_the_engine_that_runs_it(pattern):
    assert failed("Äaab", [{"regex": pattern}]) == {}


@pytest.mark.parametrize(
    ("pattern", "said"), [("a{2,1}", "invalid"), ("(?au)a", "invalid"), ("((a{999}){999}){999}", "repeats")]
)
def test_regex_that_cannot_run_is_refused(pattern, said):
    with pytest.raises(UserError, match=said):
        expecting([{"regex": pattern}])


def test_tool_call_whose_arguments_cannot_be_parsed_fails():
    answer = Answer("Sent.", "tool_calls", [{"name": "send", "arguments": '{"body": "a refund'}])
    assert list(failed(answer, [{"any_of": "Sent"}]).values()) == [
        "the arguments of its call to send are not valid JSON"
    ]
