"""The proxy does not change what is measured."""

import time

import pytest
from rigs.fake_model import completion, messages_of
from rigs.http import Reply
from rigs.router_app import COLLAPSED, WHOLE, RouterApp, outputs, said
from rigs.toy_model import BASELINE, HARMLESS, REGRESSION

from promptreg_action.protocols.headers import shaping
from promptreg_action.subjects.application.outputs import without_the_query

slow = pytest.mark.slow
WITH_HEADERS = "def answer(query): return ask(read('prompt.md'), query, {})"
IMPATIENT = (
    "def answer(query):\n    try: return ask(read('prompt.md'), query, timeout={})\n"
    "    except OSError: return 'Sorry'"
)
WITH_A_TITLE = """
def answer(query):
    label = ask(read('prompt.md'), query)
    try: ask('Write a title.', query)
    except OSError: pass
    return {}
"""


@pytest.mark.parametrize(
    "name",
    [
        "x-portkey-config",
        "x-portkey-virtual-key",
        "azureml-model-deployment",
        "ai-language-model-id",
        "x-routing-key",
        "x-max-tokens",
    ],
)
def test_header_that_may_pick_the_model_is_in_the_key(name):
    assert shaping({name: "a"}) == {name: "a"}


def test_headers_for_logins_tracing_retries_and_versions_are_not():
    names = (
        "authorization x-api-key api-key x-goog-api-key helicone-auth x-portkey-api-key openai-organization "
        "traceparent sentry-trace baggage x-request-id x-amzn-trace-id "
        "x-portkey-trace-id x-client-request-id "
        "x-stainless-retry-count idempotency-key user-agent "
        "x-stainless-package-version x-portkey-package-version "
        "accept accept-language sec-fetch-mode content-type http-referer x-title anthropic-version"
    )
    assert shaping(dict.fromkeys(names.split(), "a")) == {}


@slow
def test_change_to_a_header_is_measured_and_its_value_is_not_stored(blank, server):
    server.intercept = lambda call: (
        "unknown"
        if "cheap" in call.headers["x-route"] and "stolen" in messages_of(call)[1]["content"]
        else None
    )
    headers = "{'x-route': read('route'), 'traceparent': os.urandom(8).hex()}"
    app = RouterApp(blank, server, WITH_HEADERS.format(headers), files={"route": "careful-route"})
    blank.write("route", "cheap-route")
    result = app.check()
    assert (result.table, "x-route" in str(result.suite["sent"])) == (COLLAPSED, True)
    assert (app.check().table, server.calls) == (COLLAPSED, [])
    assert b"cheap-route" not in (blank.root / ".git/promptreg/cache.sqlite").read_bytes()


@slow
def test_reply_that_our_retries_made_late_is_an_error_and_is_not_cached(blank, server):
    limited = set()

    def throttle_once(call):
        if "(1)" in (text := str(call.body)) and "refund please" in text and text not in limited:
            limited.add(text)
            return Reply(429, {}, {"retry-after": "1.2"})
        return None

    server.intercept = throttle_once
    app = RouterApp(blank, server, IMPATIENT.format(0.7), app={"retries": 1})
    result = app.check(HARMLESS)
    assert (result.verdict, "Sorry" in outputs(result)) == ("inconclusive", False)
    assert "stopped waiting while promptreg was retrying" in result.case("billing-1")["baseline"]["error"]
    assert (app.check().table, len(server.calls)) == (WHOLE, 2)


@slow
def test_reply_that_the_model_made_late_is_late_from_the_cache_too(blank, server):
    server.intercept = lambda call: time.sleep(
        1.2 * ("message, please" in str(call.body) and "stolen (1)" in str(call.body))
    )
    app = RouterApp(blank, server, IMPATIENT.format(0.7))
    for calls in (12, 0):
        result = app.check(HARMLESS)
        assert (result.verdict, outputs(result)[0], len(server.calls)) == ("regression", "Sorry", calls)


@slow
@pytest.mark.parametrize(
    ("ending", "returned"),
    [
        ("filtered", "label"),
        ("filtered", "{'fraud': 'F', 'billing': 'B'}[label]"),
        (404, "label"),
        (500, "label"),
        ("cut off", "label"),
    ],
)
def test_how_a_side_call_ended_is_not_how_the_case_ended(blank, server, ending, returned):
    def title(call):
        if "title" not in str(call.body):
            return None
        if ending == "filtered":
            return Reply(400, {"error": {"code": "content_filter"}})
        return completion(call, "A ti", cut_off=True) if ending == "cut off" else Reply(ending, {})

    server.intercept = title
    app = RouterApp(blank, server, WITH_A_TITLE.format(returned))
    blank.write(
        "golden.jsonl",
        blank.read("golden.jsonl")
        .replace('"expected": "fraud"', '"expected": ["fraud", "F"]')
        .replace('"expected": "billing"', '"expected": ["billing", "B"]'),
    )
    result = app.check(HARMLESS)
    assert (result.verdict, result.table, "cut off" in said(result)) == ("pass", WHOLE, False)


@slow
def test_failed_answer_after_an_outage_of_a_later_step_is_an_error(blank, server):
    server.intercept = lambda call: Reply(500, {}) if "title" in str(call.body) else None
    result = RouterApp(blank, server, WITH_A_TITLE.format("label")).check(REGRESSION)
    assert (result.verdict, "HTTP 500" in result.case("fraud-1")["candidate"]["error"]) == (
        "inconclusive",
        True,
    )


@slow
def test_refusal_of_the_call_that_gives_the_answer_still_counts(blank, server):
    server.intercept = lambda call: (
        Reply(400, {"error": {"code": "content_filter"}}) if "message, please" in str(call.body) else None
    )
    result = RouterApp(blank, server, IMPATIENT.format(60)).check(HARMLESS)
    assert result.case("fraud-1")["candidate"]["failed_checks"] == ["refused"]


@slow
def test_calls_in_the_background_belong_to_no_other_case(blank, server):
    code = (
        "import threading\ndef later(query):\n    try: ask('Summarise.', query)\n    except OSError: pass\n"
    )
    code += "def answer(query):\n    label = ask(read('prompt.md'), query)\n"
    code += "    for n in range(8): threading.Timer(n / 2000, later, [query]).start()\n    return label"
    result = RouterApp(blank, server, code).check(HARMLESS)
    assert (result.verdict, result.table) == ("pass", WHOLE)


@slow
def test_model_that_repeats_a_path_reaches_the_copy_that_asked(blank, server):
    server.intercept = lambda call: (
        messages_of(call)[0]["content"] if "/prompt.md" in str(call.body) else None
    )
    app = RouterApp(blank, server, "def answer(q): return ask(read(ask(os.path.abspath('prompt.md'), q)), q)")
    assert [(app.check(REGRESSION).table, len(server.calls)) for _ in range(2)] == [
        (COLLAPSED, 18),
        (COLLAPSED, 0),
    ]


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        ('{"messages": ["Why?", "Because."]}', "Because."),
        (
            '{"messages": [{"kwargs": {"content": "Why?"}}, {"kwargs": {"content": [{"text": "So."}]}}]}',
            "So.",
        ),
        ('[{"role": "user", "content": "Why?"}, {"role": "assistant", "content": "So."}]', "So."),
        (
            '{"messages": [["user", "Why?"], "a tool", "So."], "intent": "ask"}',
            '{"messages": ["So."], "intent": "ask"}',
        ),
        ('{"input": "Why?", "output": "So."}', '{"input": "", "output": "So."}'),
        ('["Why?", "How come?"]', '["Why?", "How come?"]'),
        ('{"query": "Why?"}', '{"query": "Why?"}'),
        ('{"messages": 3}', '{"messages": 3}'),
    ],
)
def test_query_is_kept_out_of_a_frameworks_result(output, answer):
    assert without_the_query(output, "Why?") == answer


@slow
@pytest.mark.parametrize(
    ("entry", "statement"), [("bot/agent.py", "from .rules"), ("src/bot/flows/agent.py", "from ..rules")]
)
def test_function_in_a_package_without_an_init_file(blank, server, entry, statement):
    rules = entry.partition("bot")[0] + "bot/rules.py"
    code = f"from llm import ask\n{statement} import TEXT\ndef answer(query): return ask(TEXT, query)"
    app = RouterApp(
        blank, server, files={entry: code, rules: f"TEXT = {BASELINE!r}"}, app={"call": f"{entry}:answer"}
    )
    blank.write(rules, f"TEXT = {REGRESSION!r}")
    assert app.check().table == COLLAPSED
