"""How jobs are sent, and what stays in memory and on disk."""

import json
import sqlite3
import threading
import tracemalloc
from contextlib import closing
from dataclasses import FrozenInstanceError, replace

import pytest
from rigs.fake_model import FakeModel, completion, query_of
from rigs.http import Reply
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, cases

from promptreg_action.change.snapshot import at_commit
from promptreg_action.commands.workspace import Workspace
from promptreg_action.engine.store import Store


def test_variants_are_frozen_and_equal_by_content(project):
    work = Workspace(project.root)
    ((_, in_the_tree),) = work.variants()
    ((_, committed),) = work.variants(at_commit(work.repo, work.repo.commit("HEAD")))
    edited = replace(committed, snapshot=committed.snapshot.with_overlay({"prompt.md": b"other"}))
    assert len({in_the_tree, committed, edited}) == 2 and in_the_tree == committed
    with pytest.raises(FrozenInstanceError):
        committed.prompt_file = "other.md"


def test_both_sides_run_together_under_one_limit(project, server):
    project.write_cases(cases()[:3])
    project.configure(model={"concurrency": 6})
    project.commit()
    together = threading.Barrier(6, timeout=20)

    def wait_for_all(call):
        together.wait()

    server.intercept = wait_for_all
    project.write("prompt.md", HARMLESS)
    assert (project.check().verdict, together.broken) == ("pass", False)


def test_wrong_key_at_the_new_endpoint_costs_nothing_at_the_old(project, server):
    with FakeModel() as other:
        other.intercept = lambda call: Reply(401, {"error": {"message": "Incorrect API key"}})
        project.configure(model={"base_url": f"{other.url}/v1"})
        assert (project.check().code, len(other.calls), len(server.calls)) == (2, 1, 0)


@pytest.mark.parametrize("ending", ["", "{{ query }}"], ids=["shared", "with the query inside"])
@pytest.mark.slow
def test_large_prompt_is_not_held_once_for_each_case(project, server, ending):
    size = 50_000
    server.calls = type("Forgetful", (), {"append": lambda self, call: None})()
    server.intercept = lambda call: "fraud"
    project.write("prompt.md", "word " * (size // 5) + ending)
    project.commit()
    project.write("prompt.md", "Edited. " + project.read("prompt.md"))
    peaks = []
    for times in (1, 3, 6):  # the first only loads the modules, and the second fills the small caches
        project.write_cases(cases(times))
        tracemalloc.start()
        assert project.check("--no-cache").verdict == "pass"
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / (14 * 3) < size / 2


@pytest.mark.parametrize(
    ("odd", "tokens"),
    [
        ({"usage": {"prompt_tokens": "12", "completion_tokens": 1.0}}, 12 * 14),
        ({"usage": {"prompt_tokens": [1], "completion_tokens": -1}}, None),
        ({"usage": "none"}, None),
        ({"model": {"id": "m"}}, 140),
    ],
)
def test_odd_usage_or_model_field_changes_no_verdict(project, server, odd, tokens):
    server.intercept = lambda call: Reply(200, {**completion(call, "fraud").body, **odd})
    project.write("prompt.md", HARMLESS)
    for result in (project.check(), project.check()):
        assert (result.verdict, result.suite["usage"]["candidate"]["input_tokens"]) == ("pass", tokens)


@pytest.mark.parametrize(
    "damage",
    [
        """answers SET record = replace(record, '"run_id"', '"run_ix"')""",
        """answers SET record = replace(record, '"text"', '"tex"')""",
        """answers SET record = replace(record, '"outcomes": {}', '"outcomes": {"a": 1}')""",
        "answers SET record = '[1]'",
        "answers SET record = '{'",
        "answers SET created = 'soon'",
        "file_sets SET files = '7'",
    ],
)
def test_damaged_row_is_requested_again_and_replaced(project, damage):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.check()
    with closing(sqlite3.connect(project.root / ".git/promptreg/cache.sqlite")) as database, database:
        database.execute(f"UPDATE {damage}")
        database.execute("UPDATE footprints SET footprint = '[]'")
    runs = [project.check() for _ in range(2)]
    assert [run.verdict for run in runs] == ["false_improvement"] * 2
    assert [run.suite["calls"]["live"] > 0 for run in runs] == [True, False]


def test_pruning_never_removes_what_the_run_has_just_stored(project):
    project.write("promptreg.yaml", project.read("promptreg.yaml") + "cache: {max_mb: 0.001}\n")
    project.commit()
    project.write("prompt.md", HARMLESS)
    assert [project.check().suite["calls"]["live"] for _ in range(2)] == [28, 0]


def test_answer_stays_readable_when_another_run_pruned_the_prompt_that_it_shares(tmp_path):
    record = {"trace": {"prompt": {"template": BASELINE * 20, "assembled": []}}}
    with closing(Store(tmp_path / "cache")) as one, closing(Store(tmp_path / "cache")) as other:
        for key in ("first", "second"):
            assert other.prune(0, 500) == (key == "second")
            one.put_answer(key, "files", lambda: record, 1)
            one.save()
        assert other.answers("second") == [("files", record, 1)]


def test_recording_opens_whatever_the_answers_hold(project, server):
    deep = json.loads("[" * 150 + "]" * 150)
    calls = [
        {"function": {"name": "f", "arguments": value}} for value in (deep, float("nan"), 10**400, "\ud800")
    ]
    odd = Reply(200, {"choices": [{"message": {"content": "\u2028\x00", "tool_calls": calls}}]})
    server.intercept = lambda call: odd if "new card" in query_of(call) else None
    project.write("prompt.md", HARMLESS)
    assert project.promptreg("record").code == 0
    assert project.check("--offline").verdict == "pass"
