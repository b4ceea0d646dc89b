"""Noise, versions and age, through the whole gate on a fake server."""

import sqlite3
from collections import Counter
from contextlib import closing
from itertools import count

import pytest
from rigs import toy_model
from rigs.fake_model import completion, messages_of, query_of
from rigs.http import Reply
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS, REPAIR, cases

STOLEN = "my card was stolen (1)"


def script(server, answers):
    """Maps a query to what the baseline and the candidate say each time: r(ight), w(rong) or e(rror).

    The last letter goes on for ever.
    """
    asked = Counter()

    def intercept(call):
        side = "please" in messages_of(call)[0]["content"]
        if letters := answers.get(query_of(call), ("", ""))[side]:
            asked[query_of(call), side] += 1
            letter = letters[min(asked[query_of(call), side], len(letters)) - 1]
            return {"r": None, "w": "wrong", "e": Reply(500)}[letter]
        return None

    server.intercept = intercept


@pytest.fixture
def edited(project):
    """A harmless edit. One call at a time, so that a script's order holds."""

    def configure(**settings):
        project.write("prompt.md", toy_model.BASELINE)
        project.configure(model={"concurrency": 1, "retries": 0}, **settings)
        project.commit()
        project.write("prompt.md", HARMLESS)
        return project

    return configure


def fraud(result):
    return result.suite["categories"][0]


def test_one_unlucky_answer_is_noise_and_only_that_case_is_asked_again(edited, server):
    project = edited()
    script(server, {STOLEN: ("r", "wr")})
    result = project.check()
    assert (result.verdict, result.table["fraud"], fraud(result)["status"]) == ("pass", (4, 3), "noise")
    assert (fraud(result)["estimate"], result.case("fraud-1")["flaky"]) == (
        {"baseline": 4, "candidate": 4},
        True,
    )
    assert [query_of(call) for call in server.calls[28:]] == [STOLEN] * 6
    for view in ("terminal", "markdown", "junit"):
        text = project.promptreg("check", "--verbose", "--format", view).text.replace("`", "")
        assert "the drop in fraud did not hold up" in text
        assert "4 of 4 (1 case resampled 3 times, p = 1)" in text
        assert "Flaky, passing and failing with the same prompt: fraud-1" in text


def test_single_case_that_reliably_breaks_blocks_and_running_again_cannot_reroll_it(edited, server):
    project = edited()
    script(server, {STOLEN: ("r", "w")})
    assert fraud(project.check())["confirmation"]["finding"] == "confirmed"
    server.intercept, calls = lambda call: None, len(server.calls)
    result = project.promptreg("check", "--no-blame", "--verbose")
    assert (result.code, len(server.calls)) == (1, calls)
    assert "fraud: confirmed, about 4 -> 3 of 4" in result.text
    assert (
        "from? fraud: no, too few cases changed to generalise from (p = 0.5; 95% intervals 51-100% -> 30-95%)"
        in result.text
    )
    assert (
        "One broken case is enough to block in fraud (4 cases), billing (4 cases) and cards (6 cases)"
        in result.text
    )
    assert "To allow one, have 10 cases or set min_broken: 2" in result.text


def test_lucky_gain_does_not_hide_a_real_break(edited, server):
    project = edited()
    script(server, {STOLEN: ("r", "w"), "my card was stolen (2)": ("wr", "r")})
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("regression", (3, 3))
    assert "fraud fell from about 4.0 to 3.0 of 4" in result.suite["summary"]


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, "warning"), ({"block_on_warning": True}, "regression")]
)
def test_drop_that_is_neither_confirmed_nor_dismissed(edited, server, settings, expected):
    project = edited(**settings)
    script(
        server,
        {f"my card was stolen ({n})": ("r" + "rwr" * 9, "w" + "rww" * 2 + "rw" * 9) for n in (1, 2, 3)},
    )
    result = project.check()
    assert (result.verdict, fraud(result)["status"]) == (expected, "unconfirmed")
    assert fraud(result)["confirmation"]["finding"] == "unsettled"
    assert expected != "warning" or "could be neither confirmed nor ruled out" in result.suite["summary"]


def test_outage_while_confirming_is_inconclusive(edited, server):
    project = edited()
    script(server, {STOLEN: ("r", "we")})
    result = project.check()
    assert (result.verdict, fraud(result)["confirmation"]["finding"]) == ("inconclusive", "incomplete")
    assert "HTTP 500" in str(result.suite["notes"])


def test_confirm_off_is_the_plain_rule(edited, server):
    project = edited(confirm=False)
    script(server, {STOLEN: ("r", "wr")})
    assert (project.check().verdict, len(server.calls)) == ("regression", 28)


def test_repeat_judges_the_mean_and_still_counts_the_first_sample(edited, server):
    project = edited(confirm=False, repeat=4)
    script(server, {STOLEN: ("r", "wr")})
    result = project.check()
    assert (result.verdict, result.table["fraud"], len(server.calls)) == ("pass", (4, 3), 4 * 28)
    assert "fraud 4 to 3.8" in project.promptreg("check", "--verbose").text


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, "warning"), ({"block_on_warning": True}, "regression")]
)
def test_category_that_is_not_critical_blocks_only_on_request(edited, server, settings, expected):
    project = edited(critical=["billing"], **settings)
    script(server, {STOLEN: ("r", "w")})
    assert project.check().verdict == expected


@pytest.mark.parametrize(("size", "expected"), [(4, "warning"), (5, "false_improvement")])
def test_required_significance(project, size, expected):
    more = [{**cases()[0], "id": n, "query": f"stolen card {n}"} for n in range(size - 4)]
    project.write_cases(cases() + more)
    project.configure(require_significance=True)
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == expected


def serve_version(server, version, breaks=False):
    def intercept(call):
        text = "wrong" if breaks and "stolen" in query_of(call) else toy_model.route(messages_of(call))
        return completion(call, text, model=version() if callable(version) else version)

    server.intercept = intercept


def test_new_version_behind_the_name_is_not_blamed_on_the_edit(project, server):
    project.check("--all")
    serve_version(server, "toy-2", breaks=True)
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.verdict, result.table["fraud"], result.suite["calls"]["live"]) == ("pass", (0, 0), 28)
    assert "14 cached answers had to be requested again" in str(result.suite["notes"])
    assert project.check().suite["calls"]["live"] == 0


def test_two_cached_sides_from_two_retired_versions_are_both_asked_again(project, server):
    project.check("--all")
    for prompt, version in ((REPAIR, "toy-2"), (toy_model.BASELINE, "toy-3")):
        serve_version(server, version)
        project.write("prompt.md", prompt)
        project.commit()
        if prompt == REPAIR:
            project.check("--all")
    project.write("prompt.md", REPAIR)
    assert [project.check().suite["calls"]["live"] for _ in range(2)] == [28 + 8, 0]  # 8 for coverage


def test_server_that_mixes_versions_is_not_asked_again(project, server):
    turn = count()
    serve_version(server, lambda: f"toy-{next(turn) % 3}")
    project.check("--all")
    project.write("prompt.md", HARMLESS)
    assert [project.check().suite["calls"]["live"] for _ in range(2)] == [14, 0]


@pytest.mark.parametrize(("settings", "live"), [({}, 28), ({"max_age_days": 60}, 14)])
def test_old_baseline_answers_are_asked_for_again(project, settings, live):
    project.configure(**settings)
    project.check("--all")
    with closing(sqlite3.connect(project.root / ".git/promptreg/cache.sqlite")) as cache, cache:
        cache.execute("UPDATE answers SET created = created - 31 * 86400")
    project.write("prompt.md", HARMLESS)
    assert [project.check().suite["calls"]["live"] for _ in range(2)] == [live, 0]
