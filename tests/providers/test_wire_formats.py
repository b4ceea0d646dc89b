"""Each wire format, streamed and not, against the vendors' own SDKs."""

import base64
import json
from importlib import import_module

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs.fake_model import completion, query_of, stream
from rigs.http import Reply
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS

from promptreg_action.protocols.streams import events_in

KEY = "sk-test-0123456789abcdef"
FORMATS = {"chat": {}, "responses": {"api": "responses"}, "messages": {"provider": "anthropic"}}
PNG, PDF = b"\x89PNG\r\n\x1a\npixels", b"%PDF-1.4 pages"
PNG_64, PDF_64 = (base64.b64encode(content).decode() for content in (PNG, PDF))
PNG_URL, PDF_URL = f"data:image/png;base64,{PNG_64}", f"data:application/pdf;base64,{PDF_64}"
SCHEMA = {"type": "object", "properties": {}}
SYSTEM, EARLIER = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Find it."}
every_format = pytest.mark.parametrize("name", FORMATS)
streamed_or_not = pytest.mark.parametrize("params", [{}, {"stream": True}], ids=["whole", "streamed"])


def through_the_sdk(name, url, params):
    """The request of the contract test, as each vendor's documentation would write it. Gives the text."""
    sdk = import_module("anthropic" if name == "messages" else "openai")  # slow, so only when needed
    options = {"default_headers": {"X-Team": "blue"}, "default_query": {"api-version": "1"}}
    call = {"name": "find", "arguments": '{"id": 7}'}
    if name == "chat":
        parts = [
            {"type": "text", "text": "Read "},
            {"type": "image_url", "image_url": {"url": PNG_URL}},
            {"type": "file", "file": {"filename": "b.pdf", "file_data": PDF_URL}},
        ]
        used = {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": "c1", "type": "function", "function": call}],
        }
        result = {"role": "tool", "content": "found", "tool_call_id": "c1"}
        reply = sdk.OpenAI(base_url=f"{url}/v1", **options).chat.completions.create(
            model="toy",
            messages=[SYSTEM, EARLIER, used, result, {"role": "user", "content": parts}],
            tools=[{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}],
            max_tokens=9,
            response_format={"type": "json_schema", "json_schema": {"name": "r", "schema": SCHEMA}},
            **params,
        )
        if not params:
            return reply.choices[0].message.content
        return "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
    if name == "responses":
        parts = [
            {"type": "input_text", "text": "Read "},
            {"type": "input_image", "image_url": PNG_URL, "detail": "auto"},
            {"type": "input_file", "filename": "b.pdf", "file_data": PDF_URL},
        ]
        used = {"type": "function_call", "call_id": "c1", **call}
        result = {"type": "function_call_output", "call_id": "c1", "output": "found"}
        reply = sdk.OpenAI(base_url=f"{url}/v1", **options).responses.create(
            model="toy",
            input=[SYSTEM, EARLIER, used, result, {"role": "user", "content": parts}],
            tools=[{"type": "function", "name": "find", "parameters": SCHEMA, "strict": False}],
            max_output_tokens=9,
            text={"format": {"type": "json_schema", "name": "r", "schema": SCHEMA}},
            **params,
        )
        return (list(reply)[-1].response if params else reply).output_text
    parts = [
        {"type": "tool_result", "tool_use_id": "c1", "content": "found"},
        {"type": "text", "text": "Read "},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG_64}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF_64}},
    ]
    used = {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {"id": 7}}],
    }
    reply = sdk.Anthropic(base_url=url, **options).messages.create(
        model="toy",
        system="Be brief.",
        messages=[EARLIER, used, {"role": "user", "content": parts}],
        tools=[{"name": "find", "input_schema": SCHEMA}],
        max_tokens=9,
        output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
        **params,
    )
    if not params:
        return reply.content[1].text
    return "".join(event.delta.text for event in reply if event.type == "content_block_delta")


@every_format
@streamed_or_not
def test_request_and_answer_are_those_of_the_sdk(blank, server, monkeypatch, name, params):
    variables = {"OPENAI_API_KEY": KEY, "OPENAI_ORG_ID": "org", "OPENAI_PROJECT_ID": "shop"}
    variables |= {
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "ANTHROPIC_CUSTOM_HEADERS": "X-Extra: 1",
        "OPENAI_CUSTOM_HEADERS": "X-Extra: 1",
    }
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value)
    server.intercept = lambda call: "a caf\u00e9\u2028"
    prompt = {"system": "Be brief.", "user": "{{ query }} {{ a }} {{ b }}", "tools": [{"name": "find"}]}
    history = [
        EARLIER,
        {"role": "assistant", "tool_calls": [{"id": "c1", "name": "find", "arguments": {"id": 7}}]},
        {"role": "tool", "content": "found"},
    ]
    files = {"a": "file://a.png", "b": "file://b.pdf"}
    for path, content in {"prompt.json": json.dumps(prompt), "a.png": PNG, "b.pdf": PDF}.items():
        blank.write(path, content)
    blank.write_cases([{"query": "Read", "vars": files, "history": history, "expected_patterns": "caf"}])
    form = {"type": "json_schema", "json_schema": {"name": "r", "schema": SCHEMA}}
    model = {**FORMATS[name], "base_url": f"{server.url}/v1?api-version=1", "headers": {"X-Team": "blue"}}
    blank.configure(
        prompt="prompt.json", model={**model, "params": {"max_tokens": 9, "response_format": form, **params}}
    )
    (case,) = blank.check().suite["cases"]
    assert case["candidate"]["output"] == through_the_sdk(name, server.url, params)
    compared = (
        "authorization",
        "x-api-key",
        "anthropic-version",
        "openai-organization",
        "openai-project",
        "x-team",
        "x-extra",
    )
    ours, theirs = (
        (call.path, call.body, [call.headers.get(key) for key in compared]) for call in server.calls
    )
    assert ours == theirs


@every_format
@streamed_or_not
def test_verdict_tool_calls_usage_and_cut_off(project, server, name, params):
    def answer(call):
        if "(2)" in query_of(call) and "new card" in query_of(call):
            return completion(call, "", tool=("lock", {"card": "a b"}), cut_off=True)
        return None

    server.intercept = answer
    project.configure(model={**FORMATS[name], "params": params})
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    result = project.check()
    outcome = result.case("cards-2")["candidate"]
    assert (result.verdict, outcome["truncated"]) == ("false_improvement", True)
    assert outcome["tool_calls"] == [{"name": "lock", "arguments": {"card": "a b"}}]
    assert list(result.suite["usage"]["candidate"].values())[:2] == [140, 28]


@every_format
@pytest.mark.parametrize("trouble", ["breaks off", "error event"])
def test_stream_that_does_not_finish_is_retried_and_never_graded(project, server, name, trouble):
    def first_time_badly(call):
        if sum(each.body == call.body for each in server.calls) > 1:
            return None
        events = events_in(completion(call, "wrong").body)[: 1 if name == "responses" else 3]
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}
        return stream([*events, *[error] * (trouble == "error event")], named=False)

    server.intercept = first_time_badly
    project.configure(model={**FORMATS[name], "params": {"stream": True}})
    assert project.check().table["fraud"] == (4, 4)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=9), max_size=2), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["data:", "data: ", ": keep-alive\ndata: ", "event: x\nid: 1\ndata: "]),
    st.text(max_size=20),
)
def test_events_survive_any_framing_and_garbage_is_a_value_error(events, newline, opening, garbage):
    text = "".join(f"{opening}{json.dumps(event, ensure_ascii=False)}\n\n" for event in events)
    assert events_in(text.replace("\n", newline)) == events
    try:
        assert all(isinstance(event, dict) for event in events_in(f"{text}data:{garbage}"))
    except ValueError:
        assert garbage.strip()


def test_reply_that_failed_schema_enforcement_is_an_error(project, server):
    body = {"content": [{"type": "text", "text": "wrong"}], "stop_reason": "schema_enforcement_failed"}
    server.intercept = lambda call: Reply(200, body) if "please." in str(call.body) else None
    project.configure(model=FORMATS["messages"])
    project.commit()
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.verdict, "did not match the schema" in result.out) == ("inconclusive", True)


def test_anthropic_gets_sampling_parameters_under_the_version_that_takes_them(project, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    model = {**FORMATS["messages"], "params": {"temperature": 0, "stop": "x", "tool_choice": "required"}}
    project.configure(model=model)
    project.commit()
    assert project.check("--all").code == 0
    call = server.calls[0]
    assert (call.headers["anthropic-version"], call.headers["x-api-key"]) == ("2023-06-01", KEY)
    assert (call.body["stop_sequences"], call.body["tool_choice"]) == (["x"], {"type": "any"})
    server.calls.clear()
    for more, problem in (
        ({"headers": {"anthropic-version": "2026-10-21"}}, "rejects `temperature`"),
        ({"params": {"response_format": {"type": "json_object"}}}, "only with a JSON schema"),
    ):
        project.configure(model={**model, **more})
        result = project.check()
        assert (result.code, problem in result.text, server.calls) == (2, True, [])


def test_cache_markers_reach_anthropic_and_cached_tokens_have_their_own_price(project, server):
    marker = {"cache_control": {"type": "ephemeral"}}
    prompt = {
        "messages": [{"role": "system", "content": "Long.", **marker}],
        "tools": [{"name": "f", **marker}],
    }
    usage = {
        "input_tokens": 1,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 10,
        "output_tokens": 0,
    }
    server.intercept = lambda call: Reply(200, {**completion(call, "fraud").body, "usage": usage})
    project.write("prompt.json", json.dumps(prompt))
    prices = {"input": 1e6, "output": 0, "cached_input": 1e5, "cache_write": 2e6}
    project.configure(prompt="prompt.json", model={**FORMATS["messages"], "prices": prices})
    project.commit()
    for _ in ("live", "cached"):
        assert project.check("--all").suite["usage"]["candidate"]["cost"] == pytest.approx(14 * (1 + 10 + 20))
    body = server.calls[0].body
    assert (body["system"], body["tools"][0]["cache_control"]) == (
        [{"type": "text", "text": "Long.", **marker}],
        marker["cache_control"],
    )
