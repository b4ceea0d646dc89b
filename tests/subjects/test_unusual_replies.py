"""Replies that an application has to handle itself, and that are easily misread."""

import json

import pytest
from rigs.fake_model import completion
from rigs.http import Reply
from rigs.toy_model import HARMLESS

SOURCE = """
import json, os, urllib.error, urllib.request
def post(route, **body):
    base = os.environ["ANTHROPIC_BASE_URL" if route.startswith("/v1") else "OPENAI_BASE_URL"]
    return urllib.request.urlopen(base + route, json.dumps({"model": "toy", **body}).encode())
def user(text): return {"role": "user", "content": text}
def claude(*messages, **more): return json.load(post("/v1/messages", messages=messages, **more))
def said(reply): return reply["content"][-1]["text"]
"""


def message(text, reason="end_turn"):
    return Reply(200, {"id": "m1", "content": [{"type": "text", "text": text}], "stop_reason": reason})


@pytest.fixture
def check(blank, server):
    def run(source, **app):
        blank.write("app.py", SOURCE + source)
        blank.write_cases([{"query": "Where is my parcel?", "expected_patterns": ["depot"]}])
        upstream = {"openai": f"{server.url}/v1", "anthropic": server.url}
        blank.write_suites(
            {"s": {"app": {"call": "app.py:answer", "upstream": upstream, **app}, "golden": "golden.jsonl"}}
        )
        blank.commit()
        return blank.check("--all")

    return run


def status(result):
    return result.suite["cases"][0]["candidate"]["outcome"]


def test_paused_turn_is_no_answer_to_a_prompt(project, server):
    server.intercept = lambda call: message("Let me search", "pause_turn")
    project.configure(model={"provider": "anthropic", "name": "toy", "base_url": server.url})
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.code, "pause_turn" in result.text) == (3, True), result.text


@pytest.mark.parametrize("goes_on", [True, False])
def test_paused_turn_is_finished_only_if_the_application_continues_it(check, server, goes_on):
    paused = message("I will ask the depot where your parcel is.", "pause_turn")
    server.intercept = lambda call: message(" Found.") if len(call.body["messages"]) > 1 else paused
    source = f"""
def answer(query):
    first = claude(user(query))
    rest = said(claude(user(query), dict(role="assistant", content=first["content"]))) if {goes_on} else ""
    return said(first) + rest
"""
    assert check(source).suite["cases"][0]["candidate"]["truncated"] is not goes_on


def test_thread_is_never_started_from_the_cache(check, server):
    server.intercept = lambda call: message("At the depot.")
    source = """
def answer(query):
    first = claude(user(query), thread={"type": "create"})
    return said(claude(user("Go on"), thread={"type": "continue", "previous_message_id": first["id"]}))
"""
    assert [status(check(source, timeout=seconds)) for seconds in (98, 99)] == ["pass", "pass"]
    assert [call.body["thread"]["type"] for call in server.calls] == ["create", "continue"] * 2


@pytest.mark.parametrize(
    "discarded",
    [
        message("", "schema_enforcement_failed"),
        Reply(400, {"error": {"code": "tool_use_failed", "message": "No."}}),
    ],
)
def test_discarded_reply_that_the_application_handles_is_no_error(check, server, discarded):
    server.intercept = lambda call: message("At the depot.") if len(call.body["messages"]) > 1 else discarded
    source = """
def answer(query):
    try:
        assert claude(user(query))["stop_reason"] == "end_turn"
    except (AssertionError, urllib.error.HTTPError):
        return said(claude(user(query), user("Answer in plain words.")))
"""
    assert [status(check(source, timeout=seconds)) for seconds in (98, 99)] == ["pass", "pass"]
    assert len(server.calls) == 2


def test_policy_error_is_a_refusal_and_is_sent_once(check, server):
    server.intercept = lambda call: Reply(
        200, {"status": "failed", "error": {"code": "bio_policy", "message": "No."}}
    )
    result = check('def answer(query): return json.load(post("/responses", input=query))["output"]')
    assert (status(result), len(server.calls), "502" in result.text) == ("fail", 1, False)


def test_request_that_was_retried_in_vain_gets_one_try_when_it_is_repeated(check, server):
    server.intercept = lambda call: Reply(503, {"error": {"message": "busy"}})
    source = """
def answer(query):
    for _ in range(3):
        try:
            return said(claude(user(query)))
        except urllib.error.HTTPError as error:
            assert error.code == 503
"""
    assert ("busy" in check(source).text, len(server.calls)) == (True, 2 * (5 + 1 + 1))


def test_tokens_have_no_total_if_a_stream_has_no_count(check, server):
    def respond(call):
        reply = completion(call, "At the depot.")
        uncounted = json.dumps({"prompt_tokens": 10, "completion_tokens": 2}), "null"
        return Reply(200, reply.body.replace(*uncounted), reply.headers) if call.body["stream"] else reply

    server.intercept = respond
    source = """
def answer(query):
    for stream in (False, True):
        post("/chat/completions", messages=[user(query)], stream=stream).read()
    return "At the depot."
"""
    result = check(source, prices={"input": 1, "output": 1})
    assert result.suite["usage"]["candidate"]["input_tokens"] is None
    assert "Some replies have no token counts" in result.text
