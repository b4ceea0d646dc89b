"""The two checks that read past a model's formatting."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs.results import expecting

from promptreg_action.checks.grading import grade
from promptreg_action.checks.label import is_label
from promptreg_action.checks.number import last_number
from promptreg_action.errors import UserError
from promptreg_action.records import Answer

seeded = settings(derandomize=True, max_examples=500, deadline=None, database=None)


def reasons(text, entries=(), **short_keys):
    return [str(check.reason) for check in grade(Answer(text), expecting(entries, **short_keys), None).failed]


@pytest.mark.parametrize(
    "text",
    [
        *("**refund**", "Refund.", '"refund"', "`refund`", "**Refund**.", "\u201cRefund.\u201d", "[REFUND]"),
        *(
            "## Refund",
            "- refund",
            "Label: refund",
            "**Category:** Refund",
            "**Intent**: `refund`",
            "\u2705 Refund!",
        ),
        *('{"intent": "Refund"}', "```\nrefund\n```", "<think>cards?</think> _refund_"),
    ],
)
def test_decorated_label_passes(text):
    assert reasons(text, "{label: [cards, refund]}") == []


@pytest.mark.parametrize(
    "text",
    [
        "not refund",
        "refunds",
        "refund?",
        "~~refund~~",
        "Not: refund",
        "refund or cards",
        "**",
        '{"a": "refund"}',
    ],
)
def test_other_answer_is_not_the_label(text):
    assert reasons(text, "{label: refund}") == ["should be the label refund"]


@pytest.mark.parametrize(
    ("label", "text", "same"),
    [
        ("card_lost", "Card lost", True),
        ("(none)", "**(none)**", True),
        ("C", "C++", False),
        ("1", "-1", False),
        ("18", "<18", False),
    ],
)
def test_label_keeps_the_signs_that_mean_something(label, text, same):
    assert is_label(text, [label]) is same


@pytest.mark.parametrize("key", ["expected", "expected_intent", "exactly"])
def test_failure_on_formatting_alone_suggests_label(key):
    assert (
        "only the formatting differs; the check {label: refund}"
        in reasons("**refund**", [{key: "refund"}])[0]
    )
    assert "formatting" not in reasons("**cards**", [{key: "refund"}])[0]


def test_failure_on_the_form_of_a_number_suggests_number():
    assert "the check {number: 1000}" in reasons("$1,000.00", expected=1000)[0]
    assert reasons("21000", expected=1000) == ["expected 1000"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("$1,000.00", "1000"),
        ("3 boxes of 7 make **21**.", "21"),
        ("1.234,50 \u20ac", "1234.5"),
        ("3,14", "3.14"),
        ("0,500", "0.5"),
        ("1.000", "1"),
        ("1\u202f234\u202f567", "1234567"),
        ("CHF 1'000.50", "1000.5"),
        ("Rs.1,00,000", "100000"),
        ("USD500", "500"),
        ("It is \u22125\u00b0C", "-5"),
        ("-$5", "-5"),
        ("5-10", "10"),
        ("- 5", "5"),
        ("The total\u20145", "5"),
        ("about .5", "0.5"),
        ("3/4", "0.75"),
        (r"\boxed{\frac{1}{2}}", "0.5"),
        (r"$1{,}000$", "1000"),
        ("1.5e3", "1500"),
        ("$2.5 million", "2500000"),
        ("12%", "12"),
        ("42, says GPT-4 about H2O", "42"),
        ("7 on 2024.01.02", "7"),
        ("\u7b54\u6848\u662f-\u0664\u0662", "-42"),
        ("none", None),
        ("1/0", None),
    ],
)
def test_last_number(text, value):
    found = last_number(text)
    assert (found and found.value) == (value and Fraction(value))


def test_number_is_exact_unless_it_has_a_tolerance():
    assert reasons("25", "{number: 5}") == ["should give the number 5: its last number is 25"]
    assert reasons("1.1", "{number: 1, tolerance: 0.1}") == []
    assert reasons("1.11", "{number: 1, tolerance: 0.1}") != []


@pytest.mark.parametrize("entry", ["{number: '1,000'}", "{number: true}", "{number: 1, tolerance: -1}"])
def test_number_must_be_one(entry):
    with pytest.raises(UserError, match="not a number"):
        expecting(entry)


@seeded
@given(st.decimals(-(10**12), 10**12, places=2), st.sampled_from(["{}", "{:,}", "So: ${:,}.", "**{}** kg"]))
def test_formatted_number_is_read_back(number, form):
    assert last_number(f"From 3 items, {form.format(number)}").value == Fraction(number)


@seeded
@given(st.text("0123456789.,'/-eE $%*_`\"[]:#a\u0664\u00b2\u2014\\{}", max_size=30))
def test_any_text_is_read_without_a_crash(text):
    found = last_number(text)
    assert found is None or any(map(str.isdigit, found.written))
    assert not is_label(text, ["refund"])


def test_lint_warns_about_a_bare_number(blank):
    blank.write("prompt.md", "Add.")
    blank.configure()
    rows = [{"expected_patterns": ["5"]}, {"expected_patterns": ["5 days"]}, {"must_not_contain": ["5"]}]
    blank.write_cases([{"id": n, "query": f"sum {n}", **row} for n, row in enumerate(rows)])
    findings = blank.promptreg("lint", "--format", "json").report["findings"]
    (finding,) = (finding for finding in findings if finding["rule"] == "number")
    assert (finding["case"], finding["level"], "also matches 25" in finding["message"]) == (
        "0",
        "warning",
        True,
    )
