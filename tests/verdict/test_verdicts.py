"""The rules that turn outcomes into a verdict."""

from fractions import Fraction

import pytest
from rigs.results import results

from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.verdicts import Verdict, worst


def verdict(categories, critical="a", known="", min_scores=None, **policy):
    min_scores = {name: Fraction(share) for name, share in (min_scores or {}).items()}
    policy = Policy(
        frozenset(critical),
        known_failures=frozenset(known.split()),
        min_scores=min_scores,
        confirm=False,
        **policy,
    )
    return decide(results(**categories), policy).verdict.value


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        ({"a": "PF*2 PP*8", "b": "FP*3"}, "false_improvement"),
        ({"a": "PF*2 PP*8", "b": "FP*2"}, "regression"),
        ({"a": "PF PP*9"}, "pass"),
        ({"a": "PF PP*7 FF*2"}, "pass"),  # 0.8 - 0.7 > 0.1 in floats
        ({"a": "PF PP*8"}, "regression"),
        ({"a": "PF*3 FP*3"}, "pass"),
        ({"a": "PP*10", "b": "PF*3"}, "regression"),  # the overall score regressed
        ({"a": "PP*20", "b": "PF*2"}, "warning"),
        ({"a": "PP*9 FP", "b": "PP"}, "improved"),
        ({"a": "FF*3", "b": "FF"}, "inconclusive"),
        ({"a": "-P -F"}, "new"),
        ({"a": "-F -F"}, "inconclusive"),
    ],
)
def test_verdict(categories, expected):
    assert verdict(categories) == expected


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        ({"a": "PE PP*9"}, "pass"),  # even as a failure it would be within the threshold
        ({"a": "PE*2 PP*8"}, "inconclusive"),
        ({"a": "EF*2 PP*8"}, "inconclusive"),
        ({"a": "EP*5 FE*4 PP"}, "pass"),
        ({"a": "PF*3 FE PP*6"}, "regression"),
        ({"a": "PF*2 FE PP*7"}, "inconclusive"),  # the missing answer could make up for one
        ({"a": "FE", "b": "PP*20"}, "inconclusive"),
        ({"a": "PP*20", "b": "PE"}, "warning"),
        ({"a": "-E", "b": "-P"}, "inconclusive"),
    ],
)
def test_missing_answers_decide_only_where_they_could(categories, expected):
    assert verdict(categories) == expected


@pytest.mark.parametrize(
    ("category", "expected"),
    [
        ("PF PP*7 FF*2", "regression"),
        ("PF PP*8 FF", "pass"),  # on the floor is not below it
        ("PP*5 FF*5", "pass"),  # it did not fall
        ("FP PP*4 FF*5", "improved"),
        ("-P*7 -F*3", "regression"),
        ("-P*8 -F*2", "new"),
        ("PE PP*7 FF*2", "inconclusive"),
    ],
)
def test_min_score_blocks_a_fall_below_it_even_where_the_category_is_not_critical(category, expected):
    assert verdict({"b": category}, critical="", min_scores={"b": "0.8"}) == expected


def test_category_threshold_overrides_the_suites():
    assert verdict({"a": "PF PP*9"}, thresholds={"a": Fraction(1, 20)}) == "regression"
    assert verdict({"a": "PF*2 PP*8", "b": "PP*20"}, thresholds={"a": Fraction(1, 5)}) == "pass"


def test_known_failures_neither_block_nor_make_up_for_a_loss():
    assert verdict({"a": "PF*5", "b": "PP"}, known="a") == "pass"
    assert verdict({"a": "PF PP*2"}, known="a-0") == "pass"
    assert verdict({"a": "FP PF PP"}, known="a-0") == "regression"


def test_run_takes_the_gravest_verdict():
    assert worst([Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.REGRESSION]) is Verdict.REGRESSION
    assert worst([Verdict.SKIPPED, Verdict.WARNING, Verdict.IMPROVED]) is Verdict.WARNING
