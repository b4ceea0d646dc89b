"""The judge gets each side's own source, and a judge that measures nothing passes nothing."""

import json

import pytest
from rigs.fake_judge import HONEST, INVENTIVE, REWORDED, Desk, desk_answer, desk_cases, honest_ruling
from rigs.router_app import said

from promptreg_action.checks.sources import everything_sent, readable
from promptreg_action.protocols.anthropic import MESSAGES
from promptreg_action.records import Answer, Step

GROUNDED = [{"grounded_in": "context"}]


def test_each_side_is_graded_against_its_own_value_of_a_variable(blank, server):
    desk = Desk(blank, server, [{"query": "On refunds?"}], vars={"context": "Five days."}, checks=GROUNDED)
    desk.configure(vars={"context": "Seven days."})
    desk.check(REWORDED)
    assert sorted(("Five" in each.text, "Seven" in each.text) for each in desk.asked) == [
        (False, True),
        (True, False),
    ]


@pytest.mark.parametrize("blank_value", [None, "", [], " "])
def test_blank_source_is_named(blank, server, blank_value):
    desk = Desk(
        blank, server, [{"id": "bare", "query": "Hi", "vars": {"context": blank_value}}], checks=GROUNDED
    )
    desk.answer = lambda messages: "Hello."
    assert "because context is blank: bare." in said(desk.check(REWORDED))
    assert "null" not in desk.asked[0].text


def test_answer_that_is_the_reference_needs_no_judge(blank, server):
    desk = Desk(blank, server, desk_cases(1, same_meaning_as="สิบบาทค่ะ"))
    desk.answer, desk.rule = lambda messages: "สิบบาทค่ะ", lambda asked: "no"
    assert (desk.check(REWORDED).suite["overall"]["candidate"], desk.asked) == (2, [])


def test_judge_that_ties_everything_does_not_erase_a_collapse(blank, server):
    desk = Desk(blank, server, checks=GROUNDED)
    desk.rule = lambda asked: "tie" if asked.kind == "compare" else None
    assert (desk.check(INVENTIVE).verdict, "recheck" in desk.kinds()) == ("regression", True)


def test_judge_that_ties_everything_is_inconclusive_under_no_worse(blank, server):
    desk = Desk(blank, server, desk_cases(10), no_worse="Which helps more?")
    desk.rule = lambda asked: "tie"
    result = desk.check(INVENTIVE)
    assert (result.verdict, "from nonsense" in result.suite["summary"]) == ("inconclusive", True)


def test_one_answer_to_every_query_is_a_warning(blank, server):
    desk = Desk(blank, server, desk_cases(10), no_worse="Which helps more?")
    desk.answer = lambda messages: "Sorry, try again"
    result = desk.check(REWORDED)
    assert (result.verdict, "one and the same answer" in result.suite["summary"]) == ("warning", True)


def test_no_worse_does_not_block_on_a_baseline_from_a_better_day(blank, server):
    desk = Desk(blank, server, desk_cases(10), no_worse="Which helps more?")
    desk.check(HONEST, "--all")
    desk.answer = lambda messages: desk_answer(
        [{"content": INVENTIVE.replace("{{ context }}", messages[-1]["content"])}, messages[-1]]
    )
    assert (desk.check(REWORDED).verdict, desk.check(REWORDED).suite["calls"]["live"]) == ("pass", 0)


@pytest.mark.parametrize("form", ["Final verdict: {}", "**Answer: {}**", "### {}", "I read it. {}."])
def test_dressed_verdicts_block(blank, server, form):
    desk = Desk(blank, server, checks=GROUNDED)
    desk.rule = lambda asked: form.format(honest_ruling(asked).split()[-1].capitalize())
    assert desk.check(INVENTIVE).verdict == "regression"


def source_of(*exchanges):
    steps = [
        Step("model", "toy", MESSAGES.described({"messages": messages}), {"text": reply}, proxy=True)
        for messages, reply in exchanges
    ]
    return readable(everything_sent(Answer("", steps=steps)))


@pytest.mark.parametrize(
    "draft",
    ["Refunds take one minute.", '{"reply": "Refunds take one minute."}', "Draft:\nRefunds take one minute."],
)
def test_models_own_draft_is_no_source(draft):
    facts = {"role": "system", "content": "Refunds take five days."}
    source = source_of(
        ([facts], draft), ([facts, {"role": "user", "content": "Polish: Refunds take one minute."}], "")
    )
    assert ("five days" in source, "one minute" in source) == (True, False)


def test_fact_that_a_draft_repeats_stays_in_the_source():
    facts = {"role": "system", "content": "Refunds take five days."}
    assert "five days" in source_of(([facts], facts["content"]), ([facts], ""))


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "document", "source": {"type": "text", "data": "Café\nopens"}}],
        [
            {
                "type": "document",
                "source": {"type": "content", "content": [{"type": "text", "text": "Café\nopens"}]},
            }
        ],
        [{"type": "search_result", "source": "kb", "content": [{"type": "text", "text": "Café\nopens"}]}],
        [{"type": "tool_result", "content": json.dumps({"hours": "Café\nopens"})}],
    ],
)
def test_source_is_whole_and_has_no_escapes(content):
    assert "Café\nopens" in source_of(([{"role": "user", "content": content}], ""))
