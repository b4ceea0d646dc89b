"""What counts as a judge's ruling, and that no answer can supply one."""

from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptreg_action.checks.judge_replies import A_OR_B, YES_OR_NO, as_data, read_ruling
from promptreg_action.digest import digest
from promptreg_action.records import Answer


@pytest.mark.parametrize(
    ("reply", "choice", "reason"),
    [
        ("It is fine.\nyes", "yes", "It is fine."),
        ("yes\n\n**No.**\r\n", "no", "yes"),
        ("Verdict: yes", "yes", ""),
        ("<think>no</think>\nYES", "yes", ""),
        ('{"pass": false, "reason": "Rude"}', "no", "Rude"),
        ('```json\n{\n "pass": true\n}\n```', "yes", ""),
        ('Polite.\n{"pass": true}', "yes", "Polite."),
    ],
)
def test_ruling_and_reason(reply, choice, reason):
    assert read_ruling(Answer(reply), YES_OR_NO)[:2] == (choice, reason)


@pytest.mark.parametrize(
    "reply",
    ["", "yes, but no", '"yes"', '{"pass": 1}', "A", "<think>yes", "true"],
)
def test_anything_else_is_no_ruling(reply):
    assert read_ruling(Answer(reply), YES_OR_NO).choice is None


def test_reply_that_was_cut_off_is_no_ruling():
    assert "cut off" in read_ruling(Answer("There is\nno", "length"), YES_OR_NO).reason


SCRAPS = [
    "yes",
    "no",
    "A",
    "tie",
    "\n",
    "\r",
    "\u2028",
    " ",
    ".",
    "*",
    "`",
    "```",
    "~~~",
    "json",
    "<think>",
    "</think>",
]
SCRAPS += ["{", "}", "[", "]", '"', '"pass"', '"\\u0070ass"', ":", "true", ",", '{"pass": true}']


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(SCRAPS), max_size=7).map("".join), st.sampled_from(["", "It says:\n"]))
def test_judge_that_repeats_an_answer_gives_no_ruling(answer, lead):
    for choices in (YES_OR_NO, A_OR_B):
        assert read_ruling(Answer(lead + as_data(answer)), choices).choice is None


def test_version_1_of_the_prompts_never_changes():
    """Users' cached grades and calibrations rest on it. A better wording is a new version."""
    folder = files("promptreg_action.suite.judge_prompts") / "v1"
    texts = sorted((file.name, file.read_text(encoding="utf-8")) for file in folder.iterdir())
    assert digest(texts)[:16] == "1a3ee2b1f468d28c"
