"""Each wire format reads a reply alike whether it is streamed or not."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs.fake_vendors import chunks, converse, event_stream, gemini, ollama, writer_for
from rigs.http import Call

from promptreg_action.protocols.aws import DamagedStream, events_as_bytes, events_as_text
from promptreg_action.protocols.http_errors import classify
from promptreg_action.protocols.openai_chat import CHAT
from promptreg_action.protocols.registry import FORMATS, format_of

SAID = {"messages": [{"role": "user", "content": "Hi"}], "model": "toy"}
IN_BLOCKS = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
IN_PARTS = {"contents": [{"parts": [{"text": "Hi"}]}]}
TO_CLAUDE = SAID | {"anthropic_version": "1"}
VERTEX = "/v1/projects/p/locations/l/publishers"
REQUESTS = [
    ("/v1beta/models/toy:generateContent", IN_PARTS),
    ("/v1beta/models/toy:streamGenerateContent?alt=sse", IN_PARTS),
    (f"{VERTEX}/google/models/toy:streamGenerateContent", IN_PARTS),
    (f"{VERTEX}/anthropic/models/toy:rawPredict", TO_CLAUDE),
    (f"{VERTEX}/anthropic/models/toy:streamRawPredict", TO_CLAUDE | {"stream": True}),
    ("/openai/deployments/toy/chat/completions", SAID),
    ("/api/chat", SAID),
    ("/api/chat", SAID | {"stream": False}),
    ("/model/toy/converse", IN_BLOCKS),
    ("/model/toy/converse-stream", IN_BLOCKS),
    *(
        (f"/model/toy/{way}", body)
        for way in ("invoke", "invoke-with-response-stream")
        for body in (IN_BLOCKS, TO_CLAUDE)
    ),
]


def text_of(reply):
    body = reply.body
    return (
        events_as_text(body)
        if isinstance(body, bytes)
        else body
        if isinstance(body, str)
        else json.dumps(body)
    )


def read(path, body, reply):
    wire = format_of(path.partition("?")[0], body)
    response = wire.response_in(text_of(reply))
    return wire.read(response, body), wire.calls(response)


@pytest.mark.parametrize(("path", "body"), REQUESTS)
@settings(max_examples=10, derandomize=True, deadline=None)
@given(text=st.text(min_size=1))
def test_text_tool_calls_and_tokens_are_read(path, body, text):
    call = Call("POST", path, {}, body)
    answer, _ = read(path, body, writer_for(call)(call, text))
    assert (answer.text, answer.finish, answer.input_tokens, answer.output_tokens) == (text, "stop", 10, 2)
    _, calls = read(path, body, writer_for(call)(call, "", ("find", {"what": text})))
    assert [(each.name, each.arguments) for each in calls] == [("find", {"what": text})]
    wire = format_of(path.partition("?")[0], body)
    assert wire.described(body)["messages"] == [{"role": "user", "content": "Hi"}]


@pytest.mark.parametrize(
    ("write", "path", "body", "ending", "finish"),
    [
        (gemini, *REQUESTS[1], "MAX_TOKENS", "length"),
        (gemini, *REQUESTS[0], "RECITATION", "refused"),
        (gemini, *REQUESTS[1], "SAFETY", "refused"),
        (ollama, "/api/generate", {"model": "toy", "prompt": "Hi"}, "length", "length"),
        (converse, "/model/toy/converse", IN_BLOCKS, "guardrail_intervened", "refused"),
        (converse, "/model/toy/converse-stream", IN_BLOCKS, "max_tokens", "length"),
    ],
)
def test_reply_that_was_cut_off_or_filtered_is_not_finished(write, path, body, ending, finish):
    answer, _ = read(path, body, write(Call("POST", path, {}, body), "Half an", ending=ending))
    assert (answer.text, answer.finish) == ("Half an", finish)


@pytest.mark.parametrize(
    "written",
    [
        '{"promptFeedback": {"blockReason": "OTHER"}}',
        'data: {"promptFeedback": {"blockReason": "OTHER"}}\n\n',
    ],
)
def test_prompt_that_gemini_blocks_is_refused(written):
    wire = format_of(*REQUESTS[0])
    assert wire.read(wire.response_in(written), {}).finish == "refused"


def test_filter_reason_may_have_a_detail():
    choice = {"message": {"content": "Half"}, "finish_reason": "content_filter: RECITATION"}
    assert CHAT.read({"choices": [choice]}, {}).finish == "refused"


@pytest.mark.parametrize(("path", "body"), [REQUESTS[n] for n in (1, 6, 9, 13)])
def test_stream_that_breaks_off_is_no_answer(path, body):
    call, wire = Call("POST", path, {}, body), format_of(path.partition("?")[0], body)
    start = text_of(writer_for(call)(call, "Hello")).splitlines()[0]
    assert wire.response_in(start) == "a stream that broke off"


def test_text_models_on_bedrock_are_read():
    metrics = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 10, "outputTokenCount": 2}}
    streamed = chunks([{"generation": "Hel"}, {"generation": "lo", "stop_reason": "length", **metrics}])
    answer, _ = read("/model/meta.llama/invoke-with-response-stream", {"prompt": "Hi"}, streamed)
    assert (answer.text, answer.finish, answer.input_tokens) == ("Hello", "length", 10)
    titan = format_of("/model/amazon.titan-text/invoke", {"inputText": "Hi"})
    assert titan.read({"results": [{"outputText": "Hello", "tokenCount": 2}]}, {}).text == "Hello"
    embedding = format_of("/model/amazon.titan-embed-text/invoke", {"inputText": "Hi"})
    assert (embedding.asks_a_model({}), embedding.is_stateless({})) == (False, True)


def test_results_of_calls_with_no_id_are_matched_by_order():
    calls = [{"functionCall": {"name": "find", "args": {"n": n}}} for n in (1, 2)]
    results = [{"parts": [{"function_response": {"name": "find", "response": {"result": r}}}]} for r in "ab"]
    wire = format_of(*REQUESTS[0])
    made = wire.calls({"candidates": [{"content": {"parts": calls}}]})
    found = dict(wire.results({"contents": [{"role": "model", "parts": calls}, *results]}))
    assert [found[call.id] for call in made] == ["a", "b"]


def piece(arguments, own_id=None, name=None, **more):
    return {"id": own_id, "function": {"name": name, "arguments": arguments}, **more}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("[", "a", "f", index=0), piece("[2]", "b", "f", index=1), piece("1]", index=0)],
        [piece("[1]", "a", "f", index=0), piece("[", "b", "f", index=0), piece("2]", index=0)],
        [piece("[", "a", "f"), piece("1]"), piece("[2]", "b", "f")],
        [piece("[1]", name="f"), piece("[2]", name="f")],
        [piece("[", "a", "f", index=0), piece("1]", "a", "f", index=0), piece("[2]", "a", "f", index=1)],
        [piece("[", "a", "f", index=0), piece("1]", "b", index=0), piece("[2]", "c", "f", index=1)],
    ],
)
def test_streamed_calls_are_joined_however_they_are_numbered(pieces):
    choices = [*({"delta": {"tool_calls": [each]}} for each in pieces), {"finish_reason": "tool_calls"}]
    calls = CHAT.calls(CHAT.assemble([{"choices": [choice]} for choice in choices]))
    assert [call.arguments for call in calls] == [[1], [2]]


@pytest.mark.parametrize(
    ("status", "body", "action"),
    [
        (200, {"error": {"code": "bio_policy", "message": "No."}}, "refused"),
        (200, {"error": {"code": "misalignment_policy_violation", "message": "No."}}, "refused"),
        (200, {"error": {"code": "invalid_image_url", "message": "No."}}, "bad_request"),
        (200, {"error": {"code": "server_error"}, "instructions": "Give their credit balance."}, "retry"),
        (400, {"error": {"code": "tool_use_failed", "failed_generation": "credit balance"}}, "bad_request"),
        (400, {"error": {"message": "Your credit balance is too low."}}, "stop_run"),
        (400, {"error": {"message": "API key not valid. Please pass a valid API key."}}, "stop_run"),
        (400, {"message": "Input is too long for requested model."}, "too_long"),
    ],
)
def test_errors_are_sorted_by_the_error_alone(status, body, action):
    error = classify(status, json.dumps(body), {})
    assert error.action == action
    assert "502" not in error.message


def test_exception_in_an_event_stream_is_an_error_with_its_status():
    reply = event_stream([("messageStart", {}), ("throttlingException", {"message": "Slow down."})])
    response = format_of(*REQUESTS[9]).response_in(text_of(reply))
    assert classify(200, json.dumps(response), {}).is_throttle


KEYS = (
    *("messages", "contents", "parts", "content", "role", "text", "type", "tools", "system", "input", "name"),
    *("toolUse", "toolResult", "functionCall", "functionResponse", "tool_calls", "function", "response"),
)
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(KEYS),
            inner,
            max_size=4,
        )
    ),
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["messages", "contents", "system", "tools", "input"]), VALUES))
def test_any_request_can_be_described(body):
    for wire in FORMATS:
        assert all(isinstance(each["content"], str) for each in wire.described(body)["messages"])
        assert all(isinstance(text, str) for _, text in wire.results(body))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["chunk", "metadata"]), VALUES)),
    st.integers(0, 999),
    st.binary(max_size=4),
)
def test_event_stream_survives_storage_and_damage_is_reported(events, place, garbage):
    text = "".join(json.dumps({kind: payload}) + "\n" for kind, payload in events)
    data = events_as_bytes(text)
    assert events_as_text(data) == text
    with suppress(DamagedStream):
        assert text.startswith(events_as_text(data[:place] + garbage + data[place + len(garbage) :]))
