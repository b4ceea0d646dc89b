"""`max_increase`."""

import random
import time

import pytest
from rigs import toy_model
from rigs.fake_model import completion, messages_of
from rigs.toy_model import BASELINE, HARMLESS

from promptreg_action.verdict.increase import weigh_latency, weigh_total

LONGER = BASELINE + "\nThink at length." * 20


def serve_usage(server, usage):
    def reply(call):
        answer = completion(call, toy_model.route(messages_of(call)))
        answer.body["usage"] = usage(messages_of(call)[0]["content"])
        return answer

    server.intercept = reply


@pytest.fixture
def metered(project, server):
    serve_usage(
        server, lambda prompt: {"prompt_tokens": 100, "completion_tokens": 5 * prompt.count("length")}
    )
    project.configure(max_increase={"tokens": 0.25})
    project.commit()
    return project


@pytest.mark.parametrize("measure", ["tokens", "cost"])
def test_edit_that_doubles_the_bill_blocks(metered, measure):
    metered.configure(max_increase={measure: 0.25}, model={"prices": {"input": 1, "output": 1}})
    metered.commit()
    metered.write("prompt.md", HARMLESS)
    assert metered.check().verdict == "pass"
    metered.write("prompt.md", LONGER)
    result = metered.check_with_blame()
    assert (result.verdict, result.suite["increases"][0]["finding"]) == ("regression", "exceeded")
    assert "rose by 100%" in result.suite["summary"]
    assert "raise max_increase in a commit of its own" in metered.promptreg("check").text


def test_raising_the_limit_waits_and_an_increase_can_be_accepted_up_to_its_size(metered):
    metered.write("prompt.md", LONGER)
    metered.configure(max_increase={"tokens": 2})
    assert metered.check().verdict == "regression"
    assert "tokens up by 100%" in metered.promptreg("accept", "--reason", "Worth it").text
    assert metered.check().verdict == "accepted"
    metered.write("prompt.md", LONGER * 2)
    assert metered.check().verdict == "regression"


def test_limit_that_cannot_be_checked_is_no_pass(metered, server):
    serve_usage(server, lambda prompt: None)
    metered.write("prompt.md", LONGER)
    assert (metered.check().verdict, "no case has token counts" in metered.check().suite["summary"]) == (
        "inconclusive",
        True,
    )
    metered.configure(max_increase={"cost": 0.25})
    assert "needs prices" in metered.check().err


def test_latency_is_compared_on_fresh_calls_only(project, server):
    project.configure(max_increase={"latency": 0.5})
    project.commit()
    project.check("--all")  # the baseline is cached with its times from a fast day
    delays = {False: 0.2, True: 0.2}
    server.intercept = lambda call: time.sleep(delays["length" in messages_of(call)[0]["content"]])
    project.write("prompt.md", LONGER)
    assert project.check().verdict == "pass"
    delays |= {False: 0, True: 0.5}
    result = project.check()
    assert (result.verdict, result.suite["calls"]["live"] % 24) == ("regression", 0)
    project.promptreg("record")
    assert "latency was not checked" in project.check("--offline").suite["summary"]


@pytest.mark.parametrize("size", [1, 3, 10, 40])
def test_lengths_that_merely_vary_are_seldom_an_increase(size):
    rng, blocked = random.Random(size), {1: 0, 3: 0}
    for factor in [*blocked] * 300:
        samples = [[] for _ in range(size)]
        for _ in range(5):
            for case in samples:
                case.append((rng.lognormvariate(5, 0.5), factor * rng.lognormvariate(5, 0.5)))
            if (finding := weigh_total("tokens", 0.25, samples, is_exact=False).finding) != "unsettled":
                break
        blocked[factor] += finding == "exceeded"
    assert blocked[1] <= 1
    assert blocked[3] >= 290 or size < 10


def test_one_slow_reply_is_no_increase_in_latency():
    assert weigh_latency(0.25, [[(1, 60), *[(1, 1)] * 11]]).finding == "within"
    assert weigh_latency(0.25, [[(60, 1), *[(1, 2)] * 23]]).finding == "exceeded"
