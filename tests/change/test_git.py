"""Which two versions are compared, in every state that a repository can be in."""

import pytest
from rigs.project import Project
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REGRESSION, REPAIR, cases

COLLAPSE = {"fraud": (4, 0), "billing": (4, 4), "cards": (0, 6)}


def test_working_tree_is_judged_against_head(project):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    result = project.check()
    assert (result.code, result.verdict, result.table) == (1, "false_improvement", COLLAPSE)


@pytest.mark.parametrize(
    ("in_index", "on_disk", "verdict"),
    [
        (FALSE_IMPROVEMENT, REPAIR, "false_improvement"),
        (REPAIR, REGRESSION, "improved"),
        (BASELINE, REGRESSION, "skipped"),
    ],
)
def test_staged_judges_the_index_not_the_disk(project, in_index, on_disk, verdict):
    project.write("prompt.md", in_index)
    project.git("add", "prompt.md")
    project.write("prompt.md", on_disk)
    assert project.check("--staged").verdict == verdict


def test_first_commit_is_new(blank):
    blank.write_router()
    blank.git("add", ".")
    result = blank.check("--staged")
    assert (result.code, result.verdict) == (0, "new")
    assert result.table == {"fraud": (None, 4), "billing": (None, 4), "cards": (None, 0)}


def test_new_prompt_in_a_new_suite_is_new_and_the_other_suite_is_skipped(project):
    project.write("second.md", REPAIR)
    project.write_suites({"router": project.suite(), "second": project.suite(prompt="second.md")})
    assert [suite["verdict"] for suite in project.check().report["suites"]] == ["skipped", "new"]


def test_renamed_prompt_keeps_its_baseline(project):
    project.git("mv", "prompt.md", "moved.md")
    project.write("moved.md", FALSE_IMPROVEMENT)
    project.configure(prompt="moved.md")
    assert project.check().table == COLLAPSE


def test_renamed_suite_and_prompt_keep_their_baseline(project):
    project.git("mv", "prompt.md", "moved.md")
    project.write("moved.md", FALSE_IMPROVEMENT)
    project.write_suites({"renamed": project.suite(prompt="moved.md")})
    project.git("add", ".")
    assert project.check("--staged").table == COLLAPSE


def test_whole_project_moved_to_a_subfolder_keeps_its_baseline(project):
    (project.root / "app").mkdir()
    project.git("mv", "prompt.md", "golden.jsonl", "promptreg.yaml", "app")
    project.write("app/prompt.md", FALSE_IMPROVEMENT)
    assert project.check("--config", "app/promptreg.yaml").table == COLLAPSE


def test_deleted_prompt_is_an_error_while_its_suite_remains(project):
    project.git("rm", "prompt.md")
    result = project.check("--staged")
    assert result.code == 2
    assert "promptreg.yaml:3: 'prompt.md' matches no file" in result.err


def test_prompt_deleted_with_its_config_is_a_warning(project):
    project.git("rm", "prompt.md", "promptreg.yaml")
    result = project.check("--staged")
    assert (result.code, result.verdict) == (0, "warning")


@pytest.mark.parametrize("intent_to_add", [False, True])
def test_unstaged_new_prompt_says_to_add_it(project, intent_to_add):
    project.configure(prompt="new.md")
    project.git("add", ".")
    project.write("new.md", REPAIR)
    if intent_to_add:
        project.git("add", "-N", "new.md")
    assert "not staged: `git add` it" in project.check("--staged").err


def test_symlinked_prompt_follows_its_target_and_its_retargeting(blank):
    blank.write_router(prompt="live/current.md")
    blank.write("v2.md", FALSE_IMPROVEMENT)
    blank.write("versions/README", "")
    (blank.root / "live").symlink_to("versions")
    link = blank.root / "versions/current.md"
    link.symlink_to("../prompt.md")
    blank.commit()
    assert blank.check().verdict == "skipped"
    blank.write("prompt.md", REGRESSION)
    assert blank.check().verdict == "regression"
    link.unlink()
    link.symlink_to("../v2.md")
    assert blank.check().table == COLLAPSE
    blank.git("add", ".")
    assert blank.check("--staged").table == COLLAPSE


@pytest.mark.parametrize("target", ["../outside.md", "prompt.md"])
def test_symlink_that_leaves_the_repository_or_loops_is_refused(project, server, target):
    (project.root.parent / "outside.md").write_text("private")
    (project.root / "prompt.md").unlink()
    (project.root / "prompt.md").symlink_to(target)
    result = project.check()
    assert (result.code, server.calls) == (2, [])
    assert "symlink" in result.err


def test_change_to_a_nested_include_alone(project):
    project.write("prompt.md", '{% include "parts/outer.md" %}')
    project.write("parts/outer.md", '{% include "rules.md" %}')
    project.write("parts/rules.md", BASELINE)
    project.commit()
    assert project.check().verdict == "skipped"
    project.write("parts/rules.md", FALSE_IMPROVEMENT)
    assert project.check().table == COLLAPSE


def test_include_chosen_by_a_variable_and_an_optional_one_that_appears(project):
    project.write("prompt.md", '{% include "extra.md" ignore missing %}\n{% include language ~ ".md" %}')
    project.write("en.md", BASELINE)
    project.write_cases([{**case, "vars": {"language": "en"}} for case in cases()])
    project.commit()
    assert project.check().verdict == "skipped"
    project.write("extra.md", "card => cards")
    assert project.check().table == COLLAPSE
    (project.root / "extra.md").unlink()
    project.write("en.md", FALSE_IMPROVEMENT)
    assert project.check().table == COLLAPSE


@pytest.mark.parametrize("model", [{"name": "worse"}, {"params": {"temperature": 2}}])
def test_change_to_the_model_alone(project, server, model):
    server.intercept = lambda call: (
        "no" if call.body["model"] == "worse" or "temperature" in call.body else None
    )
    project.configure(model=model)
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("regression", (4, 0))


def test_watched_file_runs_the_suite_and_asks_afresh(project):
    project.configure(watch=["src/**/*.txt"])
    project.write("src/a/words.txt", "one")
    project.commit()
    project.write("src/a/other.md", "not watched")
    assert project.check().verdict == "skipped"
    project.write("src/new.txt", "two")
    assert project.check().suite["calls"]["live"] == 28


def test_config_first_added_over_an_existing_prompt_has_a_baseline(blank):
    blank.write("prompt.md", BASELINE)
    blank.commit()
    blank.write_router()
    blank.write("prompt.md", FALSE_IMPROVEMENT)
    blank.git("add", ".")
    assert blank.check("--staged").table == COLLAPSE


def test_comment_in_the_config_touches_no_suite(project):
    project.write("promptreg.yaml", "# a remark\n" + project.read("promptreg.yaml"))
    assert project.check().verdict == "skipped"


def diverge(project, theirs):
    project.git("switch", "-c", "theirs")
    project.write("prompt.md", theirs)
    project.commit()
    project.git("switch", "main")


def test_mid_merge_a_suite_like_either_parent_is_skipped(project, server):
    diverge(project, FALSE_IMPROVEMENT)
    project.git("merge", "--no-commit", "--no-ff", "theirs")
    assert (project.check("--staged").verdict, server.calls) == ("skipped", [])


def test_mid_merge_a_resolution_like_neither_parent_is_judged(project):
    diverge(project, "Theirs.\n" + REGRESSION)
    project.write("prompt.md", HARMLESS)
    project.commit()
    assert project.run("git", "merge", "theirs").code == 1
    assert "merge conflicts" in project.check("--staged").err
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.git("add", ".")
    assert project.check("--staged").table == COLLAPSE


def test_base_uses_the_merge_base_so_later_work_on_it_is_not_blamed(project):
    diverge(project, HARMLESS)
    project.write("prompt.md", REPAIR)
    project.commit()
    assert project.check("--base", "main", "--head", "theirs").verdict == "pass"
    project.git("switch", "theirs")
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check("--base", "main").table == COLLAPSE


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--base", "nope"], "no commit called 'nope'"),
        (["--head", "main"], "--head needs --base"),
        (["--base=--all"], "no commit called"),
    ],
)
def test_bad_revisions(project, arguments, message):
    result = project.check(*arguments)
    assert result.code == 2
    assert message in result.err


def test_linked_worktree_has_its_own_files_and_shares_the_cache(project, tmp_path):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.check()
    project.git("worktree", "add", "-b", "other", tmp_path / "linked")
    linked = Project(tmp_path / "linked")
    assert linked.check().verdict == "skipped"
    linked.write("prompt.md", FALSE_IMPROVEMENT)
    result = linked.check()
    assert (result.table, result.suite["calls"]) == (COLLAPSE, {"live": 0, "cached": 52})


def test_from_a_subfolder(project):
    project.write("deep/down/file", "")
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check(cwd="deep/down").table == COLLAPSE


def test_config_in_a_subfolder_of_a_monorepo(blank):
    blank.write_router("services/bot/")
    blank.commit()
    blank.write("services/bot/prompt.md", FALSE_IMPROVEMENT)
    assert blank.check("--config", "services/bot/promptreg.yaml").table == COLLAPSE
    assert blank.check("--config", "bot/promptreg.yaml", cwd="services").table == COLLAPSE
    assert blank.check(cwd="services/bot").table == COLLAPSE


def test_crlf_checkout_is_no_change_and_sends_the_same_requests(project, server):
    project.git("config", "core.autocrlf", "true")
    for name in ("prompt.md", "golden.jsonl", "promptreg.yaml"):
        project.write(name, project.read(name).replace("\n", "\r\n"))
    assert project.check().verdict == "skipped"
    project.write("prompt.md", FALSE_IMPROVEMENT.replace("\n", "\r\n"))
    assert project.check().table == COLLAPSE
    assert not any("\\r" in str(call.body) for call in server.calls)
    project.git("add", ".")
    assert project.check("--staged").suite["calls"]["live"] == 0


def test_spaces_brackets_and_non_ascii_letters_in_paths(blank, tmp_path):
    project = Project(tmp_path / "mein Büro", blank.model).init()
    prompt, golden = "подсказки/the [prompt].md", "données d'essai/*.jsonl"
    project.write(prompt, BASELINE)
    project.write_cases(cases(), "données d'essai/été.jsonl")
    project.configure(prompt=prompt, golden=golden)
    project.commit()
    project.write(prompt, FALSE_IMPROVEMENT)
    assert project.check().table == COLLAPSE
    project.git("add", ".")
    assert project.check("--staged").table == COLLAPSE


def test_sha256_repository_with_a_split_version_4_index(blank, tmp_path):
    project = Project(tmp_path / "modern", blank.model).init("--object-format=sha256")
    project.write_router()
    project.commit()
    project.git("update-index", "--index-version=4", "--split-index")
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.git("add", ".")
    assert project.check("--staged").table == COLLAPSE


def test_committed_files_are_read_through_gits_filters(blank):
    for direction in ("clean", "smudge"):
        blank.git("config", f"filter.scramble.{direction}", "tr a-z n-za-m")
    blank.write(".gitattributes", "prompt.md filter=scramble\n")
    blank.write_router()
    blank.commit()
    blank.write("prompt.md", FALSE_IMPROVEMENT)
    assert blank.check().table == COLLAPSE


def test_judging_writes_nothing_but_the_cache(project):
    def files():
        paths = (path for path in project.root.rglob("*") if path.is_file() and "promptreg" not in path.parts)
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    project.write("app.py", "def answer(request):\n    return 'fraud'\n")
    project.configure(model={"provider": "python", "name": "app.py:answer", "base_url": None})
    project.write(
        "golden.jsonl", project.read("golden.jsonl")
    )  # stale in the index, so git would like to refresh it
    before = files()
    assert project.check().verdict == "regression"
    assert files() == before


def test_outside_a_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    result = Project(tmp_path).check()
    assert result.code == 2
    assert "not a git repository" in result.err


def test_untouched_commit_prints_one_line_and_then_loads_no_heavy_library(project):
    project.write("notes.txt", "unrelated")
    project.git("add", ".")
    first = project.run("promptreg", "check", "--staged")
    assert (first.code, first.err, len(first.out.splitlines())) == (0, "", 1)
    second = project.run("promptreg", "check", "--staged", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in second.err.splitlines()}
    assert second.out == first.out
    assert "git" in imported
    assert not imported & {"pydantic", "jinja2", "rich", "openai", "anthropic", "torch"}


def test_remembered_footprint_does_not_hide_an_include_added_by_an_unjudged_commit(project):
    assert project.check().verdict == "skipped"
    project.write("prompt.md", '{% include "rules.md" %}')
    project.write("rules.md", BASELINE)
    project.commit()
    project.write("rules.md", FALSE_IMPROVEMENT)
    assert project.check().table == COLLAPSE


def test_all_and_suite_choose_what_runs(project):
    project.write_suites({"router": project.suite(), "second": project.suite()})
    project.commit()
    assert [suite["verdict"] for suite in project.check("--all").report["suites"]] == ["pass", "pass"]
    assert project.check("--all", "--suite", "second").suite["name"] == "second"
    assert "Did you mean 'second'?" in project.check("--suite", "secnd").err


def test_under_pre_commit_it_says_when_no_change_was_named(project, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT", "1")
    assert "`pre-commit run --all-files` names no change" in project.promptreg("check", "--staged").text
    project.write("other.txt", "staged")
    project.git("add", "other.txt")
    assert "Nothing was checked" not in project.promptreg("check", "--staged").text


def test_push_says_which_other_refs_it_may_not_have_judged(project, monkeypatch):
    start = project.git("rev-parse", "HEAD")
    project.git("update-ref", "refs/remotes/origin/main", start)
    variables = {
        "REMOTE_NAME": "origin",
        "LOCAL_BRANCH": "refs/heads/main",
        "FROM_REF": start,
        "TO_REF": project.commit(),
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"PRE_COMMIT_{name}", value)
    assert "not checked" not in project.promptreg("check", "--staged").text
    project.git("switch", "--quiet", "--create", "other")
    project.commit()
    assert (
        "If this push also holds other, that was not checked" in project.promptreg("check", "--staged").text
    )
