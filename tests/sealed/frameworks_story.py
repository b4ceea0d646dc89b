"""Applications on real frameworks. test_frameworks.py runs this in a network namespace."""

import os
import shutil
from pathlib import Path

import pytest
from rigs.llama import llama_server
from rigs.project import CHECKOUT, Project
from rigs.sealed import bring_up_loopback
from rigs.shop import GOLDEN, HARMFUL, HARMLESS, LAST_SENTENCE, shop_model

FRAMEWORKS = Path(os.environ["PROMPTREG_TEST_FRAMEWORKS"])
SERVER = {
    "start": "uvicorn pydantic_ai_server:app --port {port}",
    "url": "http://127.0.0.1:{port}/chat",
    "body": {"message": "{{ query }}"},
    "answer": "$.reply",
    "concurrency": 1,
}
# The source file, and the `app` of those that are not among the examples.
APPLICATIONS = {
    "python-agent/agent.py": None,
    "typescript-agent/cli.ts": None,
    "pydantic_ai_server.py": SERVER,
    "anthropic_command.py": {"run": "python anthropic_command.py {{ query }}"},
}


@pytest.fixture(autouse=True)
def frameworks_on_loopback(monkeypatch):
    bring_up_loopback()
    monkeypatch.setenv("PROMPTREG_PYTHON", str(FRAMEWORKS / "venv/bin/python"))


def committed(name, folder):
    if app := APPLICATIONS[name]:
        project = Project(folder).init()
        shutil.copy(CHECKOUT / "tests/applications" / name, folder)
        project.write("golden.yaml", GOLDEN)
        project.write_suites({"assistant": {"app": app, "golden": "golden.yaml"}})
    else:
        project = Project(shutil.copytree((CHECKOUT / "examples" / name).parent, folder)).init()
    if name.endswith(".ts"):
        (folder / "node_modules").symlink_to(FRAMEWORKS / "node_modules")
    project.commit()
    return project, Path(name).name


@pytest.mark.parametrize("name", APPLICATIONS)
def test_bad_edit_to_a_prompt_in_code_is_blocked_and_blamed(name, tmp_path, server, monkeypatch):
    server.intercept = shop_model
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    project, path = committed(name, tmp_path / "repo")
    project.write(path, project.read(path).replace(LAST_SENTENCE, f"{LAST_SENTENCE} {HARMFUL} {HARMLESS}"))
    project.write(
        "promptreg.yaml",
        project.read("promptreg.yaml") + "    confirm: false\n" * name.startswith("anthropic"),
    )
    project.git("commit", "--allow-empty", "-qm", "policy", "promptreg.yaml")
    result = project.check_with_blame()
    assert (result.verdict, result.table) == ("regression", {"orders": (3, 0), "returns": (2, 2)}), (
        result.text
    )
    assert [(words["path"], words["added"].strip()) for words in result.suite["blame"]] == [(path, HARMFUL)]
    assert (result.suite["repair"]["verdict"], result.suite["calls"]["live"]) == ("pass", len(server.calls))
    assert [(each["part"], HARMFUL in each["after"]) for each in result.suite["sent"]] == [
        ("system message", True)
    ]
    steps = project.promptreg("trace", "show", "order-1@HEAD", "--format", "json").report["steps"]
    assert [(step["kind"], step["response"]) for step in steps][1] == ("tool", "shipped")
    streams = name.endswith(("cli.ts", "command.py"))
    assert {bool(call.body.get("stream")) for call in server.calls} == {streams}


def test_agent_on_a_real_model(tmp_path, monkeypatch):
    project = Project(tmp_path / "repo").init()
    source = (
        "from agents import Agent, ModelSettings, Runner\n"
        "settings = ModelSettings(temperature=0, max_tokens=16)\n"
        "agent = Agent('Pip', instructions='{}Answer the question.', model='smol', model_settings=settings)\n"
        "def answer(question): return Runner.run_sync(agent, question)\n"
    )
    queries = ("What is your name?", "Tell me your name.")
    project.write_cases([{"query": query, "expected_patterns": ["Pip"]} for query in queries])
    project.write("agent.py", source.format("Your name is Pip. "))
    with llama_server(tmp_path) as url:
        app = {"call": "agent.py:answer", "upstream": f"{url}/v1", "concurrency": 1}
        project.write_suites({"pip": {"app": app, "golden": "golden.jsonl"}})
        project.commit()
        project.write("agent.py", source.format(""))
        result = project.check_with_blame()
    assert (result.verdict, result.table) == ("regression", {"golden": (2, 0)}), result.text
    assert [words["removed"].strip() for words in result.suite["blame"]] == ["Your name is Pip."]
    assert (
        result.suite["usage"]["baseline"]["input_tokens"]
        > result.suite["usage"]["candidate"]["input_tokens"]
        > 0
    )
