"""`history` and `compare` in a terminal."""

import io

import pytest
from rigs import toy_model

from promptreg_action.phrase import Phrase
from promptreg_action.report.history import Point, Series
from promptreg_action.report.terminal_chart import show_chart
from promptreg_action.report.terminal_parts import console_on


def chart(values, pin=None, width=80):
    points = [Point(value, fell=value == 0) for value in values]
    show_chart(
        console_on(shown := io.StringIO(), width), Series(Phrase("fraud"), True, "of 40 cases", points, pin)
    )
    return shown.getvalue().splitlines()


def test_chart_has_the_pin_the_fall_and_the_gap():
    assert chart([4, 3, None, 0], pin=4) == [
        "fraud (critical), of 40 cases; pinned at 4",
        "  4 o---------------",
        "  3     o",
        "  0             !",
        "            ?",
        "    1   2   3   4",
    ]


@pytest.mark.parametrize(("commits", "width"), [(8, 40), (26, 40), (26, 80), (200, 80)])
def test_chart_fits_the_width_and_shows_each_commit_once(commits, width):
    _, *lines = chart([40 - number % 30 for number in range(commits)], width=width)
    assert max(map(len, lines)) <= width
    assert sum(line.replace(" to ", "").count("o") for line in lines) == commits


@pytest.mark.parametrize(
    ("others", "best", "sentence"),
    [
        (["FALSE_IMPROVEMENT", "REPAIR"], "REPAIR", "Best: REPAIR, the only"),
        (["FALSE_IMPROVEMENT", "REGRESSION"], None, "Best: BASELINE."),
        (["FALSE_IMPROVEMENT", "HARMLESS"], None, "No version was shown to improve"),
    ],
)
def test_best_version_is_never_one_that_is_blocked(project, others, best, sentence):
    for name in (names := ["BASELINE", *others]):
        project.write(f"{name}.md", getattr(toy_model, name))
    command = ["compare", "--prompts", *(f"{name}.md" for name in names)]
    assert sentence in project.promptreg(*command).text
    for view in ("json", "summary"):
        assert project.promptreg(*command, "--format", view).report["best"] == {"router": best}
