"""Applications on each vendor's real SDK. test_frameworks.py runs this in a network namespace."""

import os
import shutil
from pathlib import Path

import pytest
from rigs.fake_vendors import AWS_KEYS, BEDROCK_KEY, FakeVendor
from rigs.http import Reply
from rigs.llama import ollama_server
from rigs.project import CHECKOUT, Project
from rigs.sealed import bring_up_loopback
from rigs.shop import GOLDEN, HARMFUL, LAST_SENTENCE

FRAMEWORKS = Path(os.environ["PROMPTREG_TEST_FRAMEWORKS"])
KEY = "made-up-vendor-key"
# The source file, the key under `upstream` that leads to the fake, and the application's keys.
APPLICATIONS = {
    "google-genai": ("gemini_agent.py", "gemini", {"GEMINI_API_KEY": KEY}),
    "ai-sdk-google": ("gemini_agent.mjs", "gemini", {"GOOGLE_GENERATIVE_AI_API_KEY": KEY}),
    "azure-python": ("openai_agent.py", "azure", {"AZURE_OPENAI_API_KEY": KEY}),
    "azure-node": ("azure_agent.mjs", "shop.openai.azure.com", {"AZURE_OPENAI_API_KEY": KEY}),
    "boto3": ("bedrock_agent.py", "bedrock", AWS_KEYS),
    "ollama-python": ("ollama_agent.py", None, {}),
    "ollama-js": ("ollama_agent.mjs", None, {}),
    "openrouter": ("openai_agent.py", "openrouter.ai", {"OPENROUTER_API_KEY": KEY}),
}


@pytest.fixture(autouse=True)
def vendor(monkeypatch, tmp_path):
    """It listens on Ollama's port, which is free in this namespace."""
    bring_up_loopback()
    monkeypatch.setenv("PROMPTREG_PYTHON", str(FRAMEWORKS / "venv/bin/python"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with FakeVendor(11434) as fake:
        fake.intercept = lambda call: call.path == "/api/tags" and Reply(200, {"models": []})
        yield fake


def committed(folder, path, upstream, source=None, golden=GOLDEN, **app):
    project = Project(folder / "repo").init()
    project.write(path, source or (CHECKOUT / "tests/applications" / path).read_text(encoding="utf-8"))
    project.write("golden.yaml", golden)
    app = {"call": f"{path}:answer", "upstream": upstream, "concurrency": 1, **app}
    project.write_suites({"assistant": {"app": app, "golden": "golden.yaml", "confirm": False}})
    (project.root / "node_modules").symlink_to(FRAMEWORKS / "node_modules")
    project.commit()
    return project


def posts(vendor):
    found = [call for call in vendor.calls if call.method == "POST"]
    vendor.calls.clear()
    return found


def set_all(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.mark.parametrize("name", APPLICATIONS)
def test_bad_edit_is_blocked_blamed_cached_and_replayed(name, tmp_path, vendor, monkeypatch):
    path, key, keys = APPLICATIONS[name]
    set_all(monkeypatch, keys)
    project = committed(tmp_path, path, key and {key: vendor.url})
    project.write(path, project.read(path).replace(LAST_SENTENCE, f"{LAST_SENTENCE} {HARMFUL}"))
    blocked = "regression", {"orders": (3, 0), "returns": (2, 2)}

    result = project.check_with_blame()
    assert (result.verdict, result.table) == blocked, result.text
    assert [(words["path"], words["added"].strip()) for words in result.suite["blame"]] == [(path, HARMFUL)]
    assert [each["part"] for each in result.suite["sent"]] == ["system message"]
    usage, calls = result.suite["usage"]["baseline"], posts(vendor)
    assert (usage["input_tokens"], usage["output_tokens"]) == (80, 16)
    assert result.suite["calls"]["live"] == len(calls)
    assert {"stream" in call.path or bool(call.body.get("stream")) for call in calls} == {True, False}
    assert all(next(iter(keys.values()), "") in str(call.headers) for call in calls)
    for case, status in (("order-1", "shipped"), ("order-2", "packed")):
        steps = project.promptreg("trace", "show", f"{case}@HEAD", "--format", "json").report["steps"]
        assert [step["kind"] for step in steps] == ["model", "tool", "model"]
        assert (steps[1]["tool"], steps[1]["response"]) == ("get_order", status)

    assert project.promptreg("record", "--base", "HEAD").code == 0
    assert posts(vendor) == []

    shutil.rmtree(project.root / ".git/promptreg")
    for variable in keys:
        monkeypatch.delenv(variable)
    replayed = project.check("--offline")
    assert ((replayed.verdict, replayed.table), vendor.calls) == (blocked, []), replayed.text


def test_bedrock_api_key_is_passed_on(tmp_path, vendor, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", BEDROCK_KEY)
    result = committed(tmp_path, "bedrock_agent.py", {"bedrock": vendor.url}).check("--all")
    assert result.table == {"orders": (3, 3), "returns": (2, 2)}, result.text


def test_request_that_goes_where_it_was_signed_for_keeps_its_signature(tmp_path, vendor):
    """The keys are in the code, so promptreg could not sign again."""
    source = (CHECKOUT / "tests/applications/bedrock_agent.py").read_text(encoding="utf-8")
    own = ", ".join(f"{name.lower()}={value!r}" for name, value in AWS_KEYS.items())
    source = source.replace('"us-east-1")', f'"us-east-1", endpoint_url="{vendor.url}", {own})')
    result = committed(tmp_path, "agent.py", {"bedrock": vendor.url}, source).check("--all")
    assert (result.table["orders"], result.suite["calls"]["live"]) == ((3, 3), 8), result.text


def test_each_of_two_vendors_sees_only_its_own_key(tmp_path, vendor, monkeypatch):
    keys = {"OPENAI_API_KEY": "made-up-openai-key", "AZURE_OPENAI_API_KEY": "made-up-azure-key"}
    source = (
        'import OpenAI, { AzureOpenAI } from "openai";\n'
        'const clients = [new OpenAI(), new AzureOpenAI({ apiVersion: "1" })];\n'
        "export async function answer(content) {\n"
        '  const request = { model: "toy", messages: [{ role: "user", content }] };\n'
        "  const replies = await Promise.all(clients.map((each) => each.chat.completions.create(request)));\n"
        "  return replies[1].choices[0].message.content;\n}\n"
    )
    with FakeVendor() as azure:
        set_all(monkeypatch, keys | {"AZURE_OPENAI_ENDPOINT": azure.url})
        project = committed(tmp_path, "agent.mjs", f"{vendor.url}/v1", source)
        assert project.check("--all").suite["calls"]["live"] == 10
    for server, own in zip((vendor, azure), keys.values(), strict=True):
        assert [[key for key in keys.values() if key in str(c.headers)] for c in server.calls] == [[own]] * 5


def test_ai_sdk_does_not_retry_what_was_retried(tmp_path, vendor):
    vendor.intercept = lambda call: Reply(503, {"error": {"code": 503, "message": "busy"}})
    project = committed(tmp_path, "gemini_agent.mjs", {"gemini": vendor.url}, golden=GOLDEN.splitlines()[0])
    assert "busy" in project.check("--all").text
    assert len(vendor.calls) == 2 * 5  # each side


def test_every_python_http_library_is_rerouted(tmp_path, vendor):
    source = """
import asyncio, json, aiohttp, httpx, requests, urllib.request, urllib3
URL = "https://api.groq.com/openai/v1/chat/completions"
async def later(body):
    async with aiohttp.ClientSession() as session, httpx.AsyncClient() as client:
        return [await (await session.post(URL, json=body)).json(), (await client.post(URL, json=body)).json()]
def answer(query):
    body = {"model": "toy", "messages": [{"role": "user", "content": query}]}
    replies = [
        *asyncio.run(later(body)),
        httpx.Client(proxy="http://127.0.0.1:9").post(URL, json=body).json(),
        requests.post(URL, json=body).json(),
        urllib3.request("POST", URL, json=body).json(),
        json.load(urllib.request.urlopen(URL, json.dumps(body).encode())),
    ]
    return " ".join({reply["choices"][0]["message"]["content"] for reply in replies})
"""
    project = committed(tmp_path, "agent.py", {"api.groq.com": vendor.url}, source, GOLDEN.splitlines()[-1])
    result = project.check("--all")
    assert (result.table, result.suite["calls"]["live"]) == ({"returns": (1, 1)}, 6), result.text
    assert [call.path for call in vendor.calls] == ["/openai/v1/chat/completions"] * 6


def test_real_ollama(tmp_path, monkeypatch):
    source = (
        "import ollama\n"
        "SYSTEM = dict(role='system', content='{}Answer the question.')\n"
        "def answer(question):\n"
        "    messages, stream = [SYSTEM, dict(role='user', content=question)], question.endswith('.')\n"
        "    options = dict(temperature=0, num_predict=24, num_thread=1)\n"
        "    reply = ollama.chat('smol', messages, options=options, stream=stream)\n"
        "    return ''.join(each.message.content for each in (reply if stream else [reply]))\n"
    )
    golden = "".join(
        f"- {{query: '{q}', expected_patterns: [Pip]}}\n"
        for q in ("What is your name?", "Tell me your name.")
    )
    with ollama_server(tmp_path) as url:
        monkeypatch.setenv("OLLAMA_HOST", url)
        project = committed(tmp_path, "agent.py", None, source.format("Your name is Pip. "), golden)
        project.write("agent.py", source.format(""))
        result = project.check()
    assert (result.verdict, result.table) == ("regression", {"golden": (2, 0)}), result.text
    assert result.suite["calls"]["live"] == 4
    assert (
        result.suite["usage"]["baseline"]["input_tokens"]
        > result.suite["usage"]["candidate"]["input_tokens"]
        > 0
    )
