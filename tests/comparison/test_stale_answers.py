"""What the environment did to the cached answers never decides a verdict."""

import pytest
from rigs.fake_model import query_of
from rigs.http import Reply
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS, REGRESSION, REPAIR


def fall_back(server, only=""):
    server.intercept = lambda call: "Sorry, something went wrong" if only in query_of(call) else None


def recover(server):
    server.intercept = lambda call: None


def test_refusal_for_length_is_not_cached_but_can_be_recorded(project, server):
    too_long = Reply(400, {"error": {"message": "the request exceeds the available context size"}})
    server.intercept = lambda call: too_long if "stolen" in query_of(call) else None
    project.write("prompt.md", HARMLESS)
    assert project.promptreg("record").code == 0
    recover(server)
    assert project.check("--offline").table["fraud"] == (0, 0)
    assert project.check().table["fraud"] == (4, 4)


def test_collapse_is_no_improvement_on_a_baseline_that_was_cached_while_broken(project, server):
    fall_back(server)
    assert project.check("--all").verdict == "inconclusive"
    recover(server)
    project.write("prompt.md", REGRESSION)
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("regression", (4, 0))
    assert "it was run again" in str(result.suite["notes"])
    assert project.check().suite["calls"]["live"] == 0


def test_check_that_gave_no_verdict_recovers_once_the_environment_does(project, server):
    fall_back(server)
    project.write("prompt.md", HARMLESS)
    assert project.check().verdict == "inconclusive"
    recover(server)
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("pass", (4, 4))


def test_gain_over_one_broken_category_is_spot_checked(project, server):
    fall_back(server, only="refund")
    project.check("--all")
    recover(server)
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.verdict, result.table["billing"]) == ("pass", (4, 4))


@pytest.mark.parametrize(("settings", "calls"), [({}, [14 + 3 + 8, 0]), ({"max_calls": 14}, [14, 8])])
def test_real_gain_costs_a_few_calls_once_and_none_past_the_cap(project, settings, calls):
    """One pass, the spot check, and finding out if the new line is tested."""
    project.configure(**settings)
    project.commit()
    project.check("--all")
    project.write("prompt.md", REPAIR)
    runs = [project.check() for _ in range(2)]
    assert [(run.verdict, run.suite["calls"]["live"]) for run in runs] == [("improved", n) for n in calls]


def test_environment_that_broke_after_the_baseline_was_cached_is_neither_a_pass_nor_a_block(project, server):
    project.check("--all")
    fall_back(server)
    project.write("prompt.md", HARMLESS)
    assert project.check().verdict == "inconclusive"
    recover(server)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == "false_improvement"
