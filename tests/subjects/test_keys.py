"""A key goes only to the server that it was meant for, and is in nothing that is printed or stored."""

import pytest
from rigs.fake_model import FakeModel
from rigs.router_app import WHOLE, RouterApp
from rigs.toy_model import HARMLESS

import promptreg_action
from promptreg_action.commands import suites
from promptreg_action.protocols.anthropic import ANTHROPIC
from promptreg_action.protocols.openai import OPENAI

pytestmark = pytest.mark.slow

KEY, SECRET = "made-up-gateway-key", "made-up-search-secret"
THROUGH = "def answer(query): return ask(read('prompt.md'), query, variable={!r})"


@pytest.fixture(autouse=True)
def vendor(monkeypatch):
    """Stands in for the vendors' own servers, so that no request can leave this computer."""
    with FakeModel() as fake:
        monkeypatch.setattr(OPENAI, "default_url", f"{fake.url}/v1")
        monkeypatch.setattr(ANTHROPIC, "default_url", fake.url)
        yield fake
    assert fake.calls == []


def logins(server):
    return {call.headers["authorization"] for call in server.calls}


@pytest.mark.parametrize("read", ["OPENAI_API_BASE", "OPENAI_BASE_URL"])
def test_gateway_in_the_other_variable_gets_the_calls(blank, server, monkeypatch, read):
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    result = RouterApp(blank, server, THROUGH.format(read), app={"upstream": None}).check(HARMLESS)
    assert (result.table, logins(server)) == (WHOLE, {f"Bearer {KEY}"})


@pytest.mark.parametrize(
    ("variable", "ending"), [("ANTHROPIC_API_URL", ""), ("ANTHROPIC_API_BASE", "/v1/messages")]
)
def test_anthropics_other_variables(blank, server, monkeypatch, variable, ending):
    monkeypatch.setenv(variable, f"{server.url}/gateway{ending}")
    code = (
        "import urllib.request\ndef answer(query):\n"
        "    body = {'messages': [{'role': 'user', 'content': query}]}\n"
    )
    code += (
        f"    urllib.request.urlopen(os.environ[{variable!r}] + '/v1/messages', "
        "json.dumps(body).encode())\n    return 'fraud'"
    )
    RouterApp(blank, server, code, app={"upstream": None}).check(HARMLESS)
    assert {call.path for call in server.calls} == {"/gateway/v1/messages"}


def test_two_variables_keep_their_two_servers(blank, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/first")
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/second")
    code = "def answer(q): return ask('One', q) and ask(read('prompt.md'), q, variable='OPENAI_API_BASE')"
    RouterApp(blank, server, code, app={"upstream": None}).check(HARMLESS)
    sent = {(call.path.split("/")[1], call.body["messages"][0]["content"] == "One") for call in server.calls}
    assert sent == {("first", True), ("second", False)}


@pytest.mark.parametrize("where_the_key_is", [".env", ".env.local", "the environment"])
def test_gateway_in_an_ignored_file_gets_the_calls(blank, server, monkeypatch, where_the_key_is):
    files = {".env": "", ".env.local": f"OPENAI_API_BASE={server.url}/v1\n"}
    if where_the_key_is in files:
        files[where_the_key_is] += f"OPENAI_API_KEY={KEY}\n"
    else:
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
    result = RouterApp(blank, server, ignored=files, app={"upstream": None}).check(HARMLESS)
    assert (result.table, logins(server)) == (WHOLE, {f"Bearer {KEY}"})


def test_gateway_in_a_tracked_file_is_neither_trusted_nor_passed_over(blank, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    files = {".env": f"OPENAI_BASE_URL={server.url}/v1"}
    result = RouterApp(blank, server, files=files, app={"upstream": None}).check(HARMLESS)
    assert (result.code, "as `upstream`" in result.err, server.calls) == (2, True, [])


@pytest.mark.parametrize(
    ("path", "line", "secret"),
    [
        (".env.production", "SEARCH_API_KEY={}", SECRET),
        ("web/.env.local", "DB_PASS='{}'", SECRET),
        (".envrc", "use nix\nexport HOOK=http://127.0.0.1/{}", "T0a1b2c3d4e5f6g7h8i9j0k"),
    ],
)
def test_secret_in_any_ignored_env_file_is_never_stored(blank, server, path, line, secret):
    code = f"def answer(query): return ask(read('prompt.md') + read({path!r}), query)"
    RouterApp(blank, server, code, ignored={path: line.format(secret)})
    blank.write("prompt.md", HARMLESS)
    printed = blank.promptreg("record").text + blank.promptreg("check", "-v").text
    stored = [*blank.root.glob(".git/promptreg/*"), *blank.root.glob(".promptreg/*/*")]
    assert (len(stored), secret in printed) == (3, False)
    assert [file.name for file in stored if secret.encode() in file.read_bytes()] == []


@pytest.mark.parametrize(
    ("way", "code", "app"),
    [
        ("call", "raise ValueError(read('.env.local'))", {}),
        ("call", "def answer(query): raise ValueError(read('.env.local'))", {}),
        ("start", "sys.exit('x' * 180 + read('.env.local'))", {}),
        ("run", "def answer(query): return read('.env.local')", {"answer": "$.reply"}),
        ("call", "", {"reset": "cat .env.local; false"}),
        ("call", "", {"setup": "cat $PROMPTREG_CHECKOUT/.env.local; false"}),
    ],
    ids=["import", "every case", "start", "no answer", "reset", "setup"],
)
def test_error_holds_no_secret(blank, server, way, code, app):
    ignored, redact = {".env.local": f"A_KEY={SECRET} card 4242"}, {"patterns": ["4242"]}
    result = RouterApp(blank, server, code, way=way, ignored=ignored, app=app, redact=redact).check(HARMLESS)
    assert (result.code, "A_KEY=" in result.err, SECRET[:9] in result.text, "4242" in result.text) == (
        2,
        True,
        False,
        False,
    )


def test_error_of_the_baseline_or_from_the_python_interface_holds_no_secret(blank, server):
    app = RouterApp(
        blank, server, "raise ValueError(read('.env.local'))", ignored={".env.local": f"A_KEY={SECRET}"}
    )
    blank.write("prompt.md", HARMLESS)
    with pytest.raises(promptreg_action.UserError, match="A_KEY=") as raised:
        promptreg_action.check(blank.root)
    app.write_code(THROUGH.format("OPENAI_BASE_URL"))
    shown = app.check().out
    assert ("A_KEY=" in shown, SECRET in shown + str(raised.value)) == (True, False)


def test_crash_holds_no_secret(project, monkeypatch):
    monkeypatch.setenv("SEARCH_TOKEN", SECRET)
    monkeypatch.setattr(suites, "evaluate_all", lambda *_, **__: {}[SECRET])
    result = project.check("--all")
    assert (result.code, "KeyError: '[redacted]'" in result.err) == (4, True)
