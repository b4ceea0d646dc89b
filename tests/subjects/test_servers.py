"""Fixed ports, `before`, `headers` and stream framings."""

import json

import pytest
from rigs import needs
from rigs.fake_model import FakeModel
from rigs.http import free_port
from rigs.shop import HARMFUL, SERVER, Shop

from promptreg_action.protocols.openai import OPENAI
from promptreg_action.subjects.application.incoming import Incoming
from promptreg_action.subjects.application.outputs import answer_in

FRONT = """
const http = require("node:http"), [front, back] = process.argv.slice(2);
require("node:child_process").spawn("python", ["server.py"], { env: { ...process.env, PORT: back } });
const server = http.createServer((request, response) => {
  const options = { method: "POST", headers: request.headers };
  request.pipe(http.request(`http://localhost:${back}/`, options, (reply) => reply.pipe(response)));
});
const isUp = () => require("node:fs").readFileSync(JSON.parse(process.env.PROMPTREG_PORTS).log, "utf8");
const poll = () => (isUp() ? setTimeout(() => server.listen(front), 500) : setTimeout(poll, 20));
poll();
"""


def on_a_fixed_port(project, server, port, start="python server.py", **app):
    shop = Shop(project, server, "start")
    project.write(
        "server.py", SERVER.replace('int(os.environ["PORT"])', f'int(os.environ.get("PORT", {port}))')
    )
    shop.configure({"start": start, "url": f"http://127.0.0.1:{port}/chat", **app}, confirm=False)
    project.commit()
    shop.add_to_prompt(HARMFUL)
    return shop


def test_users_dev_server_keeps_its_port_and_gets_no_case(blank, server):
    with FakeModel() as own:
        result = on_a_fixed_port(blank, server, own.server_port).check()
    assert (result.table["orders"], own.calls) == ((3, 0), []), result.text


def test_front_end_reaches_its_own_instances_back_end(blank, server):
    needs.program("node")
    blank.write("front.cjs", FRONT)
    with FakeModel() as front, FakeModel() as back:
        start = f"node front.cjs {front.server_port} {back.server_port}"
        result = on_a_fixed_port(blank, server, front.server_port, start).check()
    assert (result.table["orders"], front.calls, back.calls) == ((3, 0), [], []), result.text


def test_server_that_no_hook_can_move_takes_turns_across_both_sides(blank, server):
    result = on_a_fixed_port(blank, server, free_port(), "python -E server.py", concurrency=4).check()
    assert result.table == {"orders": (3, 0), "returns": (2, 2)}, result.text


def test_server_that_cannot_move_from_a_taken_port_stops_the_run(blank, server):
    with FakeModel() as own:
        result = on_a_fixed_port(blank, server, own.server_port, "python -E server.py").check()
    assert (result.code, "put {port} in `url`" in result.text, own.calls) == (2, True, []), result.text


@pytest.mark.parametrize(
    ("app", "message"),
    [
        ({"before": [{"url": "http://example.com:80/"}]}, "must start with http://127.0.0.1"),
        ({"url": "http://127.0.0.1:80@example.com/"}, "must start with http://127.0.0.1"),
        ({"before": [{"url": "http://127.0.0.1:8000/"}]}, "in every `url` or in none"),
        ({"headers": {"a b": "c"}}, "not the name of a header"),
        ({"headers": {"a": "{{ thred }}"}}, "which case"),
        ({"headers": {"a": "${NO_SUCH_VARIABLE}"}}, "NO_SUCH_VARIABLE, which is not set"),
        ({"before": [{"url": "http://127.0.0.1:{port}/"}]}, "HTTP 501 to /"),
        ({"save": {"thread": "$.id"}}, "`save` finds nothing at $.id"),
    ],
)
def test_setting_that_cannot_work_is_named(app, message, blank, server):
    Shop(blank, server, "start").configure(app)
    result = blank.promptreg("check")
    assert (result.code, message in result.text) == (2, True), result.text


def test_query_is_never_read_as_a_variable_or_a_placeholder(blank, server, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-secret-value")
    shop = Shop(blank, server, "start")
    blank.write(
        "golden.yaml",
        json.dumps([{"query": "${TOKEN}", "expected": "x"}, {"query": "{{ session }}", "expected": "x"}]),
    )
    shop.configure({"headers": {"authorization": "${TOKEN}"}})
    blank.commit()
    shop.check("--all")
    assert {call.body["messages"][-1]["content"] for call in server.calls} == {"${TOKEN}", "{{ session }}"}


def test_server_with_no_way_to_know_the_earlier_turns_is_refused(blank, server):
    shop = Shop(blank, server, "start")
    blank.write("golden.yaml", "- {turns: [{query: Hi}, {query: Again}], expected: x}")
    shop.configure({"body": {"message": "{{ query }}"}})
    result = blank.promptreg("check")
    assert (result.code, "would not know of the earlier turns" in result.text) == (2, True), result.text


@pytest.mark.parametrize(
    ("output", "answer"),
    [
        ('f:{"messageId":"m"}\n0:"Hel"\n9:{"toolName":"t"}\n0:"lo\\n"\nd:{}\n', "Hello\n"),
        ('0:"Hel"\n3:"An error occurred."\n', None),
        (
            'data: {"type":"start-step"}\n\ndata: {"type":"reasoning-delta","delta":"Hm"}\n\n'
            'data: {"type":"text-delta","delta":"Hi"}\n\ndata: [DONE]\n\n',
            "Hi",
        ),
        ('data: {"type":"start"}\n\ndata: {"type":"error","errorText":"x"}\n\n', None),
        ("0:30\n", "0:30"),
        ('a:"yes"\nb:"no"\n', 'a:"yes"\nb:"no"'),
    ],
)
def test_ai_sdk_streams_give_their_text(output, answer):
    assert answer_in(output, None) == answer


def test_models_are_compared_by_replacing_the_name_in_the_proxy(blank, server):
    shop = Shop(blank, server)
    usual = server.intercept
    server.intercept = lambda call: "No idea." if call.body["model"] == "small" else usual(call)
    shop.configure(confirm=False)
    (report,) = blank.promptreg("compare", "--models", "large", "small", "--format", "json").report[
        "comparisons"
    ]
    assert (report["verdict"], report["suites"][0]["overall"]["baseline"]) == ("regression", 5)
    assert {call.body["model"] for call in server.calls} == {"large", "small"}


@pytest.mark.parametrize(
    ("path", "body", "changed"),
    [
        ("/v1beta/models/old:generateContent", {"contents": []}, "/v1beta/models/new:generateContent"),
        (
            "/openai/deployments/old/chat/completions",
            {"messages": []},
            "/openai/deployments/new/chat/completions",
        ),
        ("/model/a.old%3A0/converse", {"messages": []}, "/model/new/converse"),
        ("/embeddings", {"model": "old", "input": "a"}, "/embeddings"),
    ],
)
def test_model_is_replaced_wherever_its_vendor_names_it(path, body, changed):
    call = Incoming(OPENAI, "POST", path, "", {}, json.dumps(body).encode(), body).with_model("new")
    assert (call.path, call.model) == (changed, "old" if "embed" in path else "new")


def test_virtual_environment_is_found_in_the_applications_own_folder(blank, server, monkeypatch):
    shop = Shop(blank, server)
    blank.write("backend/src/app.py", "import sys\ndef answer(query): return sys.prefix")
    blank.write(".gitignore", ".venv")
    for folder in ("backend", "tools"):
        assert blank.run("python", "-m", "venv", "--without-pip", f"{folder}/.venv").code == 0
    blank.write("golden.yaml", "- {query: Hi, expected_patterns: [backend/.venv]}")
    shop.configure({"call": "backend/src/app.py:answer"})
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert blank.check().suite["overall"]["candidate"] == 1
