"""Images and PDFs from the repository."""

import base64
import json

import pytest

CAT, DOG = b"\x89PNG\r\n\x1a\ncat", b"\xff\xd8\xffdog"


@pytest.fixture
def pictured(blank, server):
    server.intercept = lambda call: "cat" if base64.b64encode(CAT).decode() in str(call.body) else "other"
    blank.write("prompt.md", "{{ query }} {{ picture }}")
    blank.write("my pets/a.PNG", CAT)
    blank.write_cases(
        [{"id": 1, "query": "What?", "vars": {"picture": "file://my pets/a.PNG"}, "expected": "cat"}]
    )
    blank.configure()
    blank.commit()
    return blank


def sent(project):
    return project.promptreg("render", "1", "--format=json").report["messages"]


def test_new_picture_for_a_case_runs_the_suite_and_goes_to_both_sides(pictured):
    assert (pictured.check("--all").table, pictured.check().verdict) == ({"golden": (1, 1)}, "skipped")
    pictured.write("my pets/a.PNG", DOG)
    result = pictured.check()
    assert (result.code, result.table, result.suite["calls"]["live"]) == (0, {"golden": (0, 0)}, 1)
    assert sent(pictured)[0]["content"][1]["image_url"]["url"].startswith("data:image/jpeg;base64,")
    assert base64.b64encode(CAT) not in (pictured.root / ".git/promptreg/cache.sqlite").read_bytes()


def test_picture_that_the_prompt_names_is_part_of_the_prompt(pictured):
    parts = [
        {"type": "text", "text": "{{ query }}"},
        {"type": "image_url", "image_url": {"url": "file://b.png"}},
    ]
    pictured.write("prompt.json", json.dumps([{"role": "user", "content": parts}]))
    pictured.write("b.png", CAT)
    pictured.configure(prompt="prompt.json")
    pictured.commit()
    pictured.write("b.png", DOG)
    assert pictured.check().verdict == "regression"


def test_file_in_a_system_prompt_goes_in_the_users_message(pictured):
    pictured.write("prompt.md", "Look at {{ picture }}.")
    system, user = sent(pictured)
    assert (system["content"], [part["type"] for part in user["content"]]) == (
        "Look at file://my pets/a.PNG.",
        ["image_url", "text"],
    )


@pytest.mark.parametrize(
    ("content", "problem"), [(None, "matches no file"), (b"<html>", "is not a PNG, JPEG")]
)
def test_missing_or_unreadable_file_is_an_error_at_its_case(pictured, server, content, problem):
    pictured.write("my pets/a.PNG", content) if content else (pictured.root / "my pets/a.PNG").unlink()
    result = pictured.check()
    assert (result.code, "golden.jsonl:1" in result.err, problem in result.err, server.calls) == (
        2,
        True,
        True,
        [],
    )
