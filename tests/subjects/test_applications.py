"""`app`: the three ways in, and what goes wrong with each."""

import os
import time

import pytest
from rigs import needs
from rigs.processes import are_all_gone
from rigs.project import result_of
from rigs.shop import HARMFUL, HARMLESS, WAYS_IN, Shop

from promptreg_action.subjects.application.outputs import answer_in

pytestmark = pytest.mark.slow

HISTORY = [{"role": "user", "content": "About order 1042"}, {"role": "assistant", "content": "Yes?"}]
# Leaves a child behind, and notes the ids of both.
SPAWN = (
    "import os, subprocess, sys, time\n"
    "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])\n"
    "open(os.environ['PIDS'], 'a').write(f'{os.getpid()} {child.pid} ')\n"
    "print('still warming up', file=sys.stderr)\n"
)


@pytest.fixture
def shop(blank, server):
    return Shop(blank, server)


def one_case(shop, app=None, **case):
    shop.project.write_cases([{"id": 1, "query": "Hi", "expected": "x", **case}], "one.jsonl")
    shop.configure(app, golden="one.jsonl")
    shop.project.commit()
    return shop.check("--all")


@pytest.mark.parametrize("way", WAYS_IN)
def test_bad_edit_is_blocked_and_blamed_to_its_sentence(blank, server, way):
    shop = Shop(blank, server, way)
    shop.add_to_prompt(f"{HARMFUL} {HARMLESS}")
    result = blank.check_with_blame()
    assert (result.verdict, result.table) == ("regression", {"orders": (3, 0), "returns": (2, 2)})
    assert [(each["path"], each["added"].strip()) for each in result.suite["blame"]] == [
        ("assistant.py", HARMFUL)
    ]
    assert (result.suite["repair"]["verdict"], result.suite["calls"]["live"]) == ("pass", len(server.calls))


def test_report_shows_what_the_model_was_sent(shop):
    shop.add_to_prompt(HARMLESS)
    shown = shop.project.promptreg("check").text
    assert f'System message, in 5 cases: "...for 30 days." -> "...for 30 days. {HARMLESS}"' in shown
    assert "precaution" not in shown


def test_application_that_is_older_than_its_config_has_a_baseline(shop):
    shop.project.git("rm", "--cached", "promptreg.yaml", "golden.yaml")
    shop.project.git("commit", "-qm", "before the gate")
    shop.add_to_prompt(HARMFUL)
    assert shop.check().verdict == "regression"


@pytest.mark.parametrize("way", ["call", "start"])
def test_history_reaches_the_application(blank, server, way):
    result = one_case(Shop(blank, server, way), history=HISTORY, expected="It was packed.")
    assert result.suite["overall"]["candidate"] == 1


def test_history_is_never_dropped_in_silence(shop):
    shop.add_code("def answer(question): return 'x'")
    assert "has no parameter of that name" in one_case(shop, history=HISTORY).err
    result = one_case(shop, {"call": None, **WAYS_IN["run"]}, history=HISTORY)
    assert (result.code, "which the application would not get" in result.err) == (2, True)


def test_query_in_a_command_is_one_argument_and_never_meets_a_shell(shop):
    shop.project.write("echo.py", "import sys; print(sys.argv[1:], repr(sys.stdin.read()))")
    query = "a; $(b) 'c' \"d\" {{ e }} é"
    result = one_case(shop, {"call": None, "run": "python echo.py --ask={{ query }}"}, query=query)
    assert result.case("1")["candidate"]["output"] == f"{[f'--ask={query}']} ''"


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("def answer(q, plan): return q + plan", "Higold"),
        ("def answer(q):\n    yield q\n    yield '!'", "Hi!"),
        ("async def answer(q):\n    yield q\n    yield '?'", "Hi?"),
        (
            "import dataclasses\nR = dataclasses.make_dataclass('R', ['a'])\ndef answer(q): return R(q)",
            '{"a": "Hi"}',
        ),
    ],
)
def test_python_function_may_take_variables_and_return_what_it_likes(shop, code, output):
    shop.add_code(code)
    assert one_case(shop, vars={"plan": "gold"}).case("1")["candidate"]["output"] == output


def test_javascript_function_with_a_body(shop):
    needs.program("node")
    shop.project.write(
        "bot.mjs", "export async function* reply({ turns }) { yield* turns.map((t) => t.role); }"
    )
    result = one_case(shop, {"call": "bot.mjs:reply", "body": {"turns": "{{ messages }}"}}, history=HISTORY)
    assert result.case("1")["candidate"]["output"] == "userassistantuser"


@pytest.mark.parametrize(
    ("output", "path", "answer"),
    [
        (" data: is not always a stream", None, "data: is not always a stream"),
        ("data: Hel\n\ndata:  lo\n\ndata: [DONE]\n\n", None, "Hel lo"),
        ('{"a": {"b": [1]}}', "$.a", '{"b": [1]}'),
        ('data: {"delta": "a"}\n\ndata: {"done": 1}\n\ndata: {"delta": "b"}\n\n', "$.delta", "ab"),
        ('data: {"t": "x", "v": "a"}\n\ndata: {"t": "y", "v": "b"}\n\n', "$[?@.t == 'y'].v", "b"),
        ('loading\n{"reply": "a"}\n', "$.reply", "a"),
        ('{"error": "no"}', "$.reply", None),
    ],
)
def test_answer_is_picked_from_the_output(output, path, answer):
    assert answer_in(output, path) == answer


@pytest.mark.skipif(not os.path.exists("/proc/self"), reason="reads /proc")
@pytest.mark.parametrize(
    ("way", "ending", "message"),
    [
        ("run", "sys.exit(3)", "the application exited with status 3"),
        ("run", "time.sleep(600)", "the application gave no answer in 2 s"),
        ("start", "sys.exit(4)", "the server exited with status 4"),
        ("start", "time.sleep(600)", "the server did not listen in 2 s"),
    ],
)
def test_crash_or_hang_is_explained_and_leaves_no_process(shop, tmp_path, way, ending, message):
    shop.project.write("cli.py" if way == "run" else "server.py", SPAWN + ending)
    result = one_case(
        shop, {"call": None, **WAYS_IN[way], "timeout": 2, "env": {"PIDS": str(tmp_path / "pids")}}
    )
    assert (result.code, f"{message}; it last printed: still warming up" in result.text) == (2, True), (
        result.text
    )
    assert are_all_gone(tmp_path / "pids")


@pytest.mark.skipif(not os.path.exists("/proc/self"), reason="reads /proc")
@pytest.mark.parametrize("signal", ["terminate", "kill"])
def test_stopping_promptreg_stops_the_server(blank, server, tmp_path, signal):
    shop, pids = Shop(blank, server, "start"), tmp_path / "pids"
    blank.write("server.py", SPAWN + "time.sleep(600)")
    shop.configure({"env": {"PIDS": str(pids)}})
    process = blank.start("check")
    while process.poll() is None and not (pids.exists() and pids.read_text()):
        time.sleep(0.02)
    getattr(process, signal)()
    assert result_of(process).code in (130, -9)
    assert are_all_gone(pids)


def test_crash_on_one_case_is_an_error_for_that_case(blank, server):
    shop = Shop(blank, server, "start")
    shop.add_code("def answer(q, h): return os._exit(1) if '1042' in q else usual(q)")
    result = shop.check()
    assert (result.verdict, result.suite["overall"]["unanswered"]) == ("inconclusive", 1)
    assert "the server broke off" in result.case("order-2")["candidate"]["error"]


def test_answer_that_is_not_in_the_response_shows_its_end_and_the_servers_log(blank, server):
    shop = Shop(blank, server, "start")
    shop.add_code("def answer(q, h): return print('out of ink', file=sys.stderr) or 'x' * 999 + 'the end'")
    result = one_case(shop, {"answer": "$.text"})
    assert (result.code, 'the end"}; it last printed:' in result.text, "out of ink" in result.text) == (
        2,
        True,
        True,
    )


def test_new_test_settings_reach_the_baseline_too(shop, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", secret := "made-up-0123456789")
    shop.add_code("def answer(q): return os.environ.get('DATABASE', 'the real one')", commit=True)
    shop.configure({"env": {"DATABASE": "test:${SHOP_PASSWORD}"}})
    result = shop.check()
    assert [result.case("order-1")[side]["output"] for side in ("baseline", "candidate")] == [
        "test:[redacted]"
    ] * 2
    assert secret not in result.out


def test_dry_run_starts_nothing(shop):
    shop.add_code("raise SystemExit('it ran')")
    assert shop.check("--dry-run").suite["app_runs"] == 10


@pytest.mark.parametrize(
    ("app", "settings", "message"),
    [
        ({"run": "x"}, {}, "needs exactly one of"),
        ({"call": "assistant.py"}, {}, "must look like path/to/file.py:function"),
        ({"call": "assistent.py:answer"}, {}, "Did you mean 'assistant.py'"),
        ({"call": None, "run": "cd app && node cli.js"}, {}, "runs without a shell"),
        ({"call": None, "run": "no-such-program"}, {}, "cannot start 'no-such-program'"),
        ({"call": None, **WAYS_IN["start"], "url": "http://shop.example/chat"}, {}, "must start with"),
        ({"call": None, **WAYS_IN["start"], "body": None}, {}, "needs a `body`"),
        ({"body": {"question": "{{ qeury }}"}}, {}, "Did you mean 'query'"),
        ({"body": {"question": "{query}"}}, {}, "never uses the query"),
        ({"env": {"OPENAI_BASE_URL": "x"}}, {}, "give the address as `upstream`"),
        ({"env": {"A": "${NOT_SET}"}}, {}, "NOT_SET, which is not set"),
        ({"upsteam": "x"}, {}, "Did you mean 'upstream'"),
        ({"answer": "$.["}, {}, "cannot be followed"),
        ({}, {"prompt": "golden.yaml"}, "has both `app` and `prompt`"),
    ],
)
def test_wrong_settings_are_explained_before_any_call(shop, app, settings, message):
    shop.configure(app, **settings)
    result = shop.check()
    assert (result.code, message in result.text, shop.server.calls) == (2, True, []), result.text


@pytest.mark.parametrize("change", ["code", "setup"])
def test_forks_code_never_runs_beside_secrets(runner, server, tmp_path, change):
    shop, mark = Shop(runner.origin, server), tmp_path / "ran"
    runner.origin.git("branch", "--force", "main", "HEAD")
    if change == "code":
        runner.origin.write("json.py", f"open({str(mark)!r}, 'w')")
    else:
        shop.configure({"setup": f"touch {mark}"})
    runner.origin.commit()
    result = runner.pull_request(event="pull_request_target")
    assert (result.code, "Not evaluated" in result.summary, mark.exists(), server.calls) == (
        3,
        True,
        False,
        [],
    )
