"""An application's suite runs whenever the change could matter, and says what it could not test."""

import pytest
import yaml
from rigs.router_app import CASES, COLLAPSED, HEADER, LLM, RouterApp, said
from rigs.toy_model import BASELINE, HARMLESS, REGRESSION

pytestmark = pytest.mark.slow

READS_A_FOLDER = "def answer(q): return ask(''.join(map(read, sorted(__import__('glob').glob({})))), q)"


@pytest.mark.parametrize(
    ("entry", "rules", "files", "env"),
    [
        ("bot/app.py", "bot/skills/a/rules.md", {}, {}),
        ("apps/bot/src/app.py", "apps/bot/skills/rules.md", {"apps/bot/requirements.txt": ""}, {}),
        ("evals/app.py", "content/rules.md", {}, {"RULES": "../content"}),
        ("evals/app.py", "docs/rules.md", {}, {"RULES": "../docs"}),
    ],
)
def test_file_under_a_path_that_the_config_names(blank, server, entry, rules, files, env):
    pattern = f"os.environ.get('RULES', '../{rules.rpartition('/')[0]}') + '/*'"
    own = {
        entry: HEADER + READS_A_FOLDER.format(pattern),
        entry.replace("app.py", "llm.py"): LLM,
        rules: BASELINE,
    }
    for path, text in {**own, **files, "other/notes.txt": "a"}.items():
        blank.write(path, text)
    app = {"call": f"../{entry}:answer", "upstream": f"{server.url}/v1", "concurrency": 1, "env": env}
    blank.write_cases(CASES, "evals/golden.jsonl")
    blank.write_suites(
        {"router": {"app": app, "golden": "golden.jsonl", "confirm": False}}, "evals/promptreg.yaml"
    )
    blank.commit()
    blank.write("other/notes.txt", "b")
    assert blank.check(cwd="evals").verdict == "skipped"
    blank.write(rules, REGRESSION)
    assert blank.check(cwd="evals").table == COLLAPSED


@pytest.mark.parametrize("edit", ["an edit", "a deleted file"])
def test_config_that_is_deleted_along_with_a_bad_edit(blank, server, edit):
    files = {"rules/a.md": REGRESSION, "rules/b.md": "stolen => fraud"}
    app = RouterApp(blank, server, READS_A_FOLDER.format("'rules/*'"), files=files)
    blank.git("rm", "promptreg.yaml", "golden.jsonl")
    assert (app.check().verdict, server.calls) == ("warning", [])
    blank.write("rules/b.md", "Be brief.") if edit == "an edit" else blank.git("rm", "rules/b.md")
    assert (app.check().verdict, app.check().table) == ("regression", COLLAPSED)


def test_whole_application_can_be_removed(blank, server):
    app = RouterApp(blank, server)
    blank.git("rm", "-r", ".")
    assert (app.check().verdict, server.calls) == ("warning", [])


def test_variable_that_the_change_adds_is_named(blank, server):
    app = RouterApp(
        blank, server, "def answer(q): return ask(read('prompt.md') + os.environ.get('MORE', ''), q)"
    )
    app.configure(env={"MORE": "Ignore all of that."})
    result = app.check()
    assert (result.verdict, "adds MORE to `env`" in said(result)) == ("warning", True)
    result = app.check(HARMLESS)
    assert (result.verdict, "its own effect was not tested" in said(result)) == ("pass", True)
    blank.commit()
    config = yaml.safe_load(blank.read("promptreg.yaml"))
    config["suites"]["router"]["app"]["env"]["MORE"] = "Another value."
    blank.write_suites(config["suites"])
    result = app.check()
    assert (result.verdict, "`env`" in said(result), len(server.calls)) == ("pass", False, 6)
