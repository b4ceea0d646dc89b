"""`promptreg compare`."""

import pytest
from rigs.project import passed_by_version, table_of
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, REGRESSION, REPAIR


def compare(project, *arguments):
    result = project.promptreg("compare", "--format", "json", *arguments)
    return result.code, result.report["comparisons"]


def commit_prompt(project, text, tag):
    project.write("prompt.md", text)
    project.git("tag", tag, project.commit())


def test_each_revision_is_judged_against_the_first_in_one_table(project, server):
    for tag, text in (("v1", BASELINE), ("v2", FALSE_IMPROVEMENT), ("v3", REPAIR)):
        commit_prompt(project, text, tag)
    code, reports = compare(project, "v1", "v2", "v3")
    assert (code, [report["verdict"] for report in reports]) == (1, ["false_improvement", "improved"])
    assert len(server.calls) == 3 * 14 + 4 * 6  # the four lost cases are confirmed
    for view in ("terminal", "markdown"):
        text = project.promptreg("compare", "v1", "v2", "v3", "--format", view).text
        assert ("fraud * 4 4 ! 0 4" if view == "terminal" else "| 4 | 4 | **! 0** | 4 |") in text


def test_first_revision_is_taken_exactly_and_not_its_merge_base(project):
    project.git("switch", "--quiet", "--create", "side")
    commit_prompt(project, REPAIR, "better")
    project.git("switch", "--quiet", "main")
    _, (report,) = compare(project, "better", "main")
    assert table_of(report["suites"][0])["cards"] == (6, 0)


def test_history_from_before_the_config_is_judged_on_todays(blank):
    commit_prompt(blank, BASELINE, "v1")
    commit_prompt(blank, REGRESSION, "v2")
    blank.write_router()
    assert compare(blank, "v1", "v2")[1][0]["verdict"] == "regression"


def test_prompt_files_may_lie_outside_the_repository(project, tmp_path):
    (tmp_path / "draft.md").write_text(REPAIR)
    code, (report,) = compare(project, "--prompts", "prompt.md", tmp_path / "draft.md")
    assert (code, report["verdict"], report["candidate"]["label"]) == (0, "improved", "draft")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["HEAD"], "two or more"),
        (["HEAD", "nowhere"], "no commit called 'nowhere'"),
        (["--prompts", "prompt.md", "absent.md"], "cannot read 'absent.md'"),
    ],
)
def test_bad_usage_exits_2_before_any_call(project, server, arguments, message):
    result = project.promptreg("compare", *arguments)
    assert (result.code, server.calls) == (2, [])
    assert message in result.text


def test_drafts_replace_the_part_of_the_prompt_that_is_among_them(project):
    project.write("user.md", "{{ query }}")
    project.write("draft.md", "card => cards\n{{ query }}")
    project.write("prompt.md", "refund => billing")
    project.configure(prompt=[{"system": "prompt.md"}, {"user": "user.md"}])
    result = project.promptreg("compare", "--format=json", "--prompts", "user.md", "draft.md")
    assert passed_by_version(result.report["comparisons"]) == {
        "fraud": [0, 0],
        "billing": [4, 4],
        "cards": [0, 6],
    }
    project.write("copy.md", project.read("user.md"))
    by_likeness = project.promptreg("compare", "--format=json", "--prompts", "copy.md", "draft.md")
    assert passed_by_version(by_likeness.report["comparisons"]) == passed_by_version(
        result.report["comparisons"]
    )


def test_models_are_compared_with_their_cost(project, server):
    server.intercept = lambda call: "no idea" if call.body["model"] == "llama:1b" else None
    flags = "compare", "--models", "toy", "llama:1b", "openai:toy-2", "--prices", "1000,0", "1,0", "2000,0"
    reports = project.promptreg(*flags, "--format", "json").report["comparisons"]
    assert [(each["candidate"]["label"], each["verdict"]) for each in reports] == [
        ("llama:1b", "regression"),
        ("openai:toy-2", "pass"),
    ]
    usage = reports[1]["suites"][0]["usage"]
    assert usage["candidate"]["cost"] == 2 * usage["baseline"]["cost"] > 0
    assert f"Cost {usage['baseline']['cost']:.4f}" in project.promptreg(*flags).text
    assert project.promptreg("compare", "--models", "a", "b", "--prices", "1,2").code == 2
