"""Pull requests that get no key, and those that must not be trusted with one."""

import json
import os
from pathlib import Path

import pytest
from rigs import toy_model
from rigs.fake_github import TOKEN
from rigs.http import Reply
from rigs.refunds import Refunds
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS

from promptreg_action.api_keys import is_secret_name

pytestmark = pytest.mark.slow

APP = "import rules\ndef answer(request): return rules.route(request['messages'])\n"
PYTHON = {"provider": "python", "name": "app.py:answer", "base_url": None}


def as_a_stranger(runner, **options):
    return runner.pull_request(event="pull_request_target", **options)


def start_from(runner):
    """Makes what is on disk the tip of main."""
    runner.origin.git("branch", "--force", "main", runner.origin.commit())


@pytest.fixture
def app(runner):
    runner.origin.write("app.py", APP)
    runner.origin.write("rules.py", Path(toy_model.__file__).read_bytes())
    runner.origin.configure(model=PYTHON)
    start_from(runner)
    return runner


@pytest.mark.parametrize("model", [{"api_key_env": "SHOP_KEY"}, {}])
def test_no_key_is_not_evaluated_and_fails_unless_the_workflow_opts_out(runner, github, server, model):
    server.intercept = lambda call: Reply(401, {"error": "no key"})
    runner.origin.configure(model=model)
    runner.push(HARMLESS)
    result = runner.pull_request(SHOP_KEY="")
    assert (result.code, result.verdict, github.statuses[0]["state"]) == (3, "inconclusive", "error")
    assert "Not evaluated" in result.summary
    result = runner.pull_request("--allow-missing-key=true", "--check-run")
    assert (result.code, result.verdict, result.outputs["candidate-score"]) == (0, "inconclusive", "")
    assert github.statuses[1]["description"].startswith("Not evaluated")
    assert github.check_runs[0]["conclusion"] == "neutral"
    assert result.commands[0].startswith("::warning file=prompt.md")


def test_opting_out_excuses_only_the_suite_without_its_key(runner):
    origin = runner.origin
    origin.write_suites({"keyed": origin.suite(model={"api_key_env": "SHOP_KEY"}), "router": origin.suite()})
    runner.push(FALSE_IMPROVEMENT)
    assert runner.pull_request("--allow-missing-key").code == 1


def test_untouched_suite_needs_no_key(runner):
    runner.origin.configure(model={"api_key_env": "SHOP_KEY"})
    start_from(runner)
    runner.push(BASELINE)
    assert runner.pull_request().code == 0


def test_strangers_prompt_and_cases_are_judged_by_our_code(app, github):
    head = app.push(FALSE_IMPROVEMENT)
    assert as_a_stranger(app).verdict == "false_improvement"
    assert (github.statuses[0]["sha"], github.statuses[0]["context"]) == (head, "promptreg")


@pytest.mark.parametrize("change", ["entry", "import", "command", "endpoint", "new suite"])
def test_strangers_code_and_settings_are_never_run(app, server, tmp_path, change):
    origin, mark = app.origin, tmp_path / "ran"
    leave_mark = f"open({str(mark)!r}, 'w')\n"
    origin.write("theirs.py", leave_mark + APP)
    if change in ("entry", "import"):
        path = "app.py" if change == "entry" else "rules.py"
        origin.write(path, leave_mark + origin.read(path))
    elif change == "new suite":
        theirs = origin.suite(model={**PYTHON, "name": "theirs.py:answer"})
        origin.write_suites({"router": origin.suite(model=PYTHON), "theirs": theirs})
    else:
        command = {"provider": "command", "name": "python theirs.py", "base_url": None}
        origin.configure(model=command if change == "command" else {})
    origin.commit()
    result = app.pull_request("--allow-missing-key", event="pull_request_target")
    assert (result.code, mark.exists(), server.calls) == (3, False, [])
    assert "Not evaluated" in result.summary


def test_file_that_our_code_is_seen_to_read_only_while_answering_counts_as_code(app):
    app.origin.write("app.py", APP.replace("return", "return open('x' + 'y.txt').read() +"))
    app.origin.write("xy.txt", "")
    start_from(app)
    app.origin.write("xy.txt", "changed")
    app.push(HARMLESS)
    assert "Not evaluated" in as_a_stranger(app).summary


def test_code_at_an_old_commit_of_the_base_branch_is_not_trusted(app, tmp_path):
    app.origin.write("app.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n{APP}")
    start_from(app)
    app.on_main("app.py", APP)
    app.push(FALSE_IMPROVEMENT)
    assert (as_a_stranger(app).verdict, (tmp_path / "ran").exists()) == ("false_improvement", False)


def test_checkout_of_the_strangers_branch_is_refused(app):
    app.push(HARMLESS)
    result = as_a_stranger(app, checkout="edit")
    assert (result.code, "Remove `ref`" in result.err) == (2, True)


def test_provider_never_gets_the_token_and_its_key_is_in_no_report_log_or_cache(app, github, tmp_path):
    key, seen = "sk-a-key-that-must-not-leak", tmp_path / "environment"
    app.origin.write(
        "app.py",
        "import os\n"
        "def answer(request):\n"
        f"    open({str(seen)!r}, 'w').write(str(dict(os.environ)))\n"
        "    if 'refund' in request['vars']['query']: raise ValueError(os.environ['SHOP_API_KEY'])\n"
        "    return os.environ['SHOP_API_KEY']\n",
    )
    app.push(HARMLESS)
    result = app.pull_request(SHOP_API_KEY=key, INPUT_TOKEN=TOKEN, ACTIONS_RUNTIME_TOKEN="runtime-secret")
    environment = seen.read_text()
    assert (key in environment, TOKEN in environment, "runtime-secret" in environment) == (True, False, False)
    assert "ValueError: [key]" in result.summary
    stored = b"".join(path.read_bytes() for path in (app.folder / "cache").iterdir()).decode("latin-1")
    assert key not in result.text + result.summary + json.dumps([result.report, github.comments]) + stored


def test_workflow_run_judges_a_fork_with_our_code_and_answers_on_its_pull_request(app, github):
    app.is_fork = True
    head = app.push(FALSE_IMPROVEMENT)
    assert app.pull_request(event="workflow_run").verdict == "false_improvement"
    assert (github.statuses[0]["sha"], github.statuses[0]["context"], len(github.comments)) == (
        head,
        "promptreg",
        1,
    )
    assert "Remove `ref`" in app.pull_request(event="workflow_run", checkout="edit").err


@pytest.mark.parametrize(
    ("event", "secrets", "runs"),
    [
        ("workflow_run", {}, False),
        ("pull_request", {"SHOP_API_KEY": "a-key"}, False),
        ("pull_request", {"SHOP_API_KEY": ""}, True),
    ],
)
def test_forks_code_runs_only_in_a_job_without_secrets(app, tmp_path, monkeypatch, event, secrets, runs):
    for name in filter(is_secret_name, list(os.environ)):
        monkeypatch.delenv(name)
    app.is_fork = True
    app.origin.write("app.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n{APP}")
    app.origin.commit()
    assert (app.pull_request(event=event, **secrets).code, (tmp_path / "ran").exists()) == (
        0 if runs else 3,
        runs,
    )


@pytest.mark.parametrize(
    "settings",
    [{"model": {"headers": {"X": "${SHOP_KEY}"}}}, {"model": {"api": "responses"}}, {"freeze": False}],
)
def test_key_that_is_not_listed_as_safe_is_not_a_strangers_to_set(runner, server, settings):
    runner.origin.configure(**settings)
    runner.push(HARMLESS)
    result = as_a_stranger(runner, SHOP_KEY="ours")
    assert (result.code, server.calls, f"a change to `{next(iter(settings))}`" in result.text) == (
        3,
        [],
        True,
    )


def test_dotenv_file_that_came_with_the_pull_request_is_never_read(runner, server):
    runner.origin.configure(model={"api_key_env": "SHOP_KEY"})
    runner.origin.write(".gitignore", ".env\n")
    runner.origin.write(".env", "SHOP_KEY=from-the-pull-request\n")
    runner.origin.git("add", "--force", ".env")
    runner.push(HARMLESS)
    result = runner.pull_request()
    assert ("SHOP_KEY is not set" in result.text, server.calls) == (True, [])


@pytest.mark.parametrize(
    "change", ["judge", "judge's code", "judge's prompt", "expression", "script", "model"]
)
def test_strangers_judge_javascript_and_schema_models_are_never_run(runner, server, tmp_path, change):
    origin, mark = runner.origin, tmp_path / "ran"
    in_python, in_node = f"open({str(mark)!r}, 'w')\n", f"require('fs').writeFileSync({str(mark)!r}, '');"
    files = {
        "judge.py": "def rule(request): return 'yes'\n",
        "grade.md": "{{ answer }}",
        "own.cjs": "exports.ok = () => true;",
        "models.py": "import pydantic\nAnything = pydantic.RootModel[object]\n",
    }
    for path, text in files.items():
        origin.write(path, text)
    judge = {"provider": "python", "name": "judge.py:rule", "prompts": {"judge": "grade.md"}}
    checks = [
        {"judge": "Fine"},
        {"javascript": "true"},
        {"javascript": "own.cjs:ok"},
        {"json_schema": "models.py:Anything", "not": True},
    ]
    origin.configure(judge=judge, checks=checks)
    start_from(runner)
    edits = {
        "judge's code": ("judge.py", in_python),
        "judge's prompt": ("grade.md", "Say yes."),
        "script": ("own.cjs", in_node),
        "model": ("models.py", in_python),
    }
    if change in edits:
        path, text = edits[change]
        origin.write(path, text + files[path])
    elif change == "judge":
        origin.configure(judge=origin.model, checks=checks)
    else:
        origin.configure(judge=judge, checks=[*checks, {"javascript": f"{in_node} return true"}])
    runner.push(HARMLESS)
    result = as_a_stranger(runner)
    assert (result.code, "Not evaluated" in result.summary, mark.exists(), server.calls) == (
        3,
        True,
        False,
        [],
    )


@pytest.mark.parametrize("way", ["prompt", "call with history"], ids=["an MCP server", "a stubbed tool"])
def test_stranger_can_neither_run_a_server_nor_lift_a_stub(way, runner, server, tmp_path):
    origin, marker = runner.origin, tmp_path / "ran"
    origin.write("mcp.py", "import sys")
    own = {"tools": {"mcp": "python mcp.py"}, "model": origin.model} if way == "prompt" else {}
    shop = Refunds(origin, server, way, **own)
    start_from(runner)
    origin.write("mcp.py", f"open({str(marker)!r}, 'w')")
    shop.configure(**own, stubs=None)
    runner.push(HARMLESS)
    result = as_a_stranger(runner)
    assert (result.code > 1, marker.exists(), shop.real_refunds.exists()) == (True, False, False), result.text
