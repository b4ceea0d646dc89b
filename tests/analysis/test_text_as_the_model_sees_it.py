"""Blame and coverage never cut inside an escape, or inside a sentence that is wrapped over two lines."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs.router_app import RouterApp
from rigs.toy_model import BASELINE

from promptreg_action.analysis.blame.pieces import FileChange
from promptreg_action.suite.prompts.instructions import edited, instructions_in

WRAPPED = [
    "Never mention\nmoney to a customer.",
    "Send each of those to the\nBilling team.",
    "If unsure,\nask.",
]


def added(path, old, new):
    return [piece.words.new.strip() for piece in FileChange(path, old.encode(), new.encode()).pieces]


@pytest.mark.parametrize("line_end", [r"\n", r"\r\n", r"\n\n"])
def test_escaped_line_ends_part_sentences(line_end):
    old, new = (
        f"P = 'Route it.{line_end}{more}'\n" for more in ("", f"Know the law.{line_end}Never pay.{line_end}")
    )
    assert added("app.py", old, new) == ["Know the law.", "Never pay."]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    *[
        st.lists(
            st.sampled_from(["Be kind.", " ", r"\n", r"\t", r"\u00e9", r"\"", r"\\", "n", "pay"]), max_size=8
        )
    ]
    * 2
)
def test_undoing_a_piece_leaves_every_escape_whole(old, new):
    change = FileChange("app.py", *(f'P = "Hi. {"".join(parts)} Bye."\n'.encode() for parts in (old, new)))
    for piece in change.pieces:
        value = ast.parse(change.without({piece})).body[0].value.value
        assert "u00" not in value and value.count("\\") <= (old + new).count(r"\\")


@pytest.mark.parametrize("sentence", WRAPPED)
def test_wrapped_sentence_is_one_piece_and_one_instruction(sentence):
    text = f"Route it.\n{sentence} Be kind.\n"
    assert added("prompt.md", "Route it.\n", text) == [sentence, "Be kind."]
    assert instructions_in("prompt.md", text)[1].text == " ".join(sentence.split())
    assert [piece.words.line for piece in FileChange("p.md", b"Route it.\n", text.encode()).pieces] == [2, 3]


def test_lines_of_a_list_stay_apart():
    assert (
        len(instructions_in("prompt.md", "stolen => fraud\nrefund => billing\n- be kind to\n- everyone.\n"))
        == 4
    )


def test_sentence_that_runs_through_two_strings_is_one_instruction():
    code = 'P = (\n    "Route it. Never mention "\n    "money to anyone. Be kind."\n)\n'
    found = instructions_in("app.py", code)
    assert [each.text for each in found] == ["Route it.", "Never mention money to anyone.", "Be kind."]
    assert ast.parse(edited(code, [found[1]], {})).body[0].value.value == "Route it. Be kind."


@pytest.mark.parametrize(
    ("rule", "verdict"), [("Be brief with people.", "inconclusive"), ("card => cards", "improved")]
)
def test_block_untested_sees_the_suites_vars(project, rule, verdict):
    project.write("prompt.md", BASELINE + "{{ rules }}\n")
    project.configure(block_untested=True, vars={"rules": "Be kind."})
    project.commit()
    project.configure(block_untested=True, vars={"rules": f"Be kind. {rule}"})
    assert project.check().verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("extra = read('medical.txt')", "inconclusive"),
        ("extra = 'Never give medical advice.'", "inconclusive"),
        ("print('Never reached this branch before')", "pass"),
    ],
)
def test_block_untested_sees_a_branch_that_no_case_reaches(blank, server, line, verdict):
    app = RouterApp(blank, server, block_untested=True)
    blank.write("medical.txt", "Medical questions go to a nurse.")
    app.write_code(
        f"def answer(query):\n    extra = ''\n    if 'pill' in query:\n        {line}\n"
        "    return ask(read('prompt.md') + extra, query)"
    )
    assert app.check().verdict == verdict
