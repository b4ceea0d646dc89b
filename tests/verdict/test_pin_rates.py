"""Short runs of the benchmark for pins, drift and must_pass."""

from itertools import combinations

import pytest
from pins import SIMULATED, rates

from promptreg_action.verdict.statistics import unequal_permutation_p


@pytest.mark.parametrize(
    ("title", "runs", "least", "most"),
    [
        ("`drift`: every case stays at 80%", 60, 0, 0.02),
        ("`drift`: 10 of 40 cases break", 30, 0.95, 1),
        ("`drift`: every case from 80% to 55%", 40, 0.9, 1),
        ("`must_pass`: from 100% to 5%", 1000, 0.99, 1),
        ("`must_pass`: ten cases stay at 90%", 500, 0, 0.005),
        ("`must_pass` in `drift`: ten cases stay at 90%", 500, 0, 0.005),
    ],
)
def test_share_that_is_stopped(title, runs, least, most):
    assert least <= rates(title, SIMULATED[title], runs, 7)[0] <= most


@pytest.mark.parametrize(("before", "after"), [(3, 0), (3, 2), (2, 1), (1, 4)])
def test_permutation_test_with_unequal_samples_matches_counting(before, after):
    deals = list(combinations([1] * (before + after) + [0] * (8 - before - after), 3))
    expected = sum(sum(deal) >= before for deal in deals) / len(deals)
    assert unequal_permutation_p([(before, after, 3, 5)]) == pytest.approx(expected)
