"""The statistics agree with SciPy."""

import random

import numpy
import pytest
from scipy import stats

from promptreg_action.verdict.statistics import permutation_p, sign_p, wilson_interval


@pytest.mark.parametrize("samples", [3, 8, 20])
def test_one_case_is_fishers_exact_test(samples):
    for before in range(samples + 1):
        for after in range(samples + 1):
            table = [[before, samples - before], [after, samples - after]]
            expected = stats.fisher_exact(table, alternative="greater").pvalue
            assert permutation_p([(before, after, samples)]) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("cases", "samples"), [(2, 3), (5, 5), (12, 20), (400, 3)])
def test_several_cases_follow_a_sum_of_hypergeometric_counts(cases, samples):
    rng = random.Random(cases)
    for _ in range(5):
        counts = [(rng.randint(0, samples), rng.randint(0, samples)) for _ in range(cases)]
        chances = [1]
        for pair in counts:
            chances = numpy.convolve(
                chances, stats.hypergeom.pmf(range(samples + 1), 2 * samples, sum(pair), samples)
            )
        expected = sum(chances[sum(before for before, _ in counts) :])
        assert permutation_p((*pair, samples) for pair in counts) == pytest.approx(expected, rel=1e-9)


def test_overwhelming_evidence_is_not_lost_with_the_trimmed_tails():
    assert 0 < permutation_p([(3, 0, 3)] * 2000) < 1e-20


@pytest.mark.parametrize(("lost", "gained"), [(1, 0), (4, 0), (5, 0), (7, 2), (0, 3), (30, 30), (700, 600)])
def test_sign_test(lost, gained):
    expected = stats.binomtest(lost, lost + gained, alternative="greater").pvalue
    assert sign_p(lost, gained) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("passed", "total"), [(0, 1), (0, 6), (2, 6), (6, 6), (11, 12), (900, 1000)])
def test_wilson_interval(passed, total):
    expected = stats.binomtest(passed, total).proportion_ci(method="wilson")
    assert wilson_interval(passed, total) == pytest.approx(tuple(expected), abs=1e-12)
