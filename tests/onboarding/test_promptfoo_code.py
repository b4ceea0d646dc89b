"""`import promptfoo` on code, judged assertions, custom providers and categories."""

import sys

import pytest
import yaml
from rigs import needs
from rigs.promptfoo import HAS_YES, KEY, case, golden, outcomes, suites

TWO = [case(), case(reply="no")]
SERVER = """\
import json, os
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"data": {"text": body["q"]}, "other": "yes"}).encode())

HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


@pytest.mark.parametrize(
    ("assertion", "check"),
    [
        ({"value": "JSON.parse(output).team === 'sales'"}, {"path": "$.team", "equals": "sales"}),
        ({"value": r"output.split(/\s+/).length < 50"}, {"words": {"max": 49}}),
        (
            {"type": "not-contains", "value": "sorry", "transform": "output.toLowerCase()"},
            {"any_of": ["sorry"], "not": True},
        ),
    ],
)
def test_common_one_liners_need_no_node(blank, imported, assertion, check):
    imported(tests=[case({"type": "javascript", **assertion})])
    assert golden(blank)[0]["checks"] == [{**check, "raw": True}]


def test_code_gets_an_object_where_the_model_had_to_follow_a_schema(blank, server, imported):
    needs.program("node")
    config = {"apiBaseUrl": f"{server.url}/v1", "response_format": {"type": "json_schema"}}
    tests = [case({"type": "javascript", "value": "output.n === 1"}, reply=f'{{"n": {n}}}') for n in (1, 2)]
    imported(providers=[{"id": "openai:m", "config": config}], tests=tests)
    assert outcomes(blank.check()) == ["pass", "fail"]


def test_judged_assertions_reach_the_grader_with_a_files_text(blank, server, imported):
    blank.write("policy.md", "Refunds take five days.")
    grader = {"id": "openai:grader", "config": {"apiBaseUrl": f"{server.url}/v1"}}
    kinds = ("llm-rubric", "not-llm-rubric", "g-eval", "factuality", "similar", "context-faithfulness")
    result = imported(
        defaultTest={"options": {"provider": grader}, "vars": {"context": "file://policy.md"}},
        tests=[case({"type": kind, "value": "is {{ reply }}"}) for kind in kinds],
    )
    assert "Different from promptfoo: llm-rubric: the judge says yes or no" in result.text
    answer, asked = server.intercept, []

    def grade(call):
        if call.body["model"] != "grader":
            return answer(call)
        asked.append(str(call.body))
        return "no" if "NOT true" in asked[-1] else "yes"

    server.intercept = grade
    assert outcomes(blank.check()) == ["pass", "fail", "pass", "pass", "pass", "pass"]
    assert all("Refunds take five days." in each for each in asked if "NOT true" in each)
    assert "file://" not in str(asked)


def test_tests_with_no_assertion_are_compared_by_a_judge(blank, imported):
    imported(tests=[{"vars": {"reply": "a"}}, {"vars": {"reply": "file://absent.txt"}}])
    suite = suites(blank)["prompt"]
    assert (bool(suite["no_worse"]), suite["judge"]["base_url"]) == (True, suite["model"]["base_url"])
    assert (len(golden(blank)), blank.check().verdict) == (1, "new")


@pytest.mark.parametrize(
    ("provider", "code"),
    [
        (
            "file://app.py",
            "def call_api(prompt, options, context): return {'output': prompt + options['config']['end']}",
        ),
        (
            "python:app.py:go",
            "async def go(prompt, options, context): return {'output': context['vars']['reply']}",
        ),
        (
            "file://app.cjs",
            "module.exports = class { async callApi(prompt) { console.log(1); return {output: prompt}; } }",
        ),
        ("file://app.mjs", "export default async (prompt, { vars }) => ({ output: vars.reply });"),
        (f"exec:{sys.executable} app.py", "import sys; print(sys.argv[1])"),
        ("echo", ""),
    ],
)
def test_custom_provider_answers_through_an_adapter(blank, imported, provider, code):
    if "js" in provider:
        needs.program("node")
    blank.write(f"evals/app.{provider[-3:] if 'js' in provider else 'py'}", code)
    providers = [{"id": provider, "config": {"end": "!", "apiKey": KEY}}]
    imported(source="evals/promptfooconfig.yaml", providers=providers, tests=TWO)
    assert outcomes(blank.check()) == ["pass", "fail"]
    assert KEY not in "".join(file.read_text() for file in blank.root.glob("promptreg-suites/providers/*"))


@pytest.mark.parametrize("reader", ["json.data.text", "(json) => ({ output: json.data.text.trim() })"])
def test_http_provider_becomes_an_application_that_is_started_here(blank, imported, reader):
    needs.program("node")
    config = {"url": "https://example.invalid/chat", "body": {"q": "{{prompt}}"}, "transformResponse": reader}
    result = imported(providers=[{"id": "https", "config": config}], tests=TWO)
    assert "called a server at example.invalid" in result.text and "Replace FILL-IN" in result.text
    blank.write("server.py", SERVER)
    blank.write(
        "promptreg.yaml", blank.read("promptreg.yaml").replace("FILL-IN", f"{sys.executable} server.py")
    )
    assert outcomes(blank.check()) == ["pass", "fail"]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"prompts": ["file://../outside.txt"]}, "outside the repository"),
        ({"prompts": [[{"role": "user"}]]}, "neither text nor a file"),
        ({"providers": [{"label": "a", "config": {}}]}, "has no id"),
        ({"providers": ["http://127.0.0.1:9/v1/chat/completions"]}, "calls a model's API directly"),
    ],
)
def test_cases_are_written_even_if_nothing_can_answer_them(blank, imported, keys, said):
    result = imported(**keys)
    assert (said in result.text, len(golden(blank)), blank.check().code) == (True, 1, 2)


def test_headers_are_kept_unless_they_may_hold_a_key(blank, imported):
    headers = {"X-Title": "Shop", "Authorization": "Bearer {{ env.GATE }}", "X-Other": KEY}
    result = imported(providers=[{"id": "openai:m", "config": {"headers": headers, "baseUrl": "x"}}])
    assert suites(blank)["prompt"]["model"]["headers"] == {
        "X-Title": "Shop",
        "Authorization": "Bearer ${GATE}",
    }
    assert "the header X-Other" in result.text and "set `base_url`" in result.text


def test_input_that_never_reaches_the_model_is_pointed_out(blank, imported):
    assert "No case's input reaches the model" in imported(prompts=["Say {reply}"], tests=TWO).text
    assert blank.promptreg("lint").code == 1
    assert "{reply} is sent to the model unfilled" in blank.promptreg("check").text


@pytest.mark.parametrize(
    "labelled",
    [
        lambda name, n: case(reply=f"r{n}", metadata={"topic": name}),
        lambda name, n: case(reply=f"r{n}", description=f"{name.title()} {n}: some words"),
        lambda name, n: case({"type": "equals", "value": name}, reply=f"r{n}"),
        lambda name, n: case({**HAS_YES, "metric": name}, reply=f"r{n}"),
    ],
    ids=["metadata", "description", "label", "metric"],
)
def test_categories_are_found(blank, imported, labelled):
    names = ["fees", "fraud"] * 2
    imported(tests=[labelled(name, n) for n, name in enumerate(names)])
    assert [each["category"] for each in golden(blank)] == names


def test_init_imports_the_config_that_it_finds(blank):
    theirs = {"prompts": ["{{reply}}"], "providers": ["echo"], "tests": TWO}
    blank.write("qa/promptfooconfig.yaml", yaml.safe_dump(theirs))
    assert "Imported qa/promptfooconfig.yaml" in blank.promptreg("init").text
    assert outcomes(blank.check()) == ["pass", "fail"]
