"""Prompts and datasets in the forms that other tools and languages keep them in."""

import csv
import io
import json
import subprocess

import pytest
from rigs import needs

TURNS = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": "Q"},
]
PROMPTY = """\
---
model: {id: toy}
outputs: [{name: state, kind: string, enumValues: [open]}]
tools: [{name: track, kind: %s, parameters: [{name: code, kind: float, required: true}]}]
---
user:
{{query}}
"""


def rendered(project, files, **settings):
    project.write_cases([{"id": 1, "query": "Q", "expected": "ok"}])
    for path, text in files.items():
        project.write(path, text)
    project.configure(**settings)
    return project.promptreg("render", "1", "--format", "json")


def sent(*arguments, **settings):
    return [message["content"] for message in rendered(*arguments, **settings).report["messages"]]


@pytest.mark.parametrize(
    "expression",
    [
        r"'a\'b\n\u00e9\x41\u{1F600}\ud83d\ude00\\n\q'",
        "`one\\\n two \\` ${NAME} \\${no} ${`in${3}`}`",
        "(['a', /* why */ NAME, 'c'].join('\\n') + ' ').trim()",
        "({ a: { 'b': NAME } }).a.b + 1",
    ],
)
def test_script_constant_is_what_node_makes_of_it(blank, expression):
    code = f"const NAME = 'Pip';\nconst P = {expression};"
    theirs = subprocess.check_output([needs.program("node"), "-e", f"{code}console.log(JSON.stringify(P))"])
    assert sent(blank, {"p.js": code}, prompt="p.js:P", template="none") == [json.loads(theirs), "Q"]


def test_script_constant_follows_imports_and_their_edits_run_the_suite(project):
    project.write(
        "src/lib/rules.ts", f"export const RULES: string = {json.dumps(project.read('prompt.md'))};"
    )
    project.write("src/p.ts", "import { RULES as R } from '@/lib/rules';\nexport default `${R}` as const;")
    project.configure(prompt="src/p.ts")
    project.commit()
    project.write("src/lib/rules.ts", project.read("src/lib/rules.ts").replace("stolen", "lost"))
    suite = project.check_with_blame().suite
    assert (suite["verdict"], suite["blame"][0]["path"]) == ("regression", "src/lib/rules.ts")


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("let P = 'a'; P += 'b';", "changed after"),
        ("const P = load();", "it uses load()"),
        ("const P = P + 'a';", "cannot be read"),
        ("const P = 'a", "invalid JavaScript"),
        ("const P = `${Date.now()}`;", '`vars: {"Date.now()": VALUE}`'),
    ],
)
def test_script_constant_that_cannot_be_known_is_refused(blank, code, said):
    assert said in rendered(blank, {"p.ts": code}, prompt="p.ts:P").text


@pytest.mark.parametrize(
    ("path", "code", "name"),
    [
        ("p.py", "from datetime import date\nP = f'On {date.today():%d}'", "date.today()"),
        ("p.js", "const P = `On ${new Date()}`", "new Date()"),
    ],
)
def test_a_date_in_a_constant_can_be_pinned(blank, path, code, name):
    assert sent(blank, {path: code}, prompt=f"{path}:P", vars={name: "Monday"}) == ["On Monday", "Q"]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("p.py", "def f(context): return 'Say ' + context['vars']['query']"),
        ("p.mjs", "export const f = ({ vars }) => `Say ${vars.query}`"),
        ("p.mjs", "export const f = ({ query, verb = 'Say' }) => `${verb} ${query}`"),
        ("p.mjs", "export function f(question, verb = 'Say') { return `${verb} ${question}` }"),
    ],
)
def test_function_gets_the_case_in_the_form_that_it_asks_for(blank, path, code):
    needs.program("node")
    assert sent(blank, {path: code}, prompt=f"{path}:f") == ["Say Q"]


@pytest.mark.parametrize(
    ("path", "text", "messages"),
    [
        ("c.md", "---\ndescription: trip\n---\nGo to $ARGUMENTS\n", ["Go to Q"]),
        ("l.yaml", "_type: prompt\ntemplate: Describe {query}.\n", ["Describe Q."]),
        (
            "s.json",
            json.dumps(
                [
                    {"type": "function_call", "call_id": "a", "name": "f", "arguments": "{}"},
                    {"type": "function_call_output", "call_id": "a", "output": "none"},
                ]
            ),
            [None, "none", "Q"],
        ),
    ],
)
def test_prompt_of_another_tool(blank, path, text, messages):
    assert sent(blank, {path: text}, prompt=path) == messages


def test_promptys_tools_and_outputs_are_sent_or_refused(blank):
    body = rendered(blank, {"a.prompty": PROMPTY % "function"}, prompt="a.prompty").report
    assert body["tools"][0]["function"]["parameters"]["properties"] == {"code": {"type": "number"}}
    state = body["response_format"]["json_schema"]["schema"]["properties"]["state"]
    assert state == {"type": ["string", "null"], "enum": ["open", None]}
    assert "not `function`" in rendered(blank, {"a.prompty": PROMPTY % "mcp"}, prompt="a.prompty").text


@pytest.mark.parametrize("golden", ["g.jsonl", "g.csv"])
@pytest.mark.parametrize(
    ("given", "columns", "messages"),
    [
        ({"question": "Q", "plan": "gold"}, {"query": "input.question", "vars": "input.plan"}, ["gold", "Q"]),
        ({"messages": TURNS}, {"query": "input.messages.-1.content"}, ["free", "Q"]),
        (TURNS, {"query": "input"}, ["free", "Hi", "Hello", "Q"]),
    ],
)
def test_exported_dataset(blank, server, golden, given, columns, messages):
    row, table = {"id": 1, "input": given, "output": {"answer": "ok"}}, io.StringIO()
    csv.writer(table).writerows([row, map(json.dumps, row.values())])
    files = {"prompt.md": "{{ plan }}", "g.jsonl": json.dumps(row), "g.csv": table.getvalue()}
    settings = {
        "golden": golden,
        "columns": {**columns, "expected": "output.answer"},
        "vars": {"plan": "free"},
    }
    assert sent(blank, files, **settings) == messages
    server.intercept = lambda call: "ok"
    assert blank.check().suite["overall"]["candidate"] == 1


def test_promptfoos_assertions_are_not_taken_for_answers(blank):
    files = {"prompt.md": "", "g.csv": "query,__expected\na,billing\nb,contains:billing\n"}
    assert "g.csv:3: 'contains:billing' under __expected" in rendered(blank, files, golden="g.csv").text


def test_transform_changes_what_a_check_sees(blank, server):
    server.intercept = lambda call: "so: 4"
    blank.write("t.py", "def last(output, context): return output.split()[2 - len(context['vars']['query'])]")
    blank.write("prompt.md", "Add.")
    blank.write_cases(
        [{"query": q, "checks": [{"exactly": "4", "transform": "t.py:last"}]} for q in ("a", "ab", "abcdef")]
    )
    blank.configure()
    assert [c["candidate"]["outcome"] for c in blank.check().suite["cases"]] == ["pass", "fail", "fail"]
