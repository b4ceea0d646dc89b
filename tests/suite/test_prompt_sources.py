"""Prompts kept under a key, in Python, in several files, or built by code."""

import shutil
import sys
from shlex import quote

import pytest
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, cases

ASKED = ("user", "Hi")
COLLAPSE = {"fraud": (4, 0), "billing": (4, 4), "cards": (0, 6)}
GAIN = "card => cards"


def render(project, files, prompt, case=None, **settings):
    for path, text in files.items():
        project.write(path, text)
    project.write_cases([{"id": 1, "query": "Hi", "expected": "x", **(case or {})}])
    project.configure(prompt=prompt, **settings)
    return project.promptreg("render", 1, "--format", "json")


def messages(*arguments, **settings):
    return [(each["role"], each["content"]) for each in render(*arguments, **settings).report["messages"]]


def start(project, files, prompt, **settings):
    for path, text in files.items():
        project.write(path, text)
    project.write_cases(cases())
    project.configure(prompt=prompt, **settings)
    project.commit()


def add_the_gain(project, path):
    """Just before the rule for stolen cards, which it then hides."""
    project.write(path, project.read(path).replace("stolen =>", f"{GAIN}; stolen =>"))


@pytest.mark.parametrize(
    ("prompt", "text", "system"),
    [
        ("p.yaml:agent.system", "agent:\n  system: |\n    A\n  other: '{% x'", "A\n"),
        ("p.yml:v1.2.system", "v1.2: {system: no}", "no"),
        ("p.json:agents.1.text", '{"agents": [{}, {"text": "B"}]}', "B"),
        ("p.json:agent", '{"agent": {"system": "S", "user": "{{ query }}"}}', "S"),
        ("p.toml:agent.system", '[agent]\nsystem = """\nA\nB"""', "A\nB"),
        ("p.toml:chat", '[[chat]]\nrole = "system"\ncontent = "S"', "S"),
    ],
)
def test_key_holds_a_text_or_messages(blank, prompt, text, system):
    assert messages(blank, {prompt.partition(":")[0]: text}, prompt) == [("system", system), ASKED]


@pytest.mark.parametrize(
    "source",
    [
        'P: str = ("a " "b" + "\\n" + r"\\n")',
        'from textwrap import dedent\nP = dedent("""\\\n    a\n      b\n""").strip()',
        'import inspect\nP = inspect.cleandoc("""a\n    b""")',
        'N, = 1,\nA = "x"\nB = 2.5\nP = f"{A!r} {B:>6.2f} {{}}"',
        'LABELS = ("a", "b")\nP = f"{LABELS} {\', \'.join(LABELS)} {[1, None]}"',
        'P = "a"\nQ = P\nP += "b"\nP = P + Q + "-" * 3',
        'P = "{x} {0}".format("a", x="b").replace("a", "c").upper()',
        'class Texts:\n    A = "a"\n    B = A + "b"\nP = Texts.B',
        'ALL = {"en": ["a", "b"]}\nP = ALL["en"][1]',
        'P = "a"\ndef other():\n    P = "b"\nX = [P for P in "cd"]',
    ],
)
def test_constant_is_what_python_makes_of_it_and_the_file_is_not_run(blank, source):
    exec(source, names := {})
    files = {"p.py": f"import not_installed\n{source}\nraise SystemExit"}
    assert messages(blank, files, "p.py:P") == [("system", names["P"]), ASKED]


def test_constant_may_be_messages_and_use_imported_constants(blank):
    files = {
        "src/app/p.py": "from .tone import TONE as T\nfrom app import ask\n"
        'P = ({"role": "system", "content": T}, {"role": "user", "content": ask.ASK})',
        "src/app/tone/__init__.py": 'TONE = "Be kind."',
        "src/app/ask.py": 'import words\nASK = words.LEAD + "{query}"',
        "words.py": 'LEAD = "Q: "',
    }
    found = messages(blank, files, "src/app/p.py:P", template="format")
    assert found == [("system", "Be kind."), ("user", "Q: Hi")]


@pytest.mark.parametrize(
    ("prompt", "text", "message"),
    [
        ("p.yaml:agent.sytem", "agent:\n  system: S", "p.yaml:1: there is no 'sytem'"),
        ("p.yaml:agent", "v: 1\nagent:", "p.yaml:2: the prompt is empty"),
        ("p.yaml:a.b", "a:\n  b: |\n    x\n    {{ y }}", "p.yaml:4: the variable 'y' is undefined"),
        ("p.toml:a", 'v = 1\na = """\nx\n{{ y }}"""', "p.toml:4: the variable 'y' is undefined"),
        ("p.toml:a", "a = ", "invalid TOML"),
        ("p.py", 'P = "a"', "needs a name"),
        ("p.py:SYSTEM", 'SYSTEMS = "a"', "Did you mean 'SYSTEMS'?"),
        ("p.py:P", "\nP = (", "p.py:2: invalid Python"),
        ("p.py:P", '\nP = open("x").read()', "p.py:2: the value of P cannot be read without running"),
        ("p.py:P", 'P = "a"\nif DEBUG:\n    P += "b"', "depends on the code on line 2"),
        ("p.py:P", 'A = ["a"]\nA.append("b")\nP = "".join(A)', "depends on the code on line 2"),
        ("p.py:P", 'A = {"k": ["a"]}\nA["k"].append("b")\nP = A["k"][0]', "depends on the code on line 2"),
        ("p.py:P", 'A = {"k": {"j": "a"}}\nA["k"]["j"] = "b"\nP = A["k"]["j"]', "code on line 2"),
        ("p.py:C.P", 'P = "a"\nclass C: pass', "P is not a constant"),
        ("p.py:C", "class C: pass", "it is a class"),
        ("p.py:P", "import p\nP = p.P", "imported in a circle"),
        ("p.py:P", 'P = "a"\ndef f():\n    global P\n    P += "b"', "a function changes P"),
        ("p.py:P", 'P = "{0.__class__}".format("")', "cannot be read"),
        ("p.py:P", 'P = "{query}"', "`template: format`"),
        ("p.py:f", "def f(query): return 1 / 0", "ZeroDivisionError: division by zero (p.py:1)"),
        ("p.py:f", "def f(query): return [query]", "returns no messages"),
        ("p.py:f", "def f(query, tier): return tier", "'tier' is undefined in case '1'"),
    ],
)
def test_source_that_cannot_be_read_names_the_cause(blank, prompt, text, message):
    result = render(blank, {prompt.partition(":")[0]: text}, prompt)
    assert result.code == 2
    assert message in result.text


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("def f(): return '{{ x }}'", [("system", "{{ x }}"), ASKED]),
        ("def f(text, tier, n=1): return f'{text} {tier} {n}'", [("user", "Hi gold 1")]),
        ("async def f(**v): return {'system': v['tier'], 'user': v['query']}", [("system", "gold"), ASKED]),
        ("def f(vars): return [{'role': 'user', 'content': vars['query']}]", [ASKED]),
    ],
)
def test_function_gets_the_variables_that_it_names(blank, source, expected):
    assert messages(blank, {"p.py": source}, "p.py:f", vars={"tier": "gold"}) == expected


def test_several_files_make_one_conversation(blank):
    files = {
        "a.md": "S\n",
        "b.yaml": "- {role: user, content: U}",
        "c.txt": "A",
        "d.py": "Q = '{{ query }}?'",
    }
    history = [{"role": "user", "content": "u"}, {"role": "assistant", "content": "a"}]
    found = messages(blank, files, ["a.md", "b.yaml", {"assistant": "c.txt"}, "d.py:Q"], {"history": history})
    assert [content for _, content in found] == ["S", "U", "A", "u", "a", "Hi?"]
    assert [role for role, _ in found] == ["system", *["user", "assistant"] * 2, "user"]


RULES = "stolen => fraud; refund => billing"
WORKER = """import json, sys
from rules import RULES
for line in sys.stdin:
    request = json.loads(line)
    output = dict(system=RULES, user=request["vars"]["query"])
    print(json.dumps(dict(id=request["id"], output=output)), flush=True)
"""
IN_PYTHON = f'"""Rules."""\n\nRULES = """\nRoute it.\n{RULES}\n"""\n'
SOURCES = {
    "key": ("p.yaml:a.b", {"p.yaml": f"a:\n  c: x\n  b: |\n    Route it.\n    {RULES}\n"}),
    "constant": ("rules.py:RULES", {"rules.py": IN_PYTHON}),
    "imported constant": ("p.py:P", {"p.py": "from rules import RULES\nP = RULES", "rules.py": IN_PYTHON}),
    "function": ("p.py:f", {"p.py": "import rules\ndef f(): return rules.RULES", "rules.py": IN_PYTHON}),
    "command": ({"command": f"{quote(sys.executable)} p.py"}, {"p.py": WORKER, "rules.py": IN_PYTHON}),
    "second file": (["a.md", "b.md"], {"a.md": "Hello.", "b.md": f"Route\nit.\n\n\n{RULES}\n"}),
}


@pytest.mark.parametrize(("prompt", "files"), SOURCES.values(), ids=SOURCES)
def test_edit_is_seen_judged_against_its_own_revision_and_blamed_on_its_line(blank, prompt, files):
    start(blank, files, prompt)
    blank.write("unrelated.py", "")
    assert blank.check().verdict == "skipped"
    add_the_gain(blank, path := list(files)[-1])
    result = blank.check_with_blame()
    assert (result.verdict, result.table) == ("false_improvement", COLLAPSE)
    assert [(each["path"], each["line"]) for each in result.suite["blame"]] == [(path, 5)]
    assert GAIN in result.suite["blame"][0]["text"]


def test_edit_to_another_key_asks_nothing_new(blank, server):
    start(blank, SOURCES["key"][1], "p.yaml:a.b")
    blank.check("--all")
    server.calls.clear()
    blank.write("p.yaml", blank.read("p.yaml").replace("c: x", "c: y"))
    assert (blank.check().code, server.calls) == (0, [])


def test_prompt_moved_from_a_file_into_a_function_keeps_its_baseline(project):
    project.write("p.py", f"def f(): return {FALSE_IMPROVEMENT!r}")
    project.configure(prompt="p.py:f")
    assert project.check().table == COLLAPSE


def test_staged_function_runs_and_not_the_one_on_disk(blank):
    start(blank, {"p.py": f"def f(): return {BASELINE!r}"}, "p.py:f")
    add_the_gain(blank, "p.py")
    blank.git("add", "p.py")
    blank.write("p.py", "raise SystemExit")
    assert blank.check("--staged").table == COLLAPSE


SCRIPT = """import { createInterface } from "node:readline";
import { rules } from "./lib/rules.mjs";
for await (const line of createInterface({ input: process.stdin })) {
  const { id, vars } = JSON.parse(line);
  console.log(JSON.stringify({ id, output: { system: rules, user: vars.query } }));
}
"""


def test_javascript_runs_with_each_sides_own_imports(blank):
    # Where there is no Node, a shell script beside it stands in; the imports are found all the same.
    stand_in = """while read -r _; do n=$((n+1))
    echo '{"id": '$n', "output": '"$(grep -o '".*"' lib/rules.mjs)"'}'; done"""
    files = {"p.mjs": SCRIPT, "lib/rules.mjs": f'export const rules = "{RULES}";\n', "node.sh": stand_in}
    start(blank, files, {"command": "node p.mjs" if shutil.which("node") else "sh node.sh p.mjs"})
    assert blank.check().verdict == "skipped"
    add_the_gain(blank, "lib/rules.mjs")
    assert blank.check().table["fraud"] == (4, 0)


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ('import { a } from "./rules.js";', "web/tools/rules.ts"),
        ("const a = require('../lib'), b = 'x';", "web/lib/index.js"),
        ('import a from "@/lib/rules";', "web/src/lib/rules.tsx"),
        ('readFileSync("prompts/my rules.md")', "prompts/my rules.md"),
    ],
)
def test_file_that_a_script_names_runs_the_suite(blank, line, path):
    worker = """while read -r _; do n=$((n+1)); echo '{"id": '$n', "output": "S"}'; done"""
    start(
        blank, {"run.sh": worker, "web/tools/p.ts": line, path: ""}, {"command": "sh run.sh web/tools/p.ts"}
    )
    blank.write("web/tools/other.ts", "")
    assert blank.check().verdict == "skipped"
    blank.write(path, "// edited")
    assert blank.check().verdict != "skipped"


def test_function_that_differs_on_every_call_is_pointed_out(blank):
    start(blank, {"p.py": f"import uuid\ndef f(): return {BASELINE!r} + uuid.uuid4().hex"}, "p.py:f")
    assert "comes out differently each time" in blank.check("--all").out


@pytest.mark.parametrize("prompt", ["p.py:f", {"command": f"{quote(sys.executable)} p.py"}])
@pytest.mark.parametrize("is_new", [True, False])
def test_code_builds_no_prompt_under_pull_request_target(runner, server, tmp_path, prompt, is_new):
    origin, mark = runner.origin, tmp_path / "ran"
    origin.write("p.py", f"open({str(mark)!r}, 'w')\ndef f(): return {BASELINE!r}")
    origin.configure(prompt=prompt)
    if not is_new:
        origin.git("branch", "--force", "main", origin.commit())
        add_the_gain(origin, "p.py")
    origin.commit()
    result = runner.pull_request(event="pull_request_target")
    assert (result.code, mark.exists(), server.calls) == (3, False, [])
    assert "a prompt that code builds" in result.summary
