"""The five checks, and what is taken off an answer before they see it."""

import pytest
from rigs.trials import expecting

from promptreg_action.records import Answer, NoAnswer
from promptreg_action.scoring.cases import Expectations
from promptreg_action.scoring.checks import grade

BILLING = '{"intent": "billing"}'


def failed(text, strict_json=False, **expects):
    expectations = Expectations(**{key: tuple(values) for key, values in expects.items()})
    outcome = grade(Answer(text), expecting(expectations), None, strict_json=strict_json)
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
    assert failed(text, schema_keys=["a", "b"]).get("schema") == reason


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
    assert list(failed(text, patterns=[needle], forbidden=[needle])) == ["guard" if occurs else "pattern"]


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
    assert list(failed(text, intents=["billing", "fraud"])) == ([] if passes else ["intent"])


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
    assert list(failed(text, answers=expected)) == ([] if passes else ["equals"])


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
    assert failed(text, schema_keys=["intent"], intents=["billing"], forbidden=["fraud"]) == {}
    assert "strict_json is on" in failed(text, strict_json=True, schema_keys=["intent"])["schema"]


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
    assert list(failed(wrapping.replace("@", BILLING), schema_keys=["intent"])) == ["schema"]


def test_two_fenced_blocks_are_not_one_fence():
    assert failed("```sql\na\n```\nor\n```\nb\n```", patterns=["```sql"]) == {}


def test_tags_and_fences_inside_a_json_value_are_left_alone():
    assert failed('{"a": "x\\n</think> ```y```"}', schema_keys=["a"], patterns=["x\n</think> ```y```"]) == {}


def test_strict_json_allows_white_space_and_is_not_blamed_for_a_wrong_answer():
    assert failed(f"\n{BILLING}\n", strict_json=True, schema_keys=["intent"]) == {}
    assert "strict_json" not in failed(f"```\n{BILLING}\n```", strict_json=True, intents=["fraud"])["intent"]


def test_every_failed_check_is_named_with_only_what_was_wrong():
    assert failed(
        BILLING,
        schema_keys=["intent", "plan"],
        patterns=["bill", "card"],
        intents=["fraud"],
        forbidden=["loan", "bill"],
        answers=["a", "b"],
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
    assert grade(answer, expecting(Expectations(forbidden=("secret",))), None).status == status
