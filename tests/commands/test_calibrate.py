"""`calibrate`, against a simulated judge."""

import csv
import io

import pytest
from rigs.fake_judge import INVENTION, Desk

from promptreg_action.verdict.statistics import cohens_kappa

# The judge agrees on 8 of the 10 good answers, and on 3 of the 5 bad ones.
LABELLED = [
    {"query": "Q", "context": f"Fact {n}.", "answer": answer, "label": label}
    for n, (answer, label) in enumerate(
        [("Right.", "pass")] * 8
        + [(INVENTION, "pass")] * 2
        + [(INVENTION, "fail")] * 3
        + [("Wrong.", "FAIL")] * 2
    )
]


@pytest.fixture
def desk(blank, server):
    desk = Desk(blank, server, checks=[{"grounded_in": "context"}])
    blank.write_cases([{**row, "vars": {"context": row["context"]}} for row in LABELLED], "labelled.jsonl")
    return desk


def calibrate(desk, file="labelled.jsonl"):
    return desk.project.promptreg("calibrate", file, "--format", "json")


def test_gives_both_rates_kappa_and_the_disagreements(desk):
    result = calibrate(desk)
    (check,) = result.report["checks"]
    assert (result.code, check["check"], check["total"]) == (0, "grounded_in", 15)
    figures = [check[key] for key in ("true_positive_rate", "true_negative_rate", "kappa")]
    assert figures == pytest.approx([0.8, 0.6, 0.4])
    assert check["true_positive_rate_interval"] == pytest.approx([0.490, 0.943], abs=0.001)
    assert [(row["line"], row["label"]) for row in check["disagreements"]] == [
        (9, "pass"),
        (10, "pass"),
        (14, "fail"),
        (15, "fail"),
    ]
    shown = desk.project.promptreg("calibrate", "labelled.jsonl").text
    assert "Good answers that it fails: 2 of 10, or 20% (95% interval 6% to 51%)" in shown
    assert "Calls: 0 live, 15 cached" in shown


def test_table_outside_the_repository_never_shows_the_judge_its_labels(desk, tmp_path):
    text = io.StringIO()
    csv.writer(text).writerows([["Query", "Context", "Answer", "Label"], *(row.values() for row in LABELLED)])
    (tmp_path / "labels.csv").write_text(text.getvalue(), encoding="utf-8-sig", newline="")
    desk.configure(checks=[{"judge": "It is right."}], columns={"expected": "answer"})
    assert calibrate(desk, tmp_path / "labels.csv").report["checks"][0]["true_positive_rate"] == 0.8
    assert not [asked for asked in desk.asked if "label" in asked.text]


def test_cases_own_check_takes_the_place_of_the_suites(desk):
    desk.project.write_cases([{**LABELLED[0], "checks": [{"same_meaning_as": "Right."}]}], "own.jsonl")
    (check,) = calibrate(desk, "own.jsonl").report["checks"]
    assert (check["check"], check["true_negative_rate"], check["kappa"]) == ("same_meaning_as", None, None)


def test_unreadable_replies_are_left_out_and_exit_3(desk):
    desk.rule = lambda asked: "Hm" if asked.answers == ["Wrong."] else None
    result = calibrate(desk)
    (check,) = result.report["checks"]
    assert (result.code, check["total"], check["errors"], check["true_negative_rate"]) == (3, 13, 2, 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"label": "maybe"}, "bad.jsonl:1: this case has no `label` that is pass or fail"),
        ({"answer": None}, "has no `answer`"),
        ({}, "has no such variable"),
    ],
)
def test_wrong_row_is_named(desk, row, message):
    desk.project.write_cases([LABELLED[0] | row], "bad.jsonl")
    assert message in calibrate(desk, "bad.jsonl").err


def test_kappa_is_that_of_the_textbook_example():
    pairs = [(True, True)] * 45 + [(True, False)] * 15 + [(False, True)] * 25 + [(False, False)] * 15
    assert cohens_kappa(pairs) == pytest.approx(0.1304, abs=0.0001)
