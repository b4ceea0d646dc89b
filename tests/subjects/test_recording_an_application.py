"""A recording replays, or `record` says that it will not, and why."""

import pytest
from rigs.http import Reply
from rigs.router_app import COLLAPSED, PLAIN, RouterApp
from rigs.toy_model import REGRESSION

pytestmark = pytest.mark.slow

SENDS = "def answer(query): return ask(read('prompt.md') + {}, query)"
FETCHES = "import urllib.request\nurllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + {!r}).read()\n"


def recorded(blank, server, code, **options):
    server.intercept = lambda call: None if call.body else Reply(200, {"data": []})
    app = RouterApp(blank, server, code, **options)
    blank.write("prompt.md", REGRESSION)
    blank.write("promptreg.yaml", blank.read("promptreg.yaml") + "    blame_calls: 0\n")
    return app, blank.promptreg("record")


@pytest.mark.parametrize(
    "code",
    [SENDS.format("__file__"), SENDS.format("str(set('abcdefgh'))"), FETCHES.format("/models") + PLAIN],
    ids=["its own path", "the order of a set", "a list of models"],
)
def test_it_replays(blank, server, code):
    app, result = recorded(blank, server, code)
    assert (result.code, "replay" in result.text) == (0, False)
    assert (app.check(None, "--offline").table, server.calls) == (COLLAPSED, [])


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (SENDS.format("f' Run {os.getpid()}'"), "whose nearest request differs"),
        (
            "def answer(q): return ask(read('prompt.md'), q, seed=os.getpid())",
            "other tools, settings or headers",
        ),
        (FETCHES.format("/files") + PLAIN, "not in the recording"),
    ],
)
def test_record_says_why_it_will_not_replay(blank, server, code, cause):
    _, result = recorded(blank, server, code)
    assert (result.code, "It will not replay with --offline" in result.text, cause in result.text) == (
        3,
        True,
        True,
    )


def test_reply_that_looks_like_a_secret_is_named_as_the_cause(blank, server):
    RouterApp(blank, server, "def answer(query): return ask(read('prompt.md'), query).split()[0]")
    server.intercept = lambda call: 'fraud {"password": "yours"}' if "(1)" in str(call.body) else None
    result = blank.promptreg("record")
    assert (result.code, "leaves out 2 model calls with text that looks like a secret" in result.text) == (
        3,
        True,
    )


def test_record_names_what_another_day_or_computer_would_change(blank, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", f"{server.url}/v1")
    _, result = recorded(blank, server, SENDS.format("time.strftime('%Y-%m-%d')"), app={"upstream": None})
    assert (result.code, "only where OPENAI_API_BASE names" in result.text, "only today" in result.text) == (
        0,
        True,
        True,
    )


def test_new_recording_does_not_serve_a_request_with_another_header(blank, server):
    app, _ = recorded(blank, server, PLAIN)
    app.write_code("def answer(query): return ask(read('prompt.md'), query, {'x-route': 'cheap'})")
    assert app.check(None, "--offline").verdict == "inconclusive"
