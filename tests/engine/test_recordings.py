"""`promptreg record`, `--offline` and `promptreg cache`."""

import json
import sqlite3
from contextlib import closing

import pytest
from rigs.project import Project
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, REPAIR

PATH = ".promptreg/recordings/router.jsonl"
LONG = "A long preamble. " * 200


@pytest.fixture
def recorded(project, server, monkeypatch):
    project.configure(model={"api_key_env": "SHOP_KEY"})
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    with monkeypatch.context() as patch:
        patch.setenv("SHOP_KEY", "key")
        assert project.promptreg("record").code == 0
    server.calls.clear()
    return project


def test_another_clone_judges_and_blames_offline_with_no_key_and_says_so(recorded, server, tmp_path):
    recorded.commit()
    recorded.git("clone", "--quiet", ".", tmp_path / "clone")
    result = Project(tmp_path / "clone").promptreg("check", "--base", "HEAD~1", "--offline")
    assert (result.code, server.calls) == (1, [])
    assert "fraud: the drop held up" in result.text
    assert 'without "card => cards"' in result.text
    assert "came from a recording" in result.text


def test_what_is_missing_is_inconclusive_with_the_command_that_records_it(recorded, server):
    recorded.write("prompt.md", REPAIR)
    result = recorded.promptreg("check", "--base", "main", "--offline")
    assert (result.code, server.calls) == (3, [])
    assert "it is not in the recording" in result.text
    assert "promptreg record --base main" in result.text


def test_recording_is_sorted_and_the_same_when_made_again(recorded):
    before = recorded.read(PATH)
    asked = [row["asked"] for row in map(json.loads, before.splitlines()) if "asked" in row]
    assert (asked, recorded.promptreg("record").code, recorded.read(PATH)) == (sorted(asked), 0, before)


def test_keep_adds_to_a_recording(recorded, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "key")
    recorded.write("prompt.md", REPAIR)
    recorded.promptreg("record", "--keep")
    assert recorded.check("--offline").verdict == "improved"
    recorded.write("prompt.md", FALSE_IMPROVEMENT)
    assert recorded.check("--offline").verdict == "false_improvement"


def test_action_uses_recordings_only_when_told_to(runner, recorded):
    recorded.commit()
    assert runner.pull_request().outputs["verdict"] == "inconclusive"
    assert runner.pull_request("--offline=true").outputs["verdict"] == "false_improvement"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2', 1), "has format 2"),
        (lambda text: text[:-20], "is damaged: invalid JSON"),
        (lambda text: "".join(text.splitlines(keepends=True)[:-1]), "is damaged: it holds"),
        (lambda text: f"<<<<<<< HEAD\n{text}", "is damaged"),
        (lambda text: text.replace('"steps": []', '"steps": 1'), "wrong type"),
        (lambda text: text.replace('"key":', '"kye":'), "'key' is missing"),
        (lambda text: "", "not its header"),
    ],
)
def test_damaged_or_newer_recording_is_refused_and_left_untouched(recorded, damage, message):
    recorded.write(PATH, damaged := damage(recorded.read(PATH)))
    for command in (["check", "--offline"], ["record"]):
        result = recorded.promptreg(*command)
        assert (result.code, f"{PATH}:" in result.err, recorded.read(PATH)) == (2, True, damaged)
        assert message in result.err


def test_recording_saved_on_windows_reads_the_same(recorded):
    recorded.write(PATH, "\ufeff" + recorded.read(PATH).replace("\n", "\r\n"))
    assert recorded.check("--offline").verdict == "false_improvement"


def in_cache(project, statement):
    with closing(sqlite3.connect(project.root / ".git/promptreg/cache.sqlite")) as cache, cache:
        return cache.execute(statement).fetchall()


def test_large_payload_is_stored_once_and_pruned_with_its_last_answer(project):
    project.write("prompt.md", LONG + BASELINE)
    project.commit()
    project.promptreg("record")
    assert project.read(PATH).count(LONG) == len(in_cache(project, "SELECT * FROM payloads")) == 1
    assert in_cache(project, "SELECT count(*) FROM answers WHERE instr(record, 'preamble')") == [(0,)]
    in_cache(project, "UPDATE answers SET created = 0 WHERE rowid < 5")
    assert "Removed 4 answers." in project.promptreg("cache", "prune").out
    assert project.check("--all").suite["calls"] == {"live": 4, "cached": 10}
    project.promptreg("cache", "prune", "--max-age-days", "0")
    assert project.promptreg("cache", "--format", "json").report["answers"] == 0
    assert in_cache(project, "SELECT * FROM payloads") == []


def test_check_keeps_the_cache_within_its_size_by_dropping_the_oldest(project):
    project.write("promptreg.yaml", project.read("promptreg.yaml") + "cache: {max_mb: 0.08}\n")
    for number in range(6):
        project.write("prompt.md", f"{number}. {BASELINE}")
        project.commit()
        project.check("--all")
    assert project.promptreg("cache", "--format", "json").report["bytes"] <= 80_000
    assert project.check("--all").suite["calls"]["live"] == 0
