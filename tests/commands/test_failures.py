"""What goes wrong around a run: signals, a shared or broken cache, and servers and workers that misbehave."""

import itertools
import os
import random
import signal
import socket
import sqlite3
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from rigs import needs, toy_model
from rigs.fake_model import query_of
from rigs.http import RESET, Reply, free_port
from rigs.project import result_of
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS

from promptreg_action.providers import client, http

pytestmark = pytest.mark.slow

CACHE = ".git/promptreg/cache.sqlite"
TOY = Path(toy_model.__file__).read_text()


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(process):
    try:
        return "Z (zombie)" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


def contents(project):
    files = (path for path in project.root.rglob("*") if path.is_file() and "promptreg" not in path.parts)
    return {path: path.read_bytes() for path in files}


def stored_answers(project):
    with closing(sqlite3.connect(project.root / CACHE)) as connection:
        return connection.execute("SELECT count(*) FROM answers").fetchone()[0]


def use_worker(project, body, **model):
    project.write("app.py", f"{TOY}\nimport os, subprocess, sys, time\ndef answer(request):\n    {body}\n")
    project.configure(model={"provider": "python", "name": "app.py:answer", "base_url": None, **model})
    project.commit()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
class TestEndedMidRun:
    def test_no_worker_or_tree_is_left(self, project, tmp_path, ending):
        needs.unless(Path("/proc").is_dir(), "needs /proc")
        marker, scratch = tmp_path / "pids", tmp_path / "scratch"
        scratch.mkdir()
        child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)']).pid"
        hang = f"print(os.getpid(), {child}, file=open({str(marker)!r}, 'a'), flush=True); time.sleep(600)"
        use_worker(project, hang, concurrency=2)
        project.write("prompt.md", HARMLESS)
        before = contents(project)
        process = project.start("check", env={"TMPDIR": str(scratch)})
        eventually(lambda: marker.exists() and len(marker.read_text().split()) == 4)
        assert list(scratch.iterdir()) and all(map(is_running, marker.read_text().split()))
        os.killpg(process.pid, ending)
        assert result_of(process).code == (-9 if ending == signal.SIGKILL else 130)
        eventually(lambda: not any(map(is_running, marker.read_text().split())))
        eventually(lambda: not list(scratch.iterdir()))
        assert contents(project) == before

    def test_the_next_run_pays_only_for_what_had_not_arrived(self, project, server, ending):
        numbers, released = itertools.count(1), threading.Event()

        def answer_nine(call):
            if next(numbers) > 9:
                released.wait(300)

        server.intercept = answer_nine
        project.write("prompt.md", HARMLESS)
        process = project.start("check")
        eventually(lambda: len(server.calls) > 9 and stored_answers(project) == 9)
        os.killpg(process.pid, ending)
        assert result_of(process).code not in (0, 1)
        released.set()
        assert project.check().suite["calls"] == {"live": 19, "cached": 9}


def test_eight_runs_at_once_share_one_cache(project):
    project.write_cases(toy_model.cases(times=3))
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    started = [project.start("check", "--format", "json", "--no-blame") for _ in range(8)]
    results = list(map(result_of, started))
    assert {(result.verdict, str(result.report["notes"])) for result in results} == {
        ("false_improvement", "[]")
    }
    assert project.check().suite["calls"]["live"] == 0


@pytest.mark.parametrize("damage", ["cut short", "pages overwritten", "rows garbled"])
def test_a_corrupt_cache_is_a_warning(project, damage):
    project.check("--all")
    whole = (project.root / CACHE).read_bytes()
    if damage == "rows garbled":
        with closing(sqlite3.connect(project.root / CACHE, isolation_level=None)) as connection:
            for table, column in (("answers", "record"), ("file_sets", "files"), ("footprints", "footprint")):
                connection.execute(f"UPDATE {table} SET {column} = '{{x'")
    else:
        project.write(CACHE, whole[:5000] + b"\xff" * (len(whole) - 5000) * (damage != "cut short"))
    project.write("prompt.md", FALSE_IMPROVEMENT)
    result = project.check()
    assert result.verdict == "false_improvement"
    assert "cannot be used" in result.report["notes"][0]


@pytest.mark.parametrize(
    ("mount", "cause"),
    [
        ('mount --bind "$0" "$0" && mount -o remount,bind,ro "$0"', "cannot be used"),
        ('mount -t tmpfs -o size=128k none "$0"', "full"),
    ],
    ids=["read-only", "full"],
)
def test_a_cache_that_cannot_be_written_is_a_warning(project, mount, cause):
    unshare = [needs.program("unshare"), "--mount", *["--map-root-user"] * bool(os.geteuid())]
    project.check("--all")
    project.write("prompt.md", FALSE_IMPROVEMENT)
    script = f"{mount} && exec promptreg check --format json --no-blame"
    result = project.run(*unshare, "sh", "-c", script, (project.root / CACHE).parent)
    assert result.verdict == "false_improvement"
    assert cause in result.report["notes"][0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("prompt", "clean"), [(HARMLESS, "pass"), (FALSE_IMPROVEMENT, "false_improvement")])
def test_errors_in_30_percent_of_responses_never_change_the_verdict(project, server, prompt, clean, seed):
    replies = [Reply(429, "busy"), Reply(500, "oops"), RESET, "stall", Reply(200, '{"choices": [{"mess')]
    tries, errors = Counter(), []

    def intercept(call):
        tries[str(call.body)] += 1
        chance = random.Random(f"{seed} {call.body} {tries[str(call.body)]}")
        if chance.random() >= 0.3:
            return None
        errors.append(reply := chance.choice(replies))
        return reply if reply != "stall" else server.stopping.wait(60) and RESET

    server.intercept = intercept
    project.configure(model={"timeout": 0.5})
    project.commit()
    project.write("prompt.md", prompt)
    assert project.check().verdict in (clean, "inconclusive")
    assert len(errors) >= 3


def test_a_server_that_is_down_is_tried_for_one_round_on_one_side(project, monkeypatch):
    sent, send = [], client.Client._send
    monkeypatch.setattr(client.Client, "_send", lambda *call: sent.append(1) or send(*call))
    project.write_cases(toy_model.cases(times=20))
    project.configure(model={"base_url": f"http://127.0.0.1:{free_port()}/v1"})
    project.commit()
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.verdict, "cannot reach" in result.out) == ("inconclusive", True)
    assert len(sent) <= 2 * 8 * client.TRIES_TO_REACH


def test_a_server_that_drops_packets_is_not_given_the_whole_timeout(project, monkeypatch):
    monkeypatch.setattr(http, "CONNECT_SECONDS", 0.2)
    with ExitStack() as sockets:
        listener = sockets.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
        sockets.enter_context(socket.create_connection(listener.getsockname()))  # fills its queue
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        project.configure(model={"base_url": url, "timeout": 30})
        errors = [case["candidate"]["error"] for case in project.check().suite["cases"]]
    assert all("cannot reach" in error for error in errors)


def test_a_worker_that_prints_to_stdout_still_answers(project):
    noise = """print('{"id": 1, "output": "x"}'); os.write(1, b'\\xff no newline'); os.system('echo hi')"""
    use_worker(project, f"{noise}; return route(request['messages'])")
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().table == {"fraud": (4, 0), "billing": (4, 4), "cards": (0, 6)}


@pytest.mark.parametrize("filler", ["word ", "`", "{", '"a', "<think>", "://", "\n"])
def test_an_answer_of_10_mb_is_judged_and_not_printed(project, server, filler):
    huge = filler * (10**7 // len(filler))
    is_chosen = lambda call: "please." in str(call.body) and query_of(call) == "my card was stolen (1)"  # noqa: E731
    server.intercept = lambda call: huge if is_chosen(call) else None
    project.configure(confirm=False)
    project.commit()
    project.write("prompt.md", HARMLESS)
    for view in ("terminal", "markdown", "junit"):
        result = project.promptreg("check", "--format", view, "--no-blame")
        assert (result.code, len(result.out) < 100_000) == (1, True)
