"""`no_worse`, against a simulated judge."""

import pytest
from rigs.fake_judge import HONEST, INVENTIVE, REWORDED, Desk, desk_answer, desk_cases, honest_ruling

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(blank, server):
    return Desk(blank, server, desk_cases(10), no_worse="Which answer helps more?")


def tallies(result):
    return {c["name"]: (c["wins"], c["ties"], c["losses"]) for c in result.suite["no_worse"]["categories"]}


def test_worse_answers_block_and_are_blamed(desk):
    result = desk.check(REWORDED)
    assert (result.verdict, len(desk.asked), tallies(result)["refunds"]) == ("pass", 40 + 6, (0, 10, 0))
    result = desk.check(INVENTIVE)
    assert (result.verdict, tallies(result)) == (
        "regression",
        {"refunds": (0, 0, 10), "shipping": (0, 10, 0)},
    )
    assert result.table == {"refunds": (10, 0), "shipping": (10, 10)}
    assert (desk.check(INVENTIVE).verdict, desk.asked) == ("regression", [])
    suite = desk.project.check_with_blame().suite
    assert ("fun fact" in suite["blame"][0]["added"], suite["repair"]["verdict"]) == (True, "pass")
    for form in ("terminal", "markdown", "junit"):
        shown = desk.project.promptreg("check", "--format", form).text
        assert "10 of 10 answers in" in shown


def test_only_a_category_that_lost_something_is_said_to_be_sure_or_not(desk):
    desk.project.write("prompt.md", INVENTIVE)
    shown = desk.project.promptreg("check", "--no-blame").text
    assert "refunds: more answers got worse than chance explains" in shown and "may be chance" not in shown


def test_better_answers_are_an_improvement(desk):
    desk.project.write("prompt.md", INVENTIVE)
    desk.project.commit()
    result = desk.check(REWORDED)
    assert (result.verdict, tallies(result)["refunds"]) == ("improved", (10, 0, 0))


def test_equal_answers_need_no_call_and_a_dry_run_counts_the_most(desk):
    assert desk.check(HONEST + "Thanks.", "--dry-run").suite["judge_calls"] == 40
    assert (desk.check(HONEST + "Thanks.").verdict, desk.asked) == ("pass", [])


@pytest.mark.parametrize("place", "AB")
def test_judge_that_goes_by_position_has_measured_nothing(desk, place):
    desk.rule = lambda asked: place
    result = desk.check(INVENTIVE)
    assert (result.verdict, "measured nothing" in result.suite["summary"]) == ("inconclusive", True)
    assert desk.project.promptreg("accept", "--reason", "Fine").code == 2


def test_judge_that_goes_by_position_only_between_equals_passes(desk):
    desk.rule = lambda asked: honest_ruling(asked).replace("tie", "A")
    assert (desk.check(REWORDED).verdict, desk.check(INVENTIVE).verdict) == ("pass", "regression")


def test_unreadable_comparisons_are_inconclusive(desk):
    desk.rule = lambda asked: "yes"
    result = desk.check(REWORDED)
    assert (result.verdict, "No comparison for 20 cases" in str(result.suite["notes"])) == (
        "inconclusive",
        True,
    )


def test_small_categories_are_named_and_the_whole_suite_can_still_block(blank, server):
    desk = Desk(blank, server, desk_cases(4), no_worse="Which?")
    result = desk.check(INVENTIVE)
    assert (result.verdict, "Too small for no_worse" in str(result.suite["notes"])) == ("warning", True)
    assert desk.check(INVENTIVE + "And a fun fact on shipping.").verdict == "regression"


def test_empty_answers_and_failed_checks_block_by_the_usual_rule(blank, server):
    desk = Desk(blank, server, desk_cases(4), no_worse="Which?")
    desk.answer = lambda m: (
        "" if "warm" in m[0]["content"] and "refunds: 1" in m[-1]["content"] else desk_answer(m)
    )
    result = desk.check(REWORDED)
    assert (result.verdict, result.case("refunds-1")["candidate"]["failed_checks"]) == (
        "regression",
        ["empty"],
    )


def test_with_checks_the_scores_are_the_checks_and_either_can_block(blank, server):
    desk = Desk(blank, server, desk_cases(10, expected_patterns="Fact"), no_worse="Which?")
    result = desk.check(INVENTIVE)
    assert (result.verdict, result.table["refunds"], tallies(result)["refunds"]) == (
        "regression",
        (10, 10),
        (0, 0, 10),
    )


def test_losses_can_be_accepted_but_no_further_ones(desk):
    desk.check(INVENTIVE)
    assert desk.project.promptreg("accept", "--reason", "Intended").code == 0
    assert desk.check(INVENTIVE).verdict == "accepted"
    assert desk.check(INVENTIVE + "And a fun fact on shipping.").verdict == "regression"


def test_rewording_the_question_waits_for_the_next_change(desk):
    desk.rule = lambda asked: "tie" if "Whichever" in asked.text else None
    desk.configure(no_worse="Whichever")
    result = desk.check(INVENTIVE)
    assert (result.verdict, result.suite["loosened"][0]["text"]) == ("regression", "no_worse was reworded.")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("q.txt", "\ufeffOn refunds\r\n\r\nOn shipping \r\n"),
        ("q.yaml", "- On refunds\n- On shipping\n"),
        ("q.csv", "query\nOn refunds\nOn shipping\n"),
    ],
)
def test_a_list_of_queries_is_enough(desk, path, text):
    desk.project.write(path, text)
    desk.configure(golden=path, vars={"context": "A fact."})
    desk.project.commit()
    result = desk.check(REWORDED)
    assert [case["query"] for case in result.suite["cases"]] == ["On refunds", "On shipping"]
    assert "With only 2 cases, no_worse can never block" in str(result.suite["notes"])


def test_compare_and_history_show_wins_and_losses(desk):
    for prompt in (REWORDED, INVENTIVE):
        desk.project.write("prompt.md", prompt)
        desk.project.commit()
    assert "+0 -0 ! +0 -10" in desk.project.promptreg("compare", "HEAD~2", "HEAD~1", "HEAD").text
    assert "wins less losses by the judge, added up 0 o o -10 !" in desk.project.promptreg("history").text
