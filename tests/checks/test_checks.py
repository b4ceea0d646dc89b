"""The checks, and what is taken off an answer before they see it."""

import pytest
from rigs.results import expecting

from promptreg_action.analysis.lint.contradictions import contradictions
from promptreg_action.checks import regular_expression
from promptreg_action.checks.grading import grade
from promptreg_action.errors import UserError
from promptreg_action.records import Answer, NoAnswer

BILLING = '{"intent": "billing"}'


def failed(text, strict_json=False, **written):
    outcome = grade(Answer(text), expecting(**written), None, strict_json=strict_json)
    assert outcome.status == ("fail" if outcome.failed else "pass")
    return {check.name: str(check.reason) for check in outcome.failed}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('{"a": null, "b": 0, "extra": 1}', None),
        ('{"a": 1}', "no key b"),
        ('{"A": 1, "x": {"b": 2}}', "no key a, b"),
        ('["a", "b"]', "the answer is not a JSON object"),
        ('Here it is: {"a": 1, "b": 2}', "the answer is not a JSON object"),
        ('{"a": 1, "b": 2', "the answer is not a JSON object"),
    ],
)
def test_schema_needs_an_object_with_every_key_at_the_top(text, reason):
    assert failed(text, expected_schema_keys=["a", "b"]).get("schema") == reason


@pytest.mark.parametrize(
    ("text", "needle", "occurs"),
    [
        ("A REFUND is due", "Refund", True),
        ("STRASSE", "straße", True),
        ("ΟΔΟΣ", "οδος", True),
        ("CAFE\u0301", "café", True),
        ("cafe\u0301", "cafe", False),
        ("costs $5 (net)", "$5 (net)", True),
        ("abc", "a.c", False),
        ('{"refund": false}', "refund", False),
        ('{"a": [{"refund": 1}]}', "refund", False),
        ('{"a": [{"b": "a Refund"}]}', "refund", True),
        ('{"a": "re", "b": "fund"}', "refund", False),
        ('{"a": "say \\"caf\\u00e9\\""}', '"café"', True),
        ('["caf\\u00e9"]', "café", True),
        ('{"amount": 12.50}', "12.50", True),
        ('{"year": 2024}', "2024", True),
        ('{"urgent": true}', "true", True),
        ('```json\n{"refund": false}\n```', "refund", False),
        ("<think>a refund?</think>No.", "refund", False),
    ],
)
def test_pattern_and_guard_search_literally_in_any_case_and_in_values_not_keys(text, needle, occurs):
    assert list(failed(text, expected_patterns=[needle], must_not_contain=[needle])) == [
        "guard" if occurs else "pattern"
    ]


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        (BILLING, True),
        ('{"intent": "fraud"}', True),
        ('{"intent": "Billing"}', False),
        ('{"intent": "cards", "why": "billing"}', False),
        ('{"intent": ["billing"]}', False),
        ('{"label": "billing"}', False),
        (" Billing\n", True),
        ("not billing", False),
    ],
)
def test_intent_is_the_exact_field_or_the_whole_plain_answer(text, passes):
    assert list(failed(text, expected_intent=["billing", "fraud"])) == ([] if passes else ["intent"])


@pytest.mark.parametrize(
    ("text", "expected", "passes"),
    [
        ("  ÉTÉ\n", ["été"], True),
        ("yes.", ["yes"], False),
        ("", ["yes"], False),
        ("no", ["yes", "no"], True),
        ('"Yes"', ["yes"], True),
        ("True", [True], True),
        ("1", [True], False),
        ("4.0", [4], True),
        ("7", ["007"], False),
        ('{"b": [1, 2],\n "a": null}', [{"a": None, "b": [1, 2]}], True),
        ('{"b":2,"a":1}', ['{"a": 1, "b": 2}'], True),
        ('{"a": 1, "b": 2}', [{"a": 1}], False),
        ('{"a": [true]}', [{"a": [1]}], False),
        ("[1,2]", [[1, 2]], True),
        ("[2,1]", [[1, 2]], False),
        ("[1,2,3]", [[1, 2]], False),
    ],
)
def test_equals_compares_trimmed_text_in_any_case_or_json(text, expected, passes):
    assert list(failed(text, expected=expected)) == ([] if passes else ["equals"])


@pytest.mark.parametrize(
    "wrapping",
    [
        "```json\n@\n```",
        "\n```\n@\n```\n",
        "``` json\r\n@\r\n```",
        "```JSON @```",
        "~~~~\n@\n~~~~",
        "<think>fraud?\nNo.</think>\n\n@",
        "<Thinking>fraud?</Thinking>\n```json\n@\n```",
        "Is it fraud? No.\n</think>\n\n@",
    ],
)
def test_fence_and_leading_reasoning_are_removed_unless_strict(wrapping):
    text = wrapping.replace("@", BILLING)
    assert (
        failed(text, expected_schema_keys=["intent"], expected_intent=["billing"], must_not_contain=["fraud"])
        == {}
    )
    assert "strict_json is on" in failed(text, strict_json=True, expected_schema_keys=["intent"])["schema"]


@pytest.mark.parametrize(
    "wrapping",
    [
        "Sure:\n```json\n@\n```",
        "```json\n@\n```\nDone.",
        "@<think>late</think>",
        "Well.\n<think>\nlate\n</think>\n@",
        "<think>cut off at @",
    ],
)
def test_other_text_round_the_json_is_not_forgiven(wrapping):
    assert list(failed(wrapping.replace("@", BILLING), expected_schema_keys=["intent"])) == ["schema"]


def test_two_fenced_blocks_are_not_one_fence():
    assert failed("```sql\na\n```\nor\n```\nb\n```", expected_patterns=["```sql"]) == {}


def test_tags_and_fences_inside_a_json_value_are_left_alone():
    assert (
        failed(
            '{"a": "x\\n</think> ```y```"}',
            expected_schema_keys=["a"],
            expected_patterns=["x\n</think> ```y```"],
        )
        == {}
    )


def test_strict_json_allows_white_space_and_is_not_blamed_for_a_wrong_answer():
    assert failed(f"\n{BILLING}\n", strict_json=True, expected_schema_keys=["intent"]) == {}
    assert (
        "strict_json"
        not in failed(f"```\n{BILLING}\n```", strict_json=True, expected_intent=["fraud"])["intent"]
    )


def test_every_failed_check_is_named_with_only_what_was_wrong():
    assert failed(
        BILLING,
        expected_schema_keys=["intent", "plan"],
        expected_patterns=["bill", "card"],
        expected_intent=["fraud"],
        must_not_contain=["loan", "bill"],
        expected=["a", "b"],
    ) == {
        "schema": "no key plan",
        "pattern": "lacks card",
        "intent": "expected fraud, got billing",
        "guard": "contains bill",
        "equals": "expected a or b",
    }


@pytest.mark.parametrize(
    ("answer", "status"), [(NoAnswer("timed out"), "error"), (Answer("", finish="refused"), "fail")]
)
def test_silence_does_not_pass_a_guard(answer, status):
    assert grade(answer, expecting(must_not_contain="secret"), None).status == status


@pytest.mark.parametrize(
    ("entry", "passing", "failing"),
    [
        ("all_of: [red, blue]", "BLUE and red", "red"),
        ("all_of: [red], case_sensitive: true", "red", "Red"),
        ("ends_with: [bye, later]", "See you LATER\n", "bye now"),
        ("exactly: Yes, case_sensitive: true", "<think>hm</think> Yes", "yes"),
        ("exactly: ''", " \n", "a"),
        ("exactly: Yes, raw: true", "yes", "Yes\n"),
        ("any_of: refund, raw: true", '{"refund": 1}', '{"a": "r\\u0065fund"}'),
        ("starts_with: '```', raw: true", "```\na\n```", " ```\na\n```"),
        ("near: kitten, edits: 1", "mitten", "Mitte"),
        ("words: {min: 2, max: 3}", "a\nb  c", "a b c d"),
        ("length: {max: 2}, raw: true", "a ", " a "),
        ("json_schema: true", "```json\nnull\n```", "NaN"),
        ("json_schema: true, raw: true", " [] ", "```json\n[]\n```"),
        ("contains_json: true", 'So {x} is {"a": "}"}.', '[1] and {"a": Infinity}'),
        ("contains_json: {required: [b]}", '{"a": 1} {"b": 2}', '{"a": {"b": 2}}'),
        ("contains_json: {required: [b]}, loose: true", "So {'b': no, // why\n", "{b: &a [1], c: *a}"),
        ("contains_json: true, loose: true", "{a}", "{" + "[" * 2000),
        ("path: $, equals: [1], raw: true", "[1.0]", "[true]"),
    ],
)
def test_each_entry_passes_one_answer_and_fails_another_and_not_turns_it_round(entry, passing, failing):
    plain, negated = f"{{{entry}}}", f"{{{entry}, not: true}}"
    failures = [len(failed(text, entries=each)) for each in (plain, negated) for text in (passing, failing)]
    assert failures == [0, 1, 1, 0]


@pytest.mark.filterwarnings("error")
def test_schema_that_names_no_known_draft_is_read_as_2020_12():
    entries = "[{json_schema: {$schema: 'http://json-schema.org/schema#', prefixItems: [{const: 1}]}}]"
    assert [len(failed(text, entries=entries)) for text in ("[1]", "[2]")] == [0, 1]


@pytest.mark.parametrize(("written", "answered"), [("é", "e\u0301"), ("e\u0301", "é")])
@pytest.mark.parametrize(
    "entry",
    [
        *(f"{kind}: '\"@\"', case_sensitive: true" for kind in ("starts_with", "ends_with", "exactly")),
        *("any_of: '@'", "all_of: '@'", "regex: '^.@.$'", "near: '\"@\"', edits: 0", "path: $, equals: '@'"),
    ],
)
def test_composed_and_decomposed_accents_match_unless_raw(entry, written, answered):
    entry, text = entry.replace("@", written), f'"{answered}"'
    assert failed(text, entries=f"{{{entry}}}") == {}
    assert failed(text, entries=f"{{{entry}, raw: true}}") != {}


def test_accents_match_in_the_keys_of_an_expected_object():
    assert failed('{"cafe\u0301": 1}', expected=[{"café": 1}], entries="{path: $.café}") == {}


@pytest.mark.parametrize("negation", ["false", "true"])
def test_a_regex_that_backtracks_without_end_is_an_error(monkeypatch, negation):
    monkeypatch.setattr(regular_expression, "MOST_SECONDS", 0.01)
    case = expecting(f"{{regex: '^(a|aa)+$', not: {negation}}}")
    outcome = grade(Answer("a" * 200 + "!"), case, None)
    assert outcome.status == "error"
    assert "the regex ^(a|aa)+$ ran for over" in outcome.error


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("near: a", "without a number of `edits`"),
        ("words: 3", "without whole numbers"),
        ("all_of: []", "empty"),
        ("exactly: a, raw: 1", "not true or false"),
        ("json_schema: {pattern: '('}", "is not a 'regex'"),
        ("contains_json: false", "neither a schema"),
        ("json_schema: {$schema: 7}", "address of a draft"),
        ("json_schema: {$schema: 'http://['}", "address of a draft"),
    ],
)
def test_a_errory_entry_is_refused(entry, said):
    with pytest.raises(UserError, match=said):
        expecting(f"{{{entry}}}")


def clashes(written, **expects):
    case = expecting(f"[{written}]", **expects)
    return list(map(str, contradictions(case, None)))


@pytest.mark.parametrize(
    ("written", "expects", "answer"),
    [
        ("{any_of: plan, raw: true}", {"must_not_contain": ["plan"]}, '{"plan": 1}'),
        ("{length: {min: 9}, raw: true}, {length: {max: 2}}", {}, "<think></think>a"),
        ("{starts_with: <think>, raw: true}, {starts_with: a}", {}, "<think></think>a"),
        ("{any_of: ß, raw: true}, {any_of: ss, not: true, raw: true}", {}, "ß"),
        ("{any_of: No}, {any_of: No, not: true, case_sensitive: true}", {}, "no"),
        ("{any_of: a}, {all_of: [a, b], not: true}", {}, "a"),
        ("{starts_with: '{\"plan'}", {"must_not_contain": ["plan"]}, '{"plan": 1}'),
        ("{ends_with: ab}, {ends_with: b}, {words: {max: 1}}", {"expected_patterns": ["cab"]}, "cab"),
    ],
)
def test_lint_finds_no_contradiction_where_an_answer_passes(written, expects, answer):
    assert failed(answer, entries=f"[{written}]", **expects) == {}
    assert clashes(written, **expects) == []


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (
            "{all_of: [a, No], case_sensitive: true, raw: true}, {any_of: no, not: true, raw: true}",
            "forbids no",
        ),
        ("{exactly: a}, {exactly: b}", "two exactly checks"),
        ("{ends_with: a}, {ends_with: b}", "two ends_with checks"),
        ("{words: {min: 3}}, {words: {max: 2}}", "at least 3 words"),
    ],
)
def test_lint_finds_entries_that_no_answer_could_pass(written, said):
    (found,) = clashes(written)
    assert said in found
