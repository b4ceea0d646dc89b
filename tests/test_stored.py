"""What each format version wrote still opens, whole. The answers in these files are a simulator's."""

import json
import shutil

import pytest
from rigs.project import CHECKOUT, table_of

TABLE = {"fraud": (4, 0), "billing": (4, 4), "cards": (0, 6)}


@pytest.fixture(params=sorted(CHECKOUT.glob("tests/stored/[0-9]*/")), ids=lambda folder: folder.name)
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


def opened(project, name):
    """Opens a change that a release recorded, and returns the JSON report that it then gave offline."""
    folder = CHECKOUT / "tests/stored" / name
    shutil.copytree(folder / "baseline", project.root, dirs_exist_ok=True)
    project.commit()
    shutil.copytree(folder / "candidate", project.root, dirs_exist_ok=True)
    return json.loads((folder / "report.json").read_bytes())


def shape(value):
    """Every field's path and type."""
    if isinstance(value, dict):
        return {(key, *path) for key, item in value.items() for path in shape(item)}
    if isinstance(value, list):
        return {path for item in value for path in shape(item)} | {("list",)}
    return {(type(value).__name__,)} if value is not None else set()


def config_of(project):
    return "--config", next(project.root.rglob("promptreg.yaml"))


@pytest.mark.parametrize(
    "name", [f"{each.parent.name}/{each.name}" for each in sorted(CHECKOUT.glob("tests/stored/*-release/*"))]
)
def test_released_recording_gives_the_same_verdict_and_every_field_of_its_report(blank, name):
    (then,) = opened(blank, name)["suites"]
    now = blank.check_with_blame("--offline", *config_of(blank)).suite
    assert (now["verdict"], table_of(now), now["blame"]) == (then["verdict"], table_of(then), then["blame"])
    assert shape(now) >= shape(then)
    # An application runs again, and each run has a new id.
    for field in ("outcome", "output", "failed_checks", *["run_id"] * ("application" not in name)):
        for side in ("baseline", "candidate"):
            assert [case[side][field] for case in now["cases"]] == [
                case[side][field] for case in then["cases"]
            ]


def test_request_that_the_first_release_stored_as_refused_for_its_length_is_no_expected_refusal(blank):
    opened(blank, "first-release/redacted")
    rows = blank.read("golden.jsonl").replace('"expected": "x"', '"expected_refusal": true')
    blank.write("golden.jsonl", rows)
    assert blank.check("--offline").case("6")["candidate"]["reasons"] == [
        "the request is too long for the model"
    ]


@pytest.mark.parametrize("name", ["application", "judged"])
def test_second_releases_cache_serves_every_call(blank, name):
    (then,) = opened(blank, f"second-release/{name}")["suites"]
    cache = CHECKOUT / "tests/stored/second-release" / name / "cache.sqlite"
    blank.write(".git/promptreg/cache.sqlite", cache.read_bytes())
    assert blank.promptreg("trace", "show", then["cases"][0]["id"]).code == 0
    now = blank.check().suite
    assert (now["verdict"], table_of(now), now["calls"]["live"]) == (then["verdict"], table_of(then), 0)


def test_recording_from_before_headers_were_in_the_key_replays_with_a_note(blank):
    opened(blank, "second-release/application-with-header")
    assert "left most headers out of its keys" in str(blank.check("--offline").suite["notes"])
    blank.write("assistant.py", blank.git("show", "HEAD:assistant.py").replace("careful", "cheap"))
    assert blank.check("--offline").verdict == "inconclusive"
