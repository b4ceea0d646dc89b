"""A short run of the benchmark with a simulated judge, and the test that `no_worse` rests on."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judge_errors import simulate

from promptreg_action.verdict.statistics import sign_flip_p


@pytest.mark.parametrize(
    ("title", "most_false_blocks"),
    [
        ("Errs at random, 1 in 10", 0),
        ("Errors fixed for each text, 1 in 10", 3),
        ("no_worse: and names the first of equals 4 times in 5", 1),
    ],
)
def test_short_run_of_the_benchmark(title, most_false_blocks):
    harmless, harmful = (sum(r.blocked for r in simulate(title, 60, 7, harmful=h)) for h in (False, True))
    assert (harmless <= most_false_blocks, harmful >= 53) == (True, True)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-4, 4), max_size=8))
def test_sign_flip_test_is_the_count_over_all_signs(leads):
    sums = [sum(map(int.__mul__, signs, leads)) for signs in product((1, -1), repeat=len(leads))]
    assert sign_flip_p(leads) == pytest.approx(sum(total >= sum(leads) for total in sums) / len(sums))
