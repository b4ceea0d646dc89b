"""Splitting a file into instructions, and removing them."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from promptreg_action.suite.prompts.instructions import edited, instructions_in

LONG = "Refunds are paid within five working days of the day on which the parcel"
BOTH = ["Be kind.", "Never lie."]


@pytest.mark.parametrize(
    ("path", "text", "found", "without_the_last"),
    [
        ("a.md", "# Rules\n- Be kind.\n- Never lie.\nEnd:\n", BOTH, "# Rules\n- Be kind.\nEnd:\n"),
        ("a.txt", "1. Be kind.\r\n2. Never lie.\r\n", BOTH, "1. Be kind.\r\n"),
        ("a.txt", "Be kind. Never lie.\nMessage: {{ query }}", BOTH, "Be kind.\nMessage: {{ query }}"),
        ("a.txt", "<rule>Be kind.</rule>\n", ["Be kind."], "<rule></rule>\n"),
        ("a.j2", "{% if a %}Be kind.{% endif %}{# no #}", ["Be kind."], "{% if a %}{% endif %}{# no #}"),
        ("a.txt", "Reply in {{ a.b }} only.", ["Reply in {{ a.b }} only."], "{{ a.b }}"),
        ("a.txt", f"{LONG}\nreaches us.\n", [f"{LONG} reaches us."], ""),
        ("a.txt", "a => b\nc => d\n", ["a => b", "c => d"], "a => b\n"),
        ("a.txt", "Use labels, e.g. fraud; no others.", ["Use labels, e.g. fraud; no others."], ""),
        ("a.md", 'Go.\n```json\n{"a": 1}\n```\n', ["Go.", '```json {"a": 1} ```'], "Go.\n\n"),
        ("a.txt", "请简短。不要说谎。", ["请简短。", "不要说谎。"], "请简短。"),
        (
            "a.md",
            "---\nmodel: a-b\nabout: Be kind.\n---\nNever lie.",
            BOTH,
            "---\nmodel: a-b\nabout: Be kind.\n---\n",
        ),
        ("a.yaml", "a: &x |\n  Be kind.\n  Never lie.\nb: *x\n", BOTH, "a: &x |\n  Be kind.\nb: *x\n"),
        ("a.yaml", "a: 'Be kind.'\nb: Never lie. # why not\n", BOTH, "a: 'Be kind.'\nb: \"\" # why not\n"),
        (
            "a.json",
            r'{"a": "Say \"h\u00e9\".\nNever lie."}',
            ['Say "hé".', BOTH[1]],
            r'{"a": "Say \"h\u00e9\".\n"}',
        ),
        ("a.toml", "# it's a 'b c'\na = '''Be kind.'''", ["Be kind."], "# it's a 'b c'\na = ''''''"),
        ("a.py", "é = f'Be kind.' r'''Never lie.''' # 'a b'", BOTH, "é = f'Be kind.' r'''''' # 'a b'"),
        ("a.ts", "f('é', `Be kind. Never lie.`)", BOTH, "f('é', `Be kind.`)"),
        ("a.js", "f(`You work for ${a.b} now.`)", ["You work for ${a.b} now."], "f(`${a.b}`)"),
    ],
)
def test_file_is_split_and_an_instruction_is_removed(path, text, found, without_the_last):
    instructions = instructions_in(path, text)
    assert [each.text for each in instructions] == found
    assert edited(text, instructions[-1:], {}) == without_the_last


def test_instruction_is_known_in_a_request_whatever_fills_its_placeholders():
    (each,) = instructions_in("a.txt", "\n\nReply in {{ language }}, and be brief.")
    assert (each.line, each.is_in("Reply in\nGreek, and be brief"), each.is_in("Reply in Greek.")) == (
        3,
        True,
        False,
    )


TEXTS = st.lists(
    st.sampled_from([*"\n \"'`\\#:-{}é", "Be kind. ", "\r\n", "```\n", "{{ a }}", "---\n", "{%", "a: "])
).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, st.sampled_from(["a.md", "a.yaml", "a.json", "a.toml", "a.py", "a.ts"]))
def test_any_text_gives_instructions_in_order_that_do_not_overlap(text, path):
    bounds = [bound for each in instructions_in(path, text) for bound in each.span]
    assert [0, *bounds, len(text)] == sorted([0, *bounds, len(text)])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(TEXTS)
def test_json_stays_valid_without_any_one_instruction(text):
    document = json.dumps({"system": text})
    for each in instructions_in("a.json", document):
        assert len(json.loads(edited(document, [each], {}))["system"]) <= len(text)
