"""The four views, and how they keep other people's text as text."""

import os
import pty
import re
import subprocess
import time
from contextlib import suppress
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from rigs.fake_model import query_of
from rigs.html import Page
from rigs.toy_model import AWKWARD, FALSE_IMPROVEMENT, HARMLESS, REPAIR, cases

from promptreg_action.commands import suites


@pytest.fixture
def blocked(project):
    project.write_cases([{**case, "failure_mode": "a broader rule wins"} for case in cases()])
    project.configure(critical=["fraud"], known_failures=["billing-1"])
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    return project


@pytest.fixture
def awkward(project, server):
    """Every name, query and broken answer is the awkward text."""
    rows = [
        {**case, "id": AWKWARD + case["id"], "category": AWKWARD + case["category"], "failure_mode": AWKWARD}
        for case in cases()
    ]
    project.write_cases([{**case, "query": f"{AWKWARD}\n{case['query']}"} for case in rows])
    project.write_suites({AWKWARD: project.suite()})
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    server.intercept = lambda call: (
        AWKWARD if "card =>" in str(call.body) and "stolen" in query_of(call) else None
    )
    return project


def in_a_terminal(project, *arguments, **environment):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **environment}
    with subprocess.Popen(
        ["promptreg", *arguments], cwd=project.root, env=environment, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        printed = b""
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                printed += chunk
    return printed.decode()


def test_terminal_gives_verdict_table_cases_and_next_step_in_that_order(blocked):
    result = blocked.promptreg("check")
    expected = [
        "BLOCKED: FALSE IMPROVEMENT (router) The overall score rose from 57.1% to 71.4%, "
        "but critical category fraud fell from 4/4 to 0/4.",
        "fraud * 4 4 100% 0 0% -100% 0 4 regressed",
        "billing 4 4 100% 4 100% 0 0 0 1 known",
        "Overall 14 8 57% 10 71% +14% 6 4",
        "What broke it",
        'my card was stolen (1) before: fraud after: cards (equals: expected "fraud")',
        "What to do next",
    ]
    places = [result.text.index(part) for part in expected]
    assert (result.code, places) == (1, sorted(places))
    assert max(map(len, result.out.splitlines())) <= 80


def test_suggested_render_command_works(blocked):
    command = re.search(r"promptreg (render .*)", blocked.promptreg("check", "--verbose").out)[1]
    assert "my card was stolen (1)" in blocked.promptreg(*command.split()).out


def test_even_swap_shows(project):
    project.write_cases([{**case, "category": "all"} for case in cases()[:12]])
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert "stayed at 66.7% (4 fixed, 4 broken)" in project.promptreg("check").text


def test_colour_only_in_a_terminal_and_not_under_no_color(blocked):
    red = re.compile(r"\x1b\[(\d;)?31m")
    assert red.search(in_a_terminal(blocked, "check"))
    assert not red.search(in_a_terminal(blocked, "check", NO_COLOR="1"))
    assert "\x1b" not in blocked.run("promptreg", "check").out


def test_slow_run_shows_a_bar_in_a_terminal(project, server):
    project.configure(model={"concurrency": 1})
    server.intercept = lambda call: time.sleep(0.15)
    assert re.search(r"router: answers.*/14", in_a_terminal(project, "check"))


@pytest.mark.parametrize("code_page", ["cp1252", "cp437", "utf-8"])
def test_terminal_text_stays_text_in_any_code_page(awkward, code_page):
    result = awkward.run("promptreg", "check", env={"PYTHONIOENCODING": code_page})
    assert result.code == 1, result.err
    assert "[/INST]" in result.out
    assert not re.search("[\x00\x1b\u202e]", result.out)


def test_json_has_the_documented_shape(blocked):
    result = blocked.check()
    fraud = {"name": "fraud", "critical": True, "total": 4, "baseline": 4, "candidate": 0}
    assert (result.report["schema"], result.suite["name"]) == (1, "router")
    assert result.suite["categories"][0].items() >= {**fraud, "status": "regressed"}.items()
    assert result.suite["overall"].items() >= {"total": 14, "baseline": 8, "candidate": 10}.items()
    broken = {"outcome": "fail", "output": "cards", "failed_checks": ["equals"]}
    assert result.case("fraud-1")["candidate"].items() >= broken.items()
    assert result.suite["calls"] == {"live": 28 + 24, "cached": 0}


def test_markdown_renders_as_a_verdict_a_table_and_a_fold(blocked):
    page = Page(MarkdownIt("gfm-like", {"linkify": False}).render(markdown_of(blocked)))
    assert "Blocked: false improvement" in page.texts("h3")[0]
    assert page.rows()[1][:5] == ["fraud (critical)", "4", "4 (100%)", "0 (0%)", "-100%"]
    assert "a broader rule wins" in str(page.texts("details"))


def markdown_of(project):
    return project.promptreg("check", "--format", "markdown").out


def test_markdown_text_stays_text(awkward):
    markdown = markdown_of(awkward)
    page = Page(MarkdownIt("gfm-like", {"linkify": False}).render(markdown))
    assert [len(row) for row in page.rows()] == [8] * 5
    assert page.rows()[1][1] == "4"
    assert page.texts("img") == page.texts("a") == page.texts("h1") == []
    assert len(page.texts("details")) == 4  # two of statistics, the cases, and further notes
    assert "@" in page.texts("code")[0]
    assert "@" not in page.prose
    assert not re.search(r"<!--|^\s*::|##\[", markdown, re.MULTILINE)


def test_junit_fails_only_what_blocks(blocked):
    root = ElementTree.fromstring(blocked.promptreg("check", "--format", "junit").out)
    failed = [case.get("name") for case in root.iter("testcase") if case.find("failure") is not None]
    assert failed == ["verdict", "fraud-1", "fraud-2", "fraud-3", "fraud-4"]
    assert (root.get("tests"), root.get("failures")) == ("15", "5")
    blocked.write("prompt.md", HARMLESS)
    root = ElementTree.fromstring(blocked.promptreg("check", "--format", "junit").out)
    assert (root.get("failures"), root.get("skipped")) == ("0", "6")


def test_junit_and_json_hold_awkward_text(awkward):
    root = ElementTree.fromstring(awkward.promptreg("check", "--format", "junit").out)
    assert "</details><img src=x>" in root.findall(".//failure")[1].text
    assert awkward.check().suite["cases"][0]["candidate"]["output"] == AWKWARD


def test_gravest_suite_comes_first(project):
    project.write("other.md", project.read("prompt.md"))
    project.write_suites({"fine": project.suite(prompt="other.md"), "router": project.suite()})
    project.commit()
    project.write("other.md", REPAIR)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert re.findall(r"^[A-Z: ]+ \((\w+)\)", project.promptreg("check").out, re.M) == ["router", "fine"]


def test_crash_exits_4(project, monkeypatch):
    monkeypatch.setattr(suites, "evaluate_all", None)
    result = project.promptreg("check")
    assert result.code == 4
    assert "gave no verdict" in result.err


def test_piped_output_is_utf_8_whatever_the_code_page(project):
    project.write_cases([{"category": "\u049a\u00e9", "query": "a refund", "expected": "billing"}])
    result = project.run("promptreg", "check", env={"PYTHONIOENCODING": "cp1252"})
    assert (result.code, "\u049a\u00e9" in result.out) == (0, True)
