"""What holds for any suite, on simulated models."""

import random
from dataclasses import replace
from fractions import Fraction

import noise
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rigs.trials import OUTCOMES, case

from promptreg_action.scoring.judgement import judge
from promptreg_action.scoring.trials import Terms, Trial

seeded = settings(derandomize=True, max_examples=400, deadline=None, database=None)
CATEGORIES = st.sampled_from("abc")
SHARES = st.sampled_from([Fraction(n, 20) for n in (0, 1, 2, 5, 10, 16)])
TERMS = st.builds(
    Terms,
    critical=st.none() | st.frozensets(CATEGORIES),
    threshold=SHARES,
    floors=st.dictionaries(CATEGORIES | st.just("overall"), SHARES),
    known_failures=st.frozensets(st.sampled_from(["a-1", "b-2"])),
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


def verdict(suite, terms, seed=0, *, identical=False, missing=0, order=None):
    """As with the cache, a sample depends only on its case, its side and its number."""
    chances = {case(category, n).id: sides for n, (category, *sides) in enumerate(suite)}

    def sample(name, side, number):
        side = 0 if identical else side
        rng = random.Random(f"{seed} {name} {side} {number}")
        passes, is_missing = rng.random() < chances[name][side], rng.random() < missing
        return OUTCOMES["E" if is_missing else "P" if passes else "F"]

    def resample(trials, count):
        for trial in trials:
            for side, samples in enumerate((trial.baseline, trial.candidate)):
                samples += [sample(trial.case.id, side, n) for n in range(len(samples), count)]

    cases = [case(category, n) for n, (category, *_) in enumerate(suite)]
    trials = [
        Trial(each, *([sample(each.id, side, n) for n in range(terms.repeat)] for side in (0, 1)))
        for each in cases
    ]
    if order:
        order.shuffle(trials)
    return judge(trials, terms, resample).verdict


@seeded
@given(NOISY, TERMS, st.integers(), st.sampled_from([0, 0.2]))
def test_identical_sides_never_block(suite, terms, seed, missing):
    assert verdict(suite, terms, seed, identical=True, missing=missing).exit_code != 1


@seeded
@given(NOISY, TERMS, st.integers(), st.randoms())
def test_case_order_never_matters(suite, terms, seed, order):
    assert verdict(suite, terms, seed, missing=0.02) is verdict(suite, terms, seed, missing=0.02, order=order)


@settings(seeded, max_examples=1500)
@example(
    [("a", 0.05, 0.5), ("b", 1, 1), ("b", 1, 0.5), ("c", 1, 0)], Terms(frozenset("a"), repeat=3), 9, 0.03
)
@given(NOISY, TERMS, st.integers(), st.sampled_from([0.005, 0.03, 0.3]))
def test_missing_answer_never_turns_a_block_into_a_pass(suite, terms, seed, missing):
    if verdict(suite, terms, seed).exit_code == 1:
        assert verdict(suite, terms, seed, missing=missing).exit_code != 0


@seeded
@given(STEADY, TERMS)
def test_steady_model_gets_the_plain_rules_verdict(suite, terms):
    assert verdict(suite, replace(terms, confirm=True)) is verdict(suite, replace(terms, confirm=False))


@pytest.mark.parametrize(("row", "least", "most"), [(noise.ROWS[0], 0, 1), (noise.ROWS[4], 97, 100)])
def test_short_run_of_the_benchmark(row, least, most, monkeypatch):
    monkeypatch.setattr(noise, "METHODS", {"Confirmation": Terms()})
    assert least <= float(noise.measure(row, 500, seed=1).split("|")[2].split("%")[0]) <= most
