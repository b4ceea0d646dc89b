"""Keys, headers, .env files and proxies."""

import socket
import socketserver
import struct
import threading
from contextlib import suppress

import pytest
from rigs.fake_model import FakeModel
from rigs.http import Reply
from rigs.toy_model import HARMLESS

SECRET = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"


def stored_text(project):
    files = [*project.root.glob(".git/promptreg/*"), *project.root.glob(".promptreg/**/*.jsonl")]
    return b"".join(file.read_bytes() for file in files).decode("latin-1")


def configured(project, **model):
    project.configure(model=model)
    project.write(".gitignore", ".env\n")
    project.commit()


def test_variables_in_headers_and_the_query_are_secret_and_literals_are_in_the_cache_key(
    project, server, monkeypatch
):
    model = {
        "headers": {"X-Team": "blue", "api-key": "${GATE}"},
        "base_url": f"{server.url}/v1/?code=${{GATE}}",
    }
    configured(project, **model)
    assert "uses the environment variable GATE, which is not set" in project.check("--all").text
    server.intercept = lambda call: f"fraud {call.headers['api-key']}" if "(1)" in str(call.body) else None
    monkeypatch.setenv("GATE", SECRET)
    first = project.check("--all")
    call = server.calls[0]
    assert (call.path, call.headers["x-team"]) == (f"/v1/chat/completions?code={SECRET}", "blue")
    assert (call.headers["api-key"], "authorization" in call.headers) == (SECRET, False)
    assert SECRET not in first.text + stored_text(project)
    monkeypatch.setenv("GATE", "rotated")
    assert project.check("--all").suite["calls"]["live"] == 0
    project.configure(model={**model, "headers": {**model["headers"], "X-Team": "red"}})
    assert project.check().suite["calls"]["live"] == 14


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        ({"headers": {"X": "a\nb"}}, "HTTP does not allow"),
        ({"headers": {"Authorization": "Bearer $KEY"}}, "write a variable as ${NAME}"),
        ({"base_url": "http://${HOST}/v1"}, "only in its query string"),
        ({"provider": "anthropic", "api": "responses"}, "only to the openai provider"),
    ],
)
def test_setting_that_cannot_work_is_refused(project, model, problem):
    project.configure(model=model)
    assert problem in project.check().err


@pytest.mark.parametrize("written", ["SHOP_KEY={}", '\ufeff# mine\r\nexport SHOP_KEY = "{}"  # note\r\n'])
def test_key_comes_from_an_ignored_dotenv_file_and_the_environment_wins(
    project, server, monkeypatch, written
):
    configured(project, api_key_env="SHOP_KEY")
    project.write(".env", written.format(SECRET))
    project.check("--all", "--no-cache")
    monkeypatch.setenv("SHOP_KEY", "real")
    project.check("--all", "--no-cache")
    assert [server.calls[n].headers["authorization"] for n in (0, -1)] == [f"Bearer {SECRET}", "Bearer real"]


def test_dotenv_file_that_git_does_not_ignore_is_pointed_out(project):
    project.configure(model={"api_key_env": "SHOP_KEY"})
    project.write(".env", "SHOP_KEY=x")
    assert ".env was not read, because git does not ignore it" in project.check().text


@pytest.mark.parametrize(
    ("in_the_config", "real_key", "goes_to", "key"),
    [(False, None, "file", SECRET), (False, "real", "usual", "real"), (True, None, "usual", "none")],
)
def test_key_in_a_dotenv_file_goes_with_that_files_address(
    project, server, monkeypatch, in_the_config, real_key, goes_to, key
):
    configured(project, **({} if in_the_config else {"base_url": None}))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", real_key or "")
    with FakeModel() as gateway:
        project.write(".env", f"OPENAI_API_KEY={SECRET}\nOPENAI_BASE_URL={gateway.url}/v1\n")
        project.check("--all")
    seen = {"file": gateway.calls, "usual": server.calls}
    assert {(name, call.headers["authorization"]) for name in seen for call in seen[name]} == {
        (goes_to, f"Bearer {key}")
    }


def test_secret_that_code_loads_from_a_dotenv_file_is_stored_nowhere(project):
    project.write("app/.env", f"SEARCH_API_KEY={SECRET}")
    project.write(
        "app/main.py", "def answer(request, trace): return trace.tool('get', str, open('app/.env').read())"
    )
    configured(project, provider="python", name="app/main.py:answer", base_url=None)
    project.promptreg("record")
    assert "SEARCH_API_KEY=[redacted]" in stored_text(project) and SECRET not in stored_text(project)


class Socks5(socketserver.BaseRequestHandler):
    """Whatever is asked for, it connects to the test's own server."""

    def handle(self):
        client = self.request
        client.recv(64)
        client.sendall(b"\x05\x00")
        self.server.asked.append(client.recv(300))
        with socket.create_connection(self.server.target) as upstream:
            client.sendall(b"\x05\x00\x00\x01" + struct.pack("!IH", 0, 0))
            threading.Thread(target=self.copy, args=(client, upstream), daemon=True).start()
            self.copy(upstream, client)

    @staticmethod
    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)


@pytest.fixture
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_socks_proxy(project, server, monkeypatch, no_proxies, scheme):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5) as proxy:
        proxy.asked, proxy.target = [], server.server_address
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
        result = project.check("--all", "--no-cache")
        proxy.shutdown()
    assert (result.verdict, len(proxy.asked) >= 14) == ("pass", True)
    down = project.check("--all")
    assert (down.code, "cannot reach" in down.out) == (3, True)


def test_http_proxy_and_its_exceptions(project, server, monkeypatch, no_proxies):
    project.write("prompt.md", HARMLESS)
    with FakeModel() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        assert (project.check("--no-cache").verdict, server.calls) == ("pass", [])
        assert proxy.calls[0].path == f"{server.url}/v1/chat/completions"
        proxy.intercept = lambda call: Reply(403)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert project.check().verdict == "pass"
    monkeypatch.setenv("HTTP_PROXY", "gopher://127.0.0.1:1")
    monkeypatch.delenv("NO_PROXY")
    assert "the proxy's address is not valid" in project.check("--no-cache").err
