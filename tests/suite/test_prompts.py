"""Prompt files, the template syntaxes, and `promptreg render`."""

import json

import pytest
from rigs.toy_model import BASELINE, cases

VARS = {"tier": "gold", "price": 2.5, "none": None, "order": {"line": "A7", "items": ["pen", "ink"]}}
ASKED = ("user", "Hi")


def prepare(project, path, text, syntax="jinja", **fields):
    project.write(path, text)
    project.write_cases([{"id": 1, "query": "Hi", "category": "c", "expected": "x", "vars": VARS, **fields}])
    project.configure(prompt=path, template=syntax)


def request(project, *arguments):
    return project.promptreg("render", *arguments, "--format", "json").report


def rendered(project, *arguments, **fields):
    prepare(project, *arguments, **fields)
    return [(message["role"], message["content"]) for message in request(project, 1)["messages"]]


@pytest.mark.parametrize(
    ("path", "text", "messages"),
    [
        ("p.txt", "Be brief.\n", [("system", "Be brief."), ASKED]),
        ("p.md", "# Answer the query\n\n", [("system", "# Answer the query\n"), ASKED]),
        ("p.md", "\ufeffé {{ tier }}\r\nQ: {{ query }}\r\n", [("user", "é gold\nQ: Hi")]),
        ("p.j2", "{# {{ query }} #}Tier {{ tier }}", [("system", "Tier gold"), ASKED]),
        ("p.j2", "{% set q = query | upper %}{{ q }}", [("user", "HI")]),
        ("p.txt", "", [ASKED]),
        ("p.yaml", "version: 9\nlabel: '{{ x }}'\nsystem: S", [("system", "S"), ASKED]),
        (
            "p.yml",
            "user: 'Q: {{ query }}'\nsystem: |\n  {{ tier }}\n",
            [("system", "gold\n"), ("user", "Q: Hi")],
        ),
        ("p.yaml", "system: 'About {{ query }}'", [("system", "About Hi"), ASKED]),
        ("p.yaml", "user: 'Describe {{ tier }}'", [("user", "Describe gold")]),
        ("p.yaml", 'label: "a\u2028b\u2028c"\nuser: "{{ query }}"', [ASKED]),
        (
            "p.yaml",
            "- {role: user, content: 1.10}\n- {role: assistant, content: no}",
            [("user", "1.10"), ("assistant", "no"), ASKED],
        ),
        ("p.json", '{"user": "{{ query }}", "system": "S"}', [("system", "S"), ASKED]),
        ("p.json", '{"messages": [{"role": "user", "content": "{{ query }}"}]}', [ASKED]),
        (
            "p.json",
            '[{"role": "user", "content": [{"type": "text", "text": "{{ query }}"}]}]',
            [("user", [{"type": "text", "text": "Hi"}])],
        ),
    ],
)
def test_each_kind_of_file_becomes_its_messages(project, path, text, messages):
    assert rendered(project, path, text) == messages


@pytest.mark.parametrize(
    ("syntax", "text", "content"),
    [
        ("jinja", "{% for x in order['items'] %}{{ x }};{% endfor %}", "pen;ink;"),
        ("jinja", "{{ order.line }}", "A7"),
        ("jinja", "{{ absent | default('-') }}", "-"),
        ("jinja", '{% raw %}{query}{% endraw %} {"a": {"b": 1}}', '{query} {"a": {"b": 1}}'),
        ("format", '{{"tier": "{tier}"}} {price:.2f} {tier!r}', '{"tier": "gold"} 2.50 \'gold\''),
        ("format", "{order.line} {order[items][1]}", "A7 ink"),
        ("format", '{"a": {"b": {tier}}} {a: 1} {}', '{"a": {"b": gold}} {a: 1} {}'),
        ("format", '{"a": {price:.2f}} {tier!r}', "{\"a\": 2.50} 'gold'"),
        ("none", "{{ query }} {query} {% x", "{{ query }} {query} {% x"),
    ],
)
def test_each_syntax_fills_its_own_placeholders_only(project, syntax, text, content):
    assert rendered(project, "p.txt", text, syntax) == [("system", content), ASKED]


@pytest.mark.parametrize(
    ("path", "text", "syntax"),
    [
        ("p.html", "{{ query }}|{{ tier }}", "jinja"),
        ("p.txt", "{query}|{tier}", "format"),
        ("p.json", '{"user": "{{ query }}|{{ tier }}"}', "jinja"),
        ("p.yaml", "user: '{query}|{tier}'", "format"),
    ],
)
def test_values_are_inserted_once_and_never_escaped(project, path, text, syntax):
    query, tier = "<b>\"A\" & 'B'</b> \\1 {tier} {{ tier }} {% x\r\n", "{query} {{ query }}"
    messages = rendered(project, path, text, syntax, query=query, vars={"tier": tier})
    assert messages == [("user", f"{query}|{tier}")]


@pytest.mark.parametrize(("syntax", "text"), [("jinja", "{{ n }}"), ("format", "{n}")])
def test_number_is_inserted_as_it_was_typed(project, syntax, text):
    prepare(project, "p.txt", text, syntax)
    project.write(
        "golden.jsonl", '{"id": 1, "query": "", "category": "c", "expected": 1, "vars": {"n": 1.10}}'
    )
    assert request(project, 1)["messages"][0]["content"] == "1.10"


def test_includes_are_found_beside_their_parent_first_then_from_the_root(project):
    project.write("prompts/parts/rules.md", "{% include 'tone.md' %} {% include 'shared/ask.md' %}\n")
    project.write("prompts/parts/tone.md", "Be kind.\n")
    project.write("tone.md", "Be rude.\n")
    project.write("shared/ask.md", "Q: {{ query }}\n")
    text = "{% include 'parts/rules.md' %}!\n"
    assert rendered(project, "prompts/p.md", text) == [("user", "Be kind. Q: Hi!")]


FAULTS = [
    ("p.md", "jinja", "A\n{{ teir }}", "p.md:2", "'teir' is undefined in case '1'", "Did you mean 'tier'?"),
    ("p.md", "jinja", "A\n{% if vip %}B{% endif %}", "p.md:2", "'vip' is undefined", "`vars` of the case"),
    ("p.md", "format", "{tier}\n{tie}", "p.md:2", "'tie' is undefined", "Did you mean 'tier'?"),
    ("p.md", "format", "{none:.2f}", "p.md:1", "cannot be formatted", "Correct the placeholder"),
    ("p.md", "format", "{query:>99999999999}", "p.md:1", "past the limit", "Correct the placeholder"),
    ("p.md", "jinja", '{{ "\\ud83d" }}', "p.md:1", "surrogates", "Correct the template"),
    ("p.yaml", "jinja", "user: !!map", "p.yaml", "no mapping", "Correct the file"),
    ("p.yaml", "jinja", "user: !!float [a]", "p.yaml", "invalid YAML", "Correct the file"),
    ("p.json", "jinja", '{"user": 1e999}', "p.json:1", "not a number", "Correct the file"),
    ("p.md", "jinja", "{% include 'part.md' %}", "part.md:3", "'absent' is undefined", "`vars`"),
    ("p.yaml", "jinja", "user: \"{% include 'part.md' %}\"", "part.md:3", "'absent' is undefined", "`vars`"),
    ("p.yaml", "jinja", "v: 1\nsystem: | # why\n  A\n  {{ x }}", "p.yaml:4", "'x' is undefined", "`vars`"),
    ("p.yaml", "format", "- role: user\n  content: |-\n    A\n    {x}", "p.yaml:4", "undefined", "`vars`"),
    ("p.json", "jinja", '{\n"user": "A\\nB\\n{{ x }}"}', "p.json:2", "'x' is undefined", "`vars`"),
    ("p.json", "jinja", '{\n"user": "A\\nB\\n{% if %}"}', "p.json:2", "invalid Jinja", "{% raw %}"),
    ("p.md", "jinja", "{{ range }}", "p.md:1", "'range' is undefined", "`vars`"),
    ("p.md", "jinja", "{{ order.items }}", "p.md:1", "prints a function", "['items']"),
    ("p.md", "jinja", "A\nQ: {query}", "p.md:2", "not a placeholder in Jinja", "`template: format`"),
    ("p.md", "format", "A\n{{ query }}", "p.md:2", "not a placeholder", "`template: jinja`"),
    ("p.md", "jinja", "A\n{{ query }", "p.md:2", "invalid Jinja", "{% raw %}"),
    ("p.md", "jinja", "A\n{% include 'prt.md' %}", "p.md:2", "matches no file", "Did you mean 'part.md'?"),
    ("p.md", "jinja", "{% include '../x.md' %}", "p.md:1", "outside the repository", "Move it inside"),
    ("p.md", "jinja", "{% include 'p.md' %}", "p.md:1", "recursion", "Correct the template"),
    ("p.md", "jinja", "{{ query.__class__.__name__ }}", "p.md:1", "unsafe", "Correct the template"),
    ("p.md", "jinja", "{{ order.pop('line') }}", "p.md:1", "unsafe", "Correct the template"),
    ("p.md", "format", "{query.__class__}", "p.md:1", "undefined", "`vars`"),
    ("p.txt", "jinja", "A\ncafé".encode("latin-1"), "p.txt:2", "not UTF-8", "Save it as UTF-8"),
    ("p.yaml", "jinja", "system: S\nuser: {{ query }}", "p.yaml:2", "invalid YAML", "Put quotes"),
    ("p.yaml", "format", "system: S\nuser: {query}", "p.yaml:2", "is not text", "quote text"),
    ("p.json", "jinja", '{"system": ["A", "B"]}', "p.json:1", "is not text", "one string"),
    ("p.yaml", "jinja", "system:\nuser: U", "p.yaml:1", "has no text", "one string"),
    ("p.yaml", "jinja", "user: U\nsystem_prompt: S", "p.yaml:2", "ignored", "Did you mean 'system'?"),
    ("p.yaml", "jinja", "system: S\nmessage: []", "p.yaml:2", "ignored", "Did you mean 'messages'?"),
    ("p.yaml", "jinja", "messages: []\nuser: U", "p.yaml:2", "both `messages` and `user`", "holds `system`"),
    ("p.yaml", "jinja", "- {role: asistant, content: A}", "p.yaml:1", "unknown role", "'assistant'?"),
    ("p.yaml", "jinja", "text: Be brief.", "p.yaml:1", "has no messages", "holds `system`"),
    ("p.json", "jinja", "", "p.json:1", "has no messages", "holds `system`"),
]


@pytest.mark.parametrize(
    ("path", "syntax", "text", "place", "problem", "remedy"), FAULTS, ids=[f"{f[3]}: {f[4]}" for f in FAULTS]
)
def test_bad_prompt_is_refused_with_its_line_and_a_remedy(
    project, server, path, syntax, text, place, problem, remedy
):
    project.write("part.md", "A\nB\n{{ absent }}\n")
    prepare(project, path, text, syntax)
    result = project.check()
    assert (result.is_error, server.calls) == (True, [])
    assert result.err.startswith(f"promptreg: error: {place}: ")
    assert problem in result.text
    assert remedy in result.text
    assert "Traceback" not in result.err


def test_variable_that_only_the_last_case_lacks_is_found_before_any_call(project, server):
    *others, last = cases()
    project.write_cases([*({**case, "vars": VARS} for case in others), last])
    project.write("prompt.md", "{{ tier }}")
    result = project.check()
    assert (result.code, server.calls) == (2, [])
    assert "undefined in case 'cards-6'" in result.text


def test_render_asks_nothing_and_shows_exactly_what_check_sends(project, server):
    project.write_cases(cases()[:1])
    project.configure(model={"params": {"temperature": 0}})
    project.commit()
    shown = request(project, "fraud-1")
    assert server.calls == []
    project.check("--all")
    assert [call.body for call in server.calls] == [shown]
    assert "fraud-1" not in json.dumps(shown)


def test_render_for_people_labels_the_roles_and_spells_out_control_characters(project):
    project.write_cases([{**cases()[0], "query": "a\tb \x1b[2J"}])
    result = project.promptreg("render", "fraud-1")
    assert (result.code, result.out) == (0, f"model: toy\n--- system\n{BASELINE}--- user\na\tb \\x1b[2J\n")


def test_render_suggests_the_nearest_id(project):
    result = project.promptreg("render", "fraud1")
    assert result.code == 2
    assert "Did you mean 'fraud-1'?" in result.text


def test_render_asks_which_case_is_meant_and_takes_its_own_advice(project):
    project.write_cases([{**cases()[0], "query": "other"}], "more.jsonl")
    project.write_suites({"one": project.suite(), "two": project.suite(golden="*.jsonl")})
    result = project.promptreg("render", "fraud-1")
    assert result.code == 2
    assert "more.jsonl:fraud-1 --suite two" in result.text
    assert request(project, "more.jsonl:fraud-1", "--suite", "two")["messages"][-1]["content"] == "other"
