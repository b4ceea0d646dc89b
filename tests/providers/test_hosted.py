"""The openai and anthropic providers against a fake server's faults."""

import email.utils
import ssl
import threading
import time

import pytest
from rigs import needs
from rigs.fake_model import FakeModel, completion, query_of
from rigs.http import HANG_UP, Reply, free_port
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS

from promptreg_action.protocols.http_errors import classify
from promptreg_action.protocols.openai import OPENAI

KEY = "sk-test-0123456789abcdef"


@pytest.fixture(params=["openai", "anthropic"])
def hosted(request, blank):
    blank.model["provider"] = request.param
    return blank


def edit(project, prompt=HARMLESS, **model):
    project.write_router(model=model)
    project.commit()
    project.write("prompt.md", prompt)


def error(status, message="trouble", headers=None, **fields):
    return Reply(status, {"error": {"message": message, **fields}}, headers or {})


def test_blocks_a_false_improvement_with_only_a_base_url(hosted):
    edit(hosted, FALSE_IMPROVEMENT)
    assert hosted.check().verdict == "false_improvement"


@pytest.mark.slow
def test_a_server_must_have_a_trusted_certificate(hosted, tmp_path):
    pem, key = tmp_path / "server.pem", tmp_path / "server.key"
    names = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    files = ("-nodes", "-out", pem, "-keyout", key)
    made = hosted.run(needs.program("openssl"), "req", "-x509", "-newkey", "rsa:2048", *names, *files)
    assert made.code == 0, made.text
    context, secure = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), FakeModel()
    context.load_cert_chain(pem, key)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    edit(hosted, base_url=f"{secure.url.replace('http', 'https')}/v1", retries=0)
    with secure:
        untrusted = hosted.run("promptreg", "check")
        assert (untrusted.code, "CERTIFICATE_VERIFY_FAILED" in untrusted.text, secure.calls) == (3, True, [])
        misnamed = hosted.run("promptreg", "check", env={"SSL_CERT_FILE": f"{pem}.gone"})
        assert (misnamed.code, "Check SSL_CERT_FILE" in misnamed.text) == (2, True)
        assert hosted.run("promptreg", "check", env={"SSL_CERT_FILE": str(pem)}).code == 0


def test_sends_the_params_and_nothing_of_the_case_but_its_query(hosted, server, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", f"{KEY}\n")
    edit(
        hosted,
        "Be brief.\n",
        params={"temperature": 0.5, "unheard_of": [1]},
        api_key_env="TEAM_KEY",
        concurrency=1,
    )
    hosted.check()
    user = {"role": "user", "content": "my card was stolen (1)"}
    expected = {
        "openai": {"messages": [{"role": "system", "content": "Be brief."}, user]},
        "anthropic": {"system": "Be brief.", "messages": [user], "max_tokens": 4096},
    }[hosted.model["provider"]]
    assert server.calls[0].body == {"model": "toy", "temperature": 0.5, "unheard_of": [1], **expected}
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert hosted.promptreg("render", "fraud-1", "--format", "json").report == server.calls[0].body


def test_calls_run_at_the_set_concurrency(hosted, server):
    together, lock, state = threading.Barrier(7, timeout=30), threading.Lock(), {"now": 0, "most": 0}

    def wait_for_six_others(call):
        with lock:
            state["now"] += 1
            state["most"] = max(state.values())
        together.wait()
        with lock:
            state["now"] -= 1

    server.intercept = wait_for_six_others
    edit(hosted, concurrency=7)
    assert (hosted.check().verdict, state["most"]) == ("pass", 7)


@pytest.mark.parametrize(
    "reply",
    [
        error(429, headers={"retry-after-ms": "5"}),
        error(408),
        error(409),
        error(500),
        error(529, "Overloaded", type="overloaded_error"),
        error(400, headers={"x-should-retry": "true"}),
        Reply(502, "<html>Bad gateway</html>"),
        Reply(503, [{"error": {"code": 503, "message": "busy"}}]),
        error(200, "upstream failed", code=502),
        Reply(
            200, {"choices": [{"finish_reason": "error", "error": {"code": 500}, "message": {"content": ""}}]}
        ),
        Reply(200, '{"choices": [{"mess'),
        Reply(200, {"choices": []}),
        HANG_UP,
    ],
)
@pytest.mark.slow
def test_temporary_errors_are_retried(hosted, server, reply):
    server.intercept = lambda call: reply if sum(c.body == call.body for c in server.calls) <= 2 else None
    edit(hosted, FALSE_IMPROVEMENT)
    result = hosted.check()
    assert (result.verdict, result.suite["overall"]["unanswered"]) == ("false_improvement", 0)


def test_waits_as_long_as_the_server_asks(hosted, server):
    arrivals = []

    def throttle_once(call):
        arrivals.append(time.monotonic())
        return error(429, headers={"retry-after": "1"}) if len(arrivals) == 1 else None

    server.intercept = throttle_once
    edit(hosted, concurrency=1)
    assert hosted.check().verdict == "pass"
    assert arrivals[1] - arrivals[0] >= 1


def test_retry_after_may_be_a_date():
    headers = {"retry-after": email.utils.formatdate(time.time() + 1000, usegmt=True)}
    assert 900 < classify(429, "", headers).retry_after <= 1000


@pytest.mark.parametrize("headers", [{"x-should-retry": "false"}, {"retry-after": "86400"}])
def test_does_not_retry_when_told_not_to_or_to_wait_a_day(hosted, server, headers):
    server.intercept = lambda call: error(503, headers=headers)
    edit(hosted)
    assert hosted.check().verdict == "inconclusive"
    assert len({str(call.body) for call in server.calls}) == len(server.calls)


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (error(401, "Incorrect API key"), "API key"),
        (error(404, "No such model"), "Check the model's `name`"),
        (error(410, "Gone"), "retired"),
        (error(402, "Insufficient credits"), "Add credit"),
        (error(200, "Insufficient credits", code=402), "Add credit"),
        (error(429, "Quota", type="insufficient_quota"), "Add credit"),
        (error(429, "Limit", code="project_spend_limit_exceeded"), "Add credit"),
        (error(429, "Limit", details={"error_code": "enforced_spend_limit_reached"}), "Add credit"),
        (error(400, "API key not valid"), "HTTP 400: API key not valid"),
        (error(400, "temperature is not supported", code="unsupported_value"), "`params`"),
        (Reply(400, [{"error": {"message": "Unknown name seed"}}]), "HTTP 400: Unknown name seed"),
    ],
)
def test_refusal_that_retrying_cannot_fix_exits_2_after_one_call(hosted, server, reply, remedy):
    server.intercept = lambda call: reply
    edit(hosted, concurrency=1, params={"seed": 1})
    result = hosted.check()
    assert (result.is_error, len(server.calls)) == (True, 1)
    assert remedy in result.err


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Filtered", code="content_filter"),
        error(400, "Too long", code="context_length_exceeded"),
        error(400, "prompt is too long: 300000 tokens"),
        Reply(413, "Payload too large"),
        Reply(
            200, {"choices": [{"finish_reason": "content_filter"}], "content": [], "stop_reason": "refusal"}
        ),
    ],
)
def test_refusal_of_one_request_is_an_answer_that_fails(hosted, server, refusal):
    server.intercept = lambda call: (
        refusal if "message, please" in str(call.body) and "stolen" in query_of(call) else None
    )
    edit(hosted)
    result = hosted.check()
    assert (result.verdict, result.case("fraud-1")["candidate"]["failed_checks"]) == (
        "regression",
        ["refused"],
    )


@pytest.mark.parametrize("text", ["fra", ""])
def test_answer_cut_off_by_the_token_limit_is_marked(hosted, server, text):
    server.intercept = lambda call: (
        completion(call, text, cut_off=True) if "message, please" in str(call.body) else None
    )
    edit(hosted)
    assert hosted.check().case("fraud-1")["candidate"]["truncated"] is True
    assert "(cut off by the token limit)" in hosted.promptreg("check").text


def test_null_content_beside_a_refusal_or_a_tool_call(project, server):
    def without_content(call):
        tool = {"tool_calls": [{"function": {"name": "lock", "arguments": "{}"}}]}
        message = {"content": None, **(tool if "(1)" in query_of(call) else {"refusal": "I will not"})}
        return Reply(200, {"choices": [{"message": message, "finish_reason": "stop"}]})

    server.intercept = without_content
    result = project.check("--all")
    assert [result.case(name)["candidate"]["output"] for name in ("fraud-1", "fraud-2")] == ["", "I will not"]


def test_errors_are_neither_regressions_nor_a_pass_and_are_not_cached(hosted, server):
    server.intercept = lambda call: (
        error(500) if "message, please" in str(call.body) and "stolen" in query_of(call) else None
    )
    edit(hosted)
    result = hosted.check()
    assert (result.code, result.verdict, result.suite["overall"]["broken"]) == (3, "inconclusive", 0)
    assert result.case("fraud-1")["candidate"]["outcome"] == "error"
    server.intercept = lambda call: None
    again = hosted.check()
    assert (again.verdict, again.suite["calls"]) == ("pass", {"live": 4, "cached": 24})


def test_stalled_server_times_out(hosted, server):
    server.intercept = lambda call: server.stopping.wait(30) and HANG_UP
    edit(hosted, timeout=0.1)
    result = hosted.promptreg("check")
    assert result.code == 3
    assert "gave no answer in 0.1 s" in result.text


def test_server_that_is_down_is_not_tried_for_every_case(hosted):
    edit(hosted, base_url=f"http://127.0.0.1:{free_port()}/v1", concurrency=1)
    result = hosted.check()
    assert (result.verdict, result.suite["calls"]["live"]) == ("inconclusive", 3)
    assert "cannot reach 127.0.0.1" in result.suite["notes"][0]


def test_missing_key_of_a_later_suite_stops_the_run_before_any_call(project, server):
    project.write_suites(
        {"router": project.suite(), "second": project.suite(model={"name": "b", "api_key_env": "NO_KEY"})}
    )
    result = project.check("--all")
    assert (result.code, server.calls) == (2, [])
    assert "promptreg.yaml:16: no API key: the environment variable NO_KEY is not set" in result.err


def test_the_makers_own_endpoint_needs_the_usual_key(project, server, monkeypatch):
    monkeypatch.setattr(OPENAI, "default_url", f"{server.url}/v1")
    assert "OPENAI_API_KEY is not set" in project.check("--all").err


def test_key_echoed_by_the_server_is_in_no_message_and_not_in_the_cache(hosted, server, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", KEY)
    edit(hosted, api_key_env="TEAM_KEY")
    for reply in (error(401, f"Bad key {KEY}"), error(500, KEY), f"you sent {KEY}"):
        server.intercept = lambda call, reply=reply: reply
        text = hosted.check().text
        assert "[key]" in text or "[redacted]" in text
        assert KEY not in text
    assert all(KEY.encode() not in file.read_bytes() for file in (hosted.root / ".git/promptreg").iterdir())


def test_timeout_is_a_deadline_for_a_server_that_drips(hosted, server):
    server.intercept = lambda call: Reply(drips=True)
    edit(hosted, timeout=0.2)
    assert "gave no answer in 0.2 s" in hosted.promptreg("check").text


def test_400_about_one_case_is_its_error_and_the_others_get_a_verdict(hosted, server):
    server.intercept = lambda call: error(400, "bad tags") if query_of(call) == "a new card (1)" else None
    edit(hosted)
    hosted.configure(threshold=0.2)
    hosted.git("commit", "--quiet", "--message=threshold", "promptreg.yaml")
    for _ in ("live", "cached"):
        result = hosted.promptreg("check")
        assert (result.code, "1 case: HTTP 400: bad tags (cards-1)" in result.text) == (0, True)


def test_400_for_every_case_stops_the_run(hosted, server):
    server.intercept = lambda call: error(400, "bad tags") if "please." in str(call.body) else None
    edit(hosted)
    result = hosted.check()
    assert (result.code, "refused the call: HTTP 400: bad tags" in result.err) == (2, True)


def test_geminis_wait_is_read_from_the_body():
    body = '[{"error": {"code": 429, "details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "17.5s"}]}}]'
    assert classify(429, body, {}).retry_after == 17.5
