import sqlite3
from contextlib import closing

import pytest
from rigs.http import Reply
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS, cases

CACHE = ".git/promptreg/cache.sqlite"


def test_running_again_is_free_and_todays_candidate_is_tomorrows_baseline(project):
    project.write("prompt.md", HARMLESS)
    assert project.check().suite["calls"] == {"live": 28, "cached": 0}
    assert project.check().suite["calls"] == {"live": 0, "cached": 28}
    project.commit()
    project.write("prompt.md", HARMLESS + "Thank you.")
    assert project.check().suite["calls"] == {"live": 14, "cached": 14}


def test_cached_run_needs_no_key(project, monkeypatch):
    project.configure(model={"api_key_env": "TEAM_KEY"})
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    monkeypatch.setenv("TEAM_KEY", "secret")
    project.check()
    monkeypatch.delenv("TEAM_KEY")
    assert project.check().verdict == "false_improvement"


@pytest.mark.parametrize(
    ("model", "live"),
    [
        ({"name": "other"}, 14),
        ({"params": {"seed": 1}}, 14),
        ({"provider": "anthropic"}, 14),
        ({"concurrency": 2, "timeout": 9}, 0),
    ],
)
def test_key_holds_what_shapes_an_answer_and_no_more(project, model, live):
    project.check("--all")
    project.configure(model=model)
    assert project.check().suite["calls"]["live"] == live


def test_cases_with_the_same_request_are_asked_once(project, server):
    project.write_cases([{**case, "query": "stolen"} for case in cases()])
    project.check()
    assert len(server.calls) == 1


def test_answers_that_arrived_before_a_refusal_are_kept(project, server):
    server.intercept = lambda call: Reply(402, "no credit") if len(server.calls) > 5 else None
    project.configure(model={"concurrency": 1})
    assert project.check().code == 2
    server.intercept = lambda call: None
    assert project.check().suite["calls"] == {"live": 9, "cached": 5}


def test_no_cache_neither_reads_nor_writes(project):
    project.check("--all", "--no-cache")
    assert not (project.root / CACHE).exists()
    project.check("--all")
    assert project.check("--all", "--no-cache").suite["calls"] == {"live": 14, "cached": 0}


def test_cache_folder_can_be_moved(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PROMPTREG_CACHE_DIR", str(tmp_path / "else/where"))
    project.check("--all")
    assert [file.name for file in (tmp_path / "else/where").iterdir()] == ["cache.sqlite"]


@pytest.mark.parametrize("damage", ["garbage", "newer"])
def test_unusable_cache_is_left_alone_and_there_is_still_a_verdict(project, damage):
    project.check("--all")
    if damage == "garbage":
        project.write(CACHE, "not a database" * 100)
    else:
        with closing(sqlite3.connect(project.root / CACHE)) as connection:
            connection.execute("PRAGMA user_version = 99")
    before = (project.root / CACHE).read_bytes()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    result = project.check()
    assert result.verdict == "false_improvement"
    assert "cannot be used" in result.report["notes"][0]
    assert (project.root / CACHE).read_bytes() == before
