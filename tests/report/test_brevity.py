"""A check's report fits on one screen, and the rest is one step away."""

import pytest
from rigs import toy_model
from rigs.fake_model import messages_of

FILLER = "Thank you for writing to us about this matter. " * 12


def with_many_categories(project):
    others = [
        {"id": n, "category": f"topic-{n}", "query": f"refund {n}", "expected": "billing"} for n in range(40)
    ]
    project.write_cases([*toy_model.cases(), *others])
    project.commit()


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(("prompt", "most"), [(toy_model.FALSE_IMPROVEMENT, 40), (toy_model.REPAIR, 15)])
def test_it_fits_and_shows_what_moved(project, is_large, prompt, most):
    if is_large:
        with_many_categories(project)
    project.write("prompt.md", prompt)
    lines = project.promptreg("check").out.splitlines()
    assert len(lines) <= most and max(map(len, lines)) <= 80
    assert any(line.startswith("cards *") for line in lines)
    assert ("topic-39" in project.promptreg("check", "--verbose").out, "topic-39" in str(lines)) == (
        is_large,
        False,
    )


def test_statistics_are_a_plain_conclusion_unless_asked_for(project):
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    brief, verbose = (project.promptreg("check", *flags).text for flags in ((), ["--verbose"]))
    assert "held up on further samples. With only 4 broken cases, other queries may fare better" in brief
    assert ("p =" in brief, "p =" in verbose) == (False, True)


@pytest.mark.parametrize(
    ("check", "before", "after"),
    [
        ({"must_not_contain": "guarantee"}, "We will try.", "We guarantee it."),
        ({"expected_patterns": "five days"}, "It takes five days.", "It takes a while."),
        (
            {"checks": [{"regex": r"\d"}]},
            "Call us on extension 12 today.",
            "Nobody can be reached at present.",
        ),
    ],
)
def test_excerpt_shows_the_part_that_failed(project, server, check, before, after):
    def answer(call):
        is_new = "new" in messages_of(call)[0]["content"]
        return f"{'Hi' if is_new else 'Hello'}. {FILLER}{after if is_new else before} {FILLER}"

    server.intercept = answer
    project.write_cases([{"query": "q", **check}])
    project.commit()
    project.write("prompt.md", "A new prompt.")
    shown = project.promptreg("check", "--no-blame").text
    assert before in shown and after in shown


def test_view_opens_the_last_run(project, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    assert "there is no run to show" in project.promptreg("view").text
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    assert "promptreg view" not in project.promptreg("check", "--no-cache").text
    assert project.promptreg("check").text.endswith("promptreg view")
    project.git("checkout", "prompt.md")
    project.promptreg("check")  # which is skipped
    assert project.promptreg("view").code == 0
    page = project.root / ".git/promptreg/last-run.html"
    assert (opened, "Blocked: false improvement" in page.read_text()) == ([page.as_uri()], True)


def test_a_change_of_policy_is_not_called_looser(project):
    project.configure(confirm=False)
    project.commit()
    project.configure()
    assert "policy" not in project.promptreg("check", "--verbose").text
    project.write("prompt.md", toy_model.HARMLESS)
    assert "Changed policy, which takes effect from the next change" in project.promptreg("check", "-v").text


def test_the_comment_links_to_the_page_only_where_it_is_uploaded(runner, github):
    runner.push(toy_model.FALSE_IMPROVEMENT)
    for uploads in ("false", "true"):
        result = runner.pull_request(PROMPTREG_UPLOADS_PAGE=uploads)
        assert ("#artifacts)" in str(github.comments)) == (uploads == "true")
    assert result.outputs["html-report"].endswith(".html")
