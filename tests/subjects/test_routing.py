"""Which server an application's requests go to, and what happens when they go past the proxy."""

import json
import sys

import pytest
from rigs import needs
from rigs.fake_model import FakeModel
from rigs.fake_vendors import FakeVendor
from rigs.http import Reply, free_port

from promptreg_action.protocols import aws

pytestmark = pytest.mark.slow

POST = """
import json, os, urllib.request
def post(url, **body):
    return json.load(urllib.request.urlopen(url, json.dumps({"model": "toy", **body}).encode()))
def chat(base, query):
    reply = post(base + "/chat/completions", messages=[{"role": "user", "content": query}])
    return reply["choices"][0]["message"]["content"]
"""


@pytest.fixture
def vendor():
    with FakeVendor() as fake:
        yield fake


@pytest.fixture
def check(blank, server):
    """Commit an application, and check it. Every case passes on any answer that is not empty."""

    def run(source, *arguments, queries=("Hello there",), path="app.py", suite=None, **app):
        blank.write(path, POST * path.endswith(".py") + source)
        blank.write_cases([{"query": query, "checks": [{"regex": "."}]} for query in queries])
        way = {} if "run" in app else {"call": f"{path}:answer"}
        app = {**way, "upstream": f"{server.url}/v1", "retries": 0, **app}
        blank.write_suites({"s": {"app": app, "golden": "golden.jsonl", **(suite or {})}})
        blank.commit()
        return blank.check("--all", *arguments)

    return run


def seen(check, names, **app):
    """Give the values of these variables in the application."""
    source = f"def answer(query): return json.dumps({{n: os.getenv(n) for n in {names!r}}})"
    return json.loads(check(source, **app).suite["cases"][0]["candidate"]["output"])


def test_named_host_is_rerouted_with_its_path_and_other_traffic_is_not(check, vendor):
    with FakeModel() as other:
        other.intercept = lambda call: Reply(200, {})
        source = f"""
def answer(query):
    post("{other.url}/search")
    return chat("https://llm.example.test/a%2Fb/v1", query)
"""
        result = check(source, upstream={"llm.example.test": f"{vendor.url}/under"})
    assert (result.verdict, result.suite["calls"]["live"]) == ("pass", 1), result.text
    assert [call.path for call in vendor.calls] == ["/under/a%2Fb/v1/chat/completions"]
    assert [call.path for call in other.calls] == ["/search"]


def test_node_is_rerouted_through_fetch_and_https(check, vendor):
    needs.program("node")
    source = """
import https from "node:https";
import { json } from "node:stream/consumers";
const url = "https://llm.example.test/v1/chat/completions", method = "POST";
export async function answer(content) {
  const body = JSON.stringify({ model: "toy", messages: [{ role: "user", content }] });
  const path = "/v1/chat/completions";
  const options = { method, hostname: "llm.example.test", port: 443, path, agent: new https.Agent() };
  const replies = [
    await (await fetch(url, { method, body })).json(),
    await (await fetch(new Request(url, { method, body }))).json(),
    await json(await new Promise((done) => https.request(url, { method }, done).end(body))),
    await json(await new Promise((done) => https.request(options, done).end(body))),
  ];
  return replies.map((each) => each.choices[0].message.content).join();
}
"""
    result = check(source, path="app.mjs", upstream={"llm.example.test": vendor.url})
    assert (result.verdict, result.suite["calls"]["live"], len(vendor.calls)) == ("pass", 4, 4), result.text


def test_proxy_in_env_leads_to_that_vendor(check, server, vendor):
    source = """
def answer(query):
    url = os.environ["OTHER"] + ":generateContent?key=" + os.environ["OWN_KEY"]
    post(url, contents=[{"parts": [{"text": query}]}])
    return chat(os.environ["LLM_URL"], query)
"""
    server.intercept = lambda call: "Hello"
    env = {"LLM_URL": "{proxy}", "OTHER": "{proxy:gemini}/v1beta/models/toy"}
    upstream = {"openai": f"{server.url}/v1", "gemini": vendor.url}
    assert check(source, env=env | {"OWN_KEY": "first"}, upstream=upstream).suite["calls"]["live"] == 2
    assert [call.path for call in vendor.calls] == ["/v1beta/models/toy:generateContent?key=first"]
    assert check(source, env=env | {"OWN_KEY": "second"}, upstream=upstream).suite["calls"]["live"] == 0


@pytest.mark.parametrize(
    ("app", "words"),
    [
        ({"upstream": {"gemni": "http://127.0.0.1:1"}}, "has the key 'gemni'. It takes openai, anthropic"),
        ({"env": {"A": "{proxy:gemni}"}}, "has {proxy:gemni} in `env`"),
        ({"env": {"A": "{proxy:azure}"}}, "set AZURE_OPENAI_ENDPOINT"),
    ],
)
def test_unknown_upstream_is_refused(check, app, words):
    result = check("def answer(query): return query", **app)
    assert (result.code, words in result.text) == (2, True), result.text


def test_variable_of_a_new_vendor_is_only_replaced(check, vendor, monkeypatch):
    names = ["AZURE_OPENAI_ENDPOINT", "GOOGLE_GEMINI_BASE_URL", "OLLAMA_HOST", "AZURE_OPENAI_API_KEY"]
    assert set(seen(check, names).values()) == {None}
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{vendor.url}/")
    monkeypatch.setenv("OLLAMA_HOST", "0.0.0.0")
    azure, *others = seen(check, names, timeout=99).values()
    assert (azure.startswith(vendor.url), azure.endswith("/"), others) == (
        False,
        True,
        [None, "0.0.0.0", None],
    )


def test_placeholder_key_does_not_outdo_another_vendors(check, monkeypatch):
    names = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]
    assert all(seen(check, names, upstream=None).values())
    monkeypatch.setenv("GEMINI_API_KEY", "made-up-gemini-key")
    assert not any(seen(check, names, upstream=None, timeout=99).values())


@pytest.mark.parametrize(("upstream", "has_it"), [({}, False), ({"openai": "http://127.0.0.1:1/v1"}, True)])
def test_node_with_azure_lacks_the_openai_variable(check, vendor, upstream, has_it):
    needs.program("node")
    source = 'export const answer = () => String("OPENAI_BASE_URL" in process.env);'
    result = check(source, path="app.mjs", upstream={"azure": vendor.url, **upstream})
    assert result.suite["cases"][0]["candidate"]["output"] == json.dumps(has_it)


def test_application_that_finds_no_ollama_falls_back(check, server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", f"http://127.0.0.1:{free_port()}")
    server.intercept = lambda call: "Hello"
    source = """
def answer(query):
    try:
        return str(urllib.request.urlopen(os.environ["OLLAMA_HOST"] + "/api/tags"))
    except ConnectionError:
        return chat(os.environ["OPENAI_BASE_URL"], query)
"""
    assert (check(source).verdict, len(server.calls)) == ("pass", 1)


def test_missing_aws_extra_is_named(check, vendor, monkeypatch):
    monkeypatch.setattr(aws, "find_spec", lambda name: None)
    source = (
        'def answer(q): return post(os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"] + "/model/toy/converse")'
    )
    result = check(source, upstream={"bedrock": vendor.url})
    assert (result.code, "Install promptreg's `aws` extra" in result.text, vendor.calls) == (2, True, [])


def test_unreadable_protocol_is_told_from_no_request(check, server):
    server.intercept = lambda call: Reply(200, {"said": "Hello"})
    result = check('def answer(q): return post(os.environ["OPENAI_BASE_URL"] + "/interactions")["said"]')
    assert result.verdict == "warning"
    assert "requests to /interactions are in a protocol that promptreg cannot read" in result.text
    assert "No request reached" not in result.text


MANY = [f"Question {n}" for n in range(30)]
LIMITS = pytest.mark.parametrize("limit", ["--offline", "max_calls"])


def under(limit, check, source, **app):
    suite = {"max_calls": 99} if limit == "max_calls" else {}
    return check(source, *[limit] * (not suite), queries=MANY, suite=suite, **app)


@LIMITS
@pytest.mark.parametrize(("route", "most"), [("/v1/chat/completions", 4), ("/api/chat", 6), ("/own", 6)])
def test_calls_past_the_proxy_stop_a_limited_run(check, vendor, limit, route, most):
    vendor.intercept = lambda call: Reply(200, "1")
    result = under(limit, check, f'def answer(query): return str(post("{vendor.url}{route}"))')
    assert (result.code, f"{limit} cannot hold" in result.text) == (2, True), result.text
    assert len(vendor.calls) <= 2 * most
    assert (f"Add the key {vendor.url.removeprefix('http://')}" in result.text) == (route != "/own")


def test_following_that_advice_routes_the_calls(check, vendor):
    source = f'def answer(query): return chat("{vendor.url}/v1", query)'
    result = under("max_calls", check, source, upstream={vendor.url.removeprefix("http://"): None})
    assert (result.verdict, result.suite["calls"]["live"], len(vendor.calls)) == ("pass", 30, 30), result.text


def test_program_that_no_hook_sees_is_stopped_too(check, vendor):
    vendor.intercept = lambda call: Reply(200, "1")
    code = f"import urllib.request as r; print(r.urlopen('{vendor.url}/v1/chat/completions', b'1').read())"
    result = under("max_calls", check, "", run=f'{sys.executable} -I -c "{code}"')
    assert (result.code, "no request reached promptreg's proxy in 6 cases" in result.text) == (2, True)
    assert len(vendor.calls) <= 12


@pytest.mark.parametrize(
    ("first", "asked"), [("", "query.endswith(' 14')"), ("os.system('true')", "query[-2] == '2'")]
)
def test_cases_that_need_no_model_are_not_taken_for_a_bypass(check, server, first, asked):
    server.intercept = lambda call: "Hello"
    source = (
        f'{first}\ndef answer(query): return chat(os.environ["OPENAI_BASE_URL"], query) if {asked} else "Hi"'
    )
    result = under("max_calls", check, source)
    assert (result.verdict, result.table) == ("pass", {"golden": (30, 30)}), result.text
