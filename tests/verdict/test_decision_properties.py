"""What holds for any suite, on simulated models."""

import random
from dataclasses import replace
from fractions import Fraction
from statistics import fmean

import noise
import pytest
import recorded_noise
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rigs.needs import outside_data
from rigs.results import OUTCOMES, case
from simulation import current_rule

from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult

pytestmark = pytest.mark.slow

seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)
CATEGORIES = st.sampled_from("abc")
SHARES = st.sampled_from([Fraction(n, 20) for n in (0, 1, 2, 5, 10, 16)])
POLICIES = st.builds(
    Policy,
    critical=st.none() | st.frozensets(CATEGORIES),
    threshold=SHARES,
    min_scores=st.dictionaries(CATEGORIES | st.just("overall"), SHARES),
    known_failures=st.frozensets(st.sampled_from(["a-1", "b-2"])),
    min_broken=st.sampled_from([1, 1, 2, 3]),
    repeat=st.sampled_from([1, 1, 3]),
    confirm=st.sampled_from([True, True, False]),
    block_on_warning=st.booleans(),
    require_significance=st.sampled_from([False, False, True]),
)


def suites(*chances):
    """Each case is its category and its chance of passing on each side."""
    chance = st.sampled_from(chances)
    return st.lists(st.tuples(CATEGORIES, chance, chance), min_size=1, max_size=30)


NOISY, STEADY = suites(0, 0.05, 0.5, 0.8, 1, 1), suites(0, 1, 1)
LARGE_AND_STEADY = STEADY.map(lambda suite: suite * 12)


def verdict(suite, policy, seed=0, *, identical=False, missing=0, order=None, optional=True):
    """As with the cache, a sample depends only on its case, its side and its number."""
    chances = {case(category, n).id: sides for n, (category, *sides) in enumerate(suite)}

    def sample(name, side, number):
        side = 0 if identical else side
        rng = random.Random(f"{seed} {name} {side} {number}")
        passes, is_missing = rng.random() < chances[name][side], rng.random() < missing
        return OUTCOMES["E" if is_missing else "P" if passes else "F"]

    def samples(name, numbers):
        return (tuple(sample(name, side, number) for number in numbers) for side in (0, 1))

    cases = [case(category, n) for n, (category, *_) in enumerate(suite)]
    results = [CaseResult(each, *samples(each.id, range(policy.repeat)), policy.repeat) for each in cases]
    if order:
        order.shuffle(results)
    while isinstance(step := decide(results, policy, optional_samples=optional), MoreSamples):
        assert optional or not step.optional
        results = [
            each.with_samples(*samples(each.case.id, range(len(each.candidate), step.counts.get(each, 0))))
            for each in results
        ]
    return step.verdict


@seeded
@given(NOISY, POLICIES, st.integers(), st.sampled_from([0, 0.2]))
def test_identical_sides_never_block(suite, policy, seed, missing):
    assert verdict(suite, policy, seed, identical=True, missing=missing).exit_code != 1


@seeded
@given(NOISY, POLICIES, st.integers(), st.randoms())
def test_case_order_never_matters(suite, policy, seed, order):
    assert verdict(suite, policy, seed, missing=0.02) is verdict(
        suite, policy, seed, missing=0.02, order=order
    )


@settings(seeded, max_examples=1500)
@example(
    [("a", 0.05, 0.5), ("b", 1, 1), ("b", 1, 0.5), ("c", 1, 0)], Policy(frozenset("a"), repeat=3), 9, 0.03
)
@given(NOISY, POLICIES, st.integers(), st.sampled_from([0.005, 0.03, 0.3]))
def test_missing_answer_never_turns_a_block_into_a_pass(suite, policy, seed, missing):
    if verdict(suite, policy, seed).exit_code == 1:
        assert verdict(suite, policy, seed, missing=missing).exit_code != 0


@seeded
@given(STEADY, POLICIES)
def test_steady_model_gets_the_plain_rules_verdict(suite, policy):
    assert verdict(suite, replace(policy, confirm=True)) is verdict(suite, replace(policy, confirm=False))


@seeded
@given(LARGE_AND_STEADY, POLICIES)
def test_steady_collapse_gets_the_plain_rules_verdict(suite, policy):
    assert verdict(suite, replace(policy, confirm=True)) is verdict(suite, replace(policy, confirm=False))


@seeded
@given(NOISY, POLICIES, st.integers())
def test_going_without_optional_samples_stops_no_change_that_would_have_passed(suite, policy, seed):
    if verdict(suite, policy, seed, optional=False).exit_code and not policy.block_on_warning:
        assert verdict(suite, policy, seed).exit_code


@pytest.mark.parametrize(
    ("title", "least_blocked", "most_blocked", "most_calls"),
    [
        ("Harmless, every category critical", 0, 0.01, 1.4),
        ("2 of 6 broken", 0.97, 1, 1.6),
        ("100% to 75%, 40 cases", 0.93, 1, 5),
        ("100% to 70%, 12 cases", 0.7, 1, 8),
        ("100% to 96%, 40 cases, which is allowed", 0, 0.02, 1.2),
    ],
)
def test_short_run_of_the_benchmark(title, least_blocked, most_blocked, most_calls):
    (runs,) = noise.simulate(title, [current_rule], changes=200, seed=1)
    assert least_blocked <= fmean(run.blocked for run in runs) <= most_blocked
    assert fmean(run.calls for run in runs) <= most_calls


@pytest.mark.outside_data
def test_unchanged_prompt_is_neither_blocked_nor_warned_about_on_recorded_runs():
    row = next(row for row in recorded_noise.ROWS if row.title == "Unchanged: GPT-4o, one category critical")
    runs = recorded_noise.simulate(row, outside_data("recorded-runs"), changes=200, seed=1)
    assert sum(run.blocked or run.verdict == "warning" for run in runs) <= 2
