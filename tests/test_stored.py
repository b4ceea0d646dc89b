"""What each format version wrote still opens, whole. The answers in these files are a simulator's."""

import shutil

import pytest
from rigs.project import CHECKOUT

TABLE = {"fraud": (4, 0), "billing": (4, 4), "cards": (0, 6)}


@pytest.fixture(params=sorted(CHECKOUT.glob("tests/stored/*/")), ids=lambda folder: folder.name)
def stored(blank, request):
    """With an edit that was blocked and then accepted."""
    shutil.copytree(request.param / "baseline", blank.root, dirs_exist_ok=True)
    blank.commit()
    shutil.copytree(request.param / "candidate", blank.root, dirs_exist_ok=True)
    blank.write(".git/promptreg/cache.sqlite", (request.param / "cache.sqlite").read_bytes())
    blank.write("trace.json", (request.param / "trace.json").read_bytes())
    return blank


def test_cache_serves_every_answer(stored):
    assert stored.check("--dry-run").suite["calls"] == {"live": 0, "cached": 28}


def test_config_cases_recording_and_acceptance_give_their_verdict(stored):
    result = stored.check("--offline")
    assert (result.verdict, result.table) == ("accepted", TABLE)


def test_trace_opens_from_the_cache_and_from_a_file(stored):
    for run in ("fraud-1", "trace.json"):
        result = stored.promptreg("trace", "show", run)
        assert (result.code, "my card was stolen (1)" in result.text) == (0, True)
