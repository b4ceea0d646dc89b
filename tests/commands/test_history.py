"""`promptreg history`."""

from rigs.http import Reply
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REPAIR, cases

PREAMBLE = "A long preamble.\n" * 9


def commit_prompt(project, text, message="change", path="prompt.md"):
    project.write(path, text)
    return project.commit(message)


def commits(project, *options):
    result = project.promptreg("history", "--format", "json", *options)
    return [(report["candidate"]["commit"], report["verdict"]) for report in result.report["history"]]


def test_marks_the_commit_where_a_category_fell_on_todays_cases(project):
    fell = commit_prompt(project, FALSE_IMPROVEMENT, "Route cards")
    project.configure(threshold=0.2)
    project.commit("Only the policy")
    commit_prompt(project, REPAIR, "Mend it")
    project.write_cases([*cases(), {**cases()[0], "id": "today", "query": "a stolen card"}])
    result = project.promptreg("history")
    assert (result.code, "fraud (critical), of 5 cases 5 o o 0 ! 1 2 3" in result.text) == (0, True)
    assert f"2. {fell[:7]} " in result.text
    assert "Route cards: critical category fraud fell from 5/5 to 0/5." in result.text
    assert "Only the policy" not in result.text
    assert "| 5 | 5 | **! 0** | 5 |" in project.promptreg("history", "--format", "markdown").out


def test_follows_a_rename_back_past_the_config(blank):
    first = commit_prompt(blank, PREAMBLE + BASELINE, path="old.md")
    second = commit_prompt(blank, PREAMBLE + FALSE_IMPROVEMENT, path="old.md")
    blank.git("mv", "old.md", "prompt.md")
    blank.write_cases(cases())
    blank.configure()
    blank.commit()
    assert commits(blank) == [(first, "new"), (second, "false_improvement")]


def test_edit_to_an_include_and_a_limit_on_the_versions(project):
    project.write("rules.md", BASELINE)
    start = commit_prompt(project, '{% include "rules.md" %} Thanks.')
    project.commit("unrelated")
    fell = commit_prompt(project, FALSE_IMPROVEMENT, path="rules.md")
    assert commits(project, "-n", "2") == [(start, "new"), (fell, "false_improvement")]
    assert commits(project, "-n", "1", "HEAD~1") == [(start, "new")]


def test_versions_that_do_not_run_are_left_out_and_named(project, server):
    server.intercept = lambda call: Reply(404, "retired") if call.body["model"] == "toy" else None
    project.configure(model={"name": "successor"})
    kept = project.commit()
    broken = commit_prompt(project, "{% if %}")
    last = commit_prompt(project, HARMLESS)
    assert commits(project) == [(kept, "new"), (last, "pass")]
    text = project.promptreg("history").text
    assert (f"{broken[:7]} is left out" in text, "retired" in text) == (True, True)


def test_dry_run_counts_a_pass_for_each_version(project, server):
    commit_prompt(project, REPAIR)
    assert project.promptreg("history", "--dry-run").out.count("14 calls to make") == 2
    assert server.calls == []
