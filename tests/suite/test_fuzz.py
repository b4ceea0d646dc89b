"""Whatever a file holds, reading it gives a result or a UserError.

For a longer run on fresh input: PROMPTREG_FUZZ=20000 pytest tests/suite/test_fuzz.py
"""

import json
import os
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rigs.project import Project

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import working_tree
from promptreg_action.digest import digest
from promptreg_action.errors import UserError
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import load_suites
from promptreg_action.suite.documents import parse_json, parse_yaml
from promptreg_action.suite.golden.cases import KNOWN_KEYS

EXAMPLES = int(os.environ.get("PROMPTREG_FUZZ", 0))
fuzz = settings(
    max_examples=EXAMPLES or 60,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)

CASE = {
    "id": 1,
    "query": "a",
    "vars": {"v": [1.5]},
    "history": [
        {"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"a": 1}}]},
        {"role": "tool", "content": "r"},
    ],
    "expected_calls": [{"name": "f", "arguments": {}}],
    "checks": [
        {"regex": "a"},
        {"path": "$.a", "equals": 1},
        {"path": "$.a[?@.b > 1].*", "min": 0, "regex": "a"},
        {"json_schema": {"type": "object"}},
        {"json_subset": {"a": [1]}},
        {"grounded_in": "v", "path": "$.a"},
        {"javascript": "true", "min": 1},
    ],
}
CHAT = {
    "messages": [{"role": "user", "content": [{"type": "text", "text": "{{ query }}"}]}],
    "tools": [{"name": "f", "parameters": {"type": "object"}}],
}
GITHUB = {
    "model": "m",
    "modelParameters": {"maxTokens": 1},
    "responseFormat": "json_schema",
    "jsonSchema": '{"name": "n"}',
    "messages": [{"role": "user", "content": "{{query}}"}],
    "testData": [{"query": "a", "id": 1, "w": "b"}],
    "evaluators": [{"name": "e", "string": {"contains": "{{w}}"}}],
}
HEADER = {
    "model": "m",
    "config": {"topK": 1},
    "sample": {"s": 1},
    "inputs": [{"name": "i", "default": 1}],
    "input": {"schema": {"query": "string"}, "default": {"d": 1}},
    "output": {"format": "json", "schema": {"a": "string"}},
    "toolDefs": [{"name": "f", "inputSchema": {"type": "object"}}],
}
SAMPLES = {
    "g.csv": 'Title\nid,Query,expected,tags,checks,v\n1,"a, ""b""",x,"[""t""]",{regex: a},2\n',
    "g.jsonl": json.dumps(CASE) + "\n",
    "g.json": json.dumps({"version": 1, "cases": [CASE]}, indent=1),
    "g.yaml": "- &a\n  id: 1\n  query: |\n    a\n  expected: [x, 1.10]\n- <<: *a\n  id: 2\n",
    "g.txt": "A query?\n\n  Another\n",
    "p.json": json.dumps(CHAT),
    "p.yaml:a.0": "a:\n  - system: |\n      S {{ v }}\n    user: '{{ query }}'\n",
    "p.toml:a": '[a]\nsystem = """\nS"""\nuser = "{{ query }}"\n',
    "p.py:P": 'from b import B\nclass C:\n    A = ("a", 1)\nD = {"k": f"{B!r:>3} {C.A[0]}"}\n'
    'P = [{"role": "user", "content": dedent(D["k"] * 2).strip() + "{0}".format(1)}]\n',
    "p.ts:P": "import { B as b } from './b';\nconst A = [b, 'a\\n', 1];\nexport const P = "
    "[{ role: 'user', content: `${A.join('-').trim()} ` + ({ b }).b }] as const;",
    "f.ts:f": "export const f = 'a';\nexport default function (a, { b }, c = 1) {}\n"
    "module.exports.g = (a) => a;",
    "n.prompty": "---\noutputs: [{name: a, kind: array, items: {kind: object}}]\n"
    "tools: [{name: f, kind: function, strict: true, parameters: {b: {kind: float}}}]\n"
    "---\nuser:\n{{ query }}",
    "g2.csv": 'input,expected\n"{""m"": [{""role"": ""user"", ""content"": ""a""}]}",x\n',
    "p.txt": '{{"a": {v[0]:>4}}} {query!r}',
    "p.md": "---\nmodel: m\nparams:\n  seed: 1\n---\n{% for x in v %}{{ x | upper ~ query }}{% endfor %}",
    "p.prompty": "---\nmodel:\n  id: ${env:A:b}\nsample: ${file:s.json}\n---\nuser:\n{{ query }}",
    "p.prompt": '---\nconfig:\n  topK: 1\n---\n{{role "user"}}{{#if v}}{{>part x=v}}{{/if}}{{query}}',
    "p.prompt.yml": json.dumps(GITHUB, indent=1),
}
STRUCTURES = {
    "g.json": [CASE],
    "p.json": CHAT,
    "p.prompt.yml": GITHUB,
    **dict.fromkeys(("p.md", "p.prompty", "p.prompt"), HEADER),
}
SCRAPS = [
    *"\"'{}[](),:;.-*&!|>#%+=\\\n\t\r\0 0é\ufeff\x85²",
    *("{{", "}}", "{%", "%}", "---\n", "<<", "*a", "&a ", "!!int ", "!!float ", "!!str ", "!!map ", "!!seq "),
    *("null", "None", "true", "1e999", "nan", "2024-01-31", "\\ud83d", '"\\ud83d"', "[]", "{}", "query"),
]
VALUES = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, "", " ", "a", "user", "{{", "{{x}}", "${file:s.json}"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "role", "type", "$schema", "id", "a"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    model = {"provider": "openai", "name": "toy", "base_url": "http://127.0.0.1:9/v1"}
    project = Project(tmp_path_factory.mktemp("fuzz"), model).init()
    for path, text in {
        "prompt.md": "S",
        "b.py": "B = 'b'",
        "b.ts": "export const B = 'b'",
        "s.json": "{}",
        "_part.prompt": "{{x}}",
    }.items():
        project.write(path, text)
    project.write_cases([{"query": "a", "expected": "x", "vars": {"v": ["b"]}}])
    suites = {name: project.suite(**{"golden" if name[0] == "g" else "prompt": name}) for name in SAMPLES}
    suites["p.txt"]["template"], suites["p.prompt.yml"]["golden"] = "format", []
    suites["g.txt"]["checks"] = [{"words": {"min": 1}}]
    suites["g2.csv"]["columns"] = {"query": "input.m"}
    project.write_suites(suites)
    project.commit()
    snapshot = working_tree(Repository(project.root))
    loaded = load_suites(snapshot, "promptreg.yaml")

    def requests(name, text):
        files = {name.partition(":")[0]: text.encode()}
        side = Variant(snapshot.with_overlay(files), loaded[name].origin, loaded[name].settings)
        bodies = [side.answerer.body(side.request(case)) for case in side.golden.cases]
        return (
            digest(bodies),
            side.prompt.passages,
            json.dumps(bodies, ensure_ascii=False, allow_nan=False).encode(),
        )

    return requests


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_load_before_they_are_damaged(read, name):
    assert b'"role": "user"' in read(name, SAMPLES[name])[2]


@pytest.mark.parametrize("name", SAMPLES)
@fuzz
@given(data=st.data())
def test_damaged_text(read, name, data):
    pieces = re.findall(r"\w+|\W", SAMPLES[name])
    places, scraps = st.integers(0, len(pieces)), st.sampled_from(["", *SCRAPS, *pieces])
    for at, length, scrap in data.draw(st.lists(st.tuples(places, st.integers(0, 3), scraps), max_size=4)):
        pieces[at : at + length] = [scrap]
    assert_read_or_refused(read, name, "".join(pieces))


@pytest.mark.parametrize("name", STRUCTURES)
@fuzz
@given(data=st.data())
def test_value_of_the_wrong_kind(read, name, data):
    document = json.loads(json.dumps(STRUCTURES[name]))
    slots = list(slots_in(document)) + [(document[0], key) for key in KNOWN_KEYS if name == "g.json"]
    owner, key = slots[data.draw(st.integers(0, len(slots) - 1))]
    owner[key] = data.draw(VALUES)
    text = json.dumps(document)
    if STRUCTURES[name] is HEADER:
        header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in document.items())
        text = f"---\n{header}---\n{{{{query}}}}"
    assert_read_or_refused(read, name, text)


@fuzz
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.text(st.characters(max_codepoint=0xD7FF)),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab<: ", max_size=3), inner),
        max_leaves=10,
    )
)
def test_valid_json_is_read_as_python_reads_it(value):
    assert parse_json(json.dumps(value), "a") == value == parse_yaml(json.dumps(value), "a")


def slots_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        yield from slots_in(value[key]) if isinstance(value[key], dict | list) else ()


def assert_read_or_refused(read, name, text):
    try:
        assert read(name, text)
    except UserError as error:
        assert error.place and error.problem and error.remedy
