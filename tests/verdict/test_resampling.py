"""Scattered failures, collapses, warnings and resampling that fails, on a fake server."""

import random
from collections import Counter

import pytest
from rigs.fake_model import messages_of, query_of
from rigs.http import Reply

NO_CREDIT = Reply(429, {"error": {"message": "You exceeded your quota", "code": "insufficient_quota"}})


@pytest.fixture
def edit(blank, server):
    """`behaviour(query, is_candidate, number)` gives True, False or a Reply for a query's nth answer."""

    def make(behaviour, sizes, **settings):
        rows = [(category, f"{category} {n}") for category, size in sizes.items() for n in range(size)]
        blank.write_cases(
            [{"id": query, "category": name, "query": query, "expected": "ok"} for name, query in rows]
        )
        blank.write("prompt.md", "Answer.")
        blank.configure(model={"concurrency": 1, "retries": 0}, **settings)
        blank.commit()
        blank.write("prompt.md", "Answer, edited.")
        seen = Counter()

        def intercept(call):
            key = query_of(call), "edited" in messages_of(call)[0]["content"]
            seen[key] += 1
            result = behaviour(*key, seen[key] - 1)
            return result if isinstance(result, Reply) else "ok" if result else "wrong"

        server.intercept = intercept
        return blank

    return make


def chances(before, after):
    def behaviour(query, is_candidate, number):
        return random.Random(f"{query} {is_candidate} {number}").random() < (
            after if is_candidate else before
        )

    return behaviour


def breaks(*queries):
    return lambda query, is_candidate, number: not (is_candidate and query in queries)


def first_category(result):
    return result.suite["categories"][0]


@pytest.mark.parametrize(("before", "after", "size"), [(1, 0.75, 40), (0.8, 0.5, 40), (1, 0.75, 200)])
def test_scattered_failures_block_and_their_size_is_estimated(edit, before, after, size):
    result = edit(chances(before, after), {"a": size}).check_with_blame()
    estimate = first_category(result)["estimate"]
    assert (result.verdict, result.suite["blame"]) == ("regression", [])
    assert 0.15 < (estimate["baseline"] - estimate["candidate"]) / size < before - after + 0.1
    assert "too scattered to trace" in str(result.suite["notes"])


def test_scattered_failures_over_small_categories_block(edit):
    assert edit(chances(1, 0.75), dict.fromkeys("abcdefgh", 5), critical=[]).check().verdict == "regression"


def test_running_again_uses_the_same_samples(edit, server):
    project = edit(chances(1, 0.75), {"a": 40})
    first, calls = project.check().suite["categories"], len(server.calls)
    assert (project.check().suite["categories"], len(server.calls)) == (first, calls)


def test_accepting_scattered_failures_covers_the_cases_that_fail_in_another_run(edit):
    project = edit(chances(1, 0.75), {"a": 40})
    assert project.promptreg("accept", "--reason", "The cheaper model is worth it").code == 0
    assert project.check("--no-cache").verdict == "accepted"


def test_plain_collapse_costs_a_spot_check(edit, server):
    result = edit(breaks(*(f"a {n}" for n in range(50))), {"a": 50, "b": 100}).check()
    assert (result.verdict, first_category(result)["confirmation"]["cases"]) == ("regression", 5)
    assert len(server.calls) == 300 + 5 * 6


def test_collapse_does_not_get_an_unlucky_category_blamed(edit):
    def behaviour(query, is_candidate, number):
        return not (is_candidate and (query.startswith("a") or (query, number) == ("b 0", 0)))

    categories = edit(behaviour, {"a": 40, "b": 4}).check().suite["categories"]
    assert [category["status"] for category in categories] == ["regressed", "noise"]


def test_baseline_that_was_cached_on_a_better_day_does_not_block(edit):
    def behaviour(query, is_candidate, number):
        return query.startswith("b") or (not is_candidate and number == 0)

    assert edit(behaviour, {"a": 30, "b": 10}).check().code == 0


@pytest.mark.parametrize("side", [False, True], ids=["baseline", "candidate"])
@pytest.mark.parametrize("failure", [NO_CREDIT, Reply(403), Reply(500)], ids=["credit", "key", "outage"])
def test_drop_that_cannot_be_resampled_is_inconclusive(edit, side, failure):
    def behaviour(query, is_candidate, number):
        return failure if number and is_candidate == side else breaks("a 0")(query, is_candidate, number)

    project = edit(behaviour, {"a": 4})
    result = project.check()
    assert (result.verdict, first_category(result)["confirmation"]["finding"]) == (
        "inconclusive",
        "incomplete",
    )
    assert f"HTTP {failure.status}" in str(result.suite["notes"])
    assert "could be neither confirmed nor ruled out" in result.suite["summary"]


def test_baseline_need_not_be_resampled_when_the_candidate_recovers(edit):
    def behaviour(query, is_candidate, number):
        return NO_CREDIT if number and not is_candidate else (query, is_candidate, number) != ("a 0", True, 0)

    assert edit(behaviour, {"a": 4}).check().verdict == "pass"


@pytest.mark.parametrize(
    ("failure", "is_flaky", "verdict"),
    [
        (Reply(404), False, "regression"),
        (Reply(404), True, "inconclusive"),
        (NO_CREDIT, False, "inconclusive"),
    ],
)
def test_cached_answers_stand_in_only_for_a_retired_model_and_a_case_that_never_passes(
    edit, failure, is_flaky, verdict
):
    def behaviour(query, is_candidate, number):
        if is_candidate:
            return query != "a 0" or (is_flaky and number == 2)
        return failure if number else True

    project = edit(behaviour, {"a": 4})
    project.configure(model={"name": "newer", "concurrency": 1, "retries": 0})
    assert project.check().verdict == verdict


def test_unlucky_answer_in_a_category_that_is_not_critical_gives_no_warning(edit):
    project = edit(lambda *answer: answer != ("b 0", True, 0), {"a": 20, "b": 4}, critical=["a"])
    result = project.check()
    assert (result.verdict, result.suite["categories"][1]["status"]) == ("pass", "noise")


@pytest.mark.parametrize(("cap", "status"), [(48, "unconfirmed"), (100, "regressed")])
def test_samples_that_only_settle_a_warning_give_way_to_max_calls(edit, server, cap, status):
    result = edit(breaks("b 0"), {"a": 20, "b": 4}, critical=["a"], max_calls=cap).check()
    assert (result.verdict, result.suite["categories"][1]["status"]) == ("warning", status)
    assert len(server.calls) <= cap


def test_failure_while_settling_a_warning_stops_nothing(edit):
    def behaviour(query, is_candidate, number):
        return NO_CREDIT if number else breaks("b 0")(query, is_candidate, number)

    assert edit(behaviour, {"a": 20, "b": 4}, critical=["a"]).check().verdict == "warning"


def test_max_calls_does_not_let_likely_scattered_failures_pass(edit):
    assert edit(chances(1, 0.7), {"a": 40}, max_calls=170).check().code != 0


def test_real_drop_within_the_threshold_is_not_called_noise(edit):
    def behaviour(query, is_candidate, number):
        return breaks("a 0", "a 1", "a 2")(query, is_candidate, number) and (query, is_candidate, number) != (
            "a 3",
            True,
            0,
        )

    project = edit(behaviour, {"a": 30})
    assert first_category(project.check())["status"] == "dropped"
    assert "real, but within the limit" in project.promptreg("check", "--verbose").text


@pytest.mark.parametrize("settings", [{}, {"confirm": False}, {"min_score": {"a": 1}}])
@pytest.mark.parametrize(("lost", "verdict"), [(2, "pass"), (3, "regression")])
def test_min_broken(edit, settings, lost, verdict):
    result = edit(breaks(*(f"a {n}" for n in range(lost))), {"a": 6}, min_broken=3, **settings).check()
    notes = str(result.suite["notes"])
    assert (result.verdict, "fewer than min_broken (3)" in notes) == (verdict, verdict == "pass")
    assert "One flipped case" not in notes


def test_min_broken_counts_net_losses(edit):
    def behaviour(query, is_candidate, number):
        return query not in (("a 0", "a 1") if is_candidate else ("a 2",))

    assert edit(behaviour, {"a": 6}, min_broken=2).check().verdict == "pass"


def test_category_smaller_than_min_broken_is_pointed_out(edit):
    project = edit(breaks(), {"a": 2, "b": 20}, min_broken=3)
    assert "nothing can block in a (2 cases)" in str(project.check().suite["notes"])
    assert "so it can never block" in project.promptreg("lint").text
