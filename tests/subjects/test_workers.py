"""The python and command providers."""

import json
import venv
from pathlib import Path

import pytest
from rigs import toy_model
from rigs.project import Project
from rigs.toy_model import FALSE_IMPROVEMENT, HARMLESS

TOY = Path(toy_model.__file__).read_text() + "\ndef answer(request):\n    return route(request['messages'])\n"
RIGHT = "def label(query):\n    return 'fraud' if 'stolen' in query else 'billing'\n"
WRONG = "def label(query):\n    return 'billing'\n"
LOOP = """
import json, sys
from app import route
print("warming up", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    assert set(request) == {"protocol", "type", "id", "messages", "vars", "params", "replay"}
    reply = {"id": request["id"], "output": route(request["messages"]), "files": ["app.py"]}
    print(json.dumps(reply), flush=True)
"""


@pytest.fixture
def app(tmp_path):
    project = Project(tmp_path / "repo", {"provider": "python", "name": "app.py:answer"}).init()
    project.write_router()
    project.write("app.py", TOY)
    project.commit()
    return project


def calling(expression, top=""):
    return f"{top}\ndef answer(request):\n    query = request['vars']['query']\n    return {expression}\n"


def test_python_provider_blocks_a_false_improvement(app):
    app.write("prompt.md", FALSE_IMPROVEMENT)
    assert app.check().verdict == "false_improvement"
    assert app.check().suite["calls"]["live"] == 0


def test_it_gets_messages_vars_and_params_and_may_return_json_asynchronously(app):
    app.write("app.py", "async def answer(request):\n    print('noise')\n    return request\n")
    app.write("prompt.md", "Hi")
    app.configure(model={"params": {"k": 3}})
    query = "my card was stolen (1)"
    assert json.loads(app.check().case("fraud-1")["candidate"]["output"]) == {
        "messages": [{"role": "system", "content": "Hi"}, {"role": "user", "content": query}],
        "vars": {"query": query},
        "params": {"k": 3},
    }


@pytest.mark.parametrize(
    ("source", "path"),
    [
        (calling("label(query)", "from rules import label"), "rules.py"),
        (
            calling("late().label(query)", "def late():\n    from lib import rules\n    return rules"),
            "lib/rules.py",
        ),
        (
            calling("rules.label(query)", "import importlib\nrules = importlib.import_module('ru' + 'les')"),
            "rules.py",
        ),
        (calling("__import__('runpy').run_path('data/rules.txt')['label'](query)"), "data/rules.txt"),
    ],
)
def test_change_to_code_or_data_alone_is_found_with_an_empty_cache(app, source, path):
    app.write("app.py", source)
    app.write(path, RIGHT)
    app.commit()
    app.write("unrelated.py", "x = 1")
    assert "as a precaution: unrelated.py changed" in str(app.check("--no-cache").suite["notes"])
    app.write(path, WRONG)
    assert app.check("--no-cache").table["fraud"] == (4, 0)


def test_files_found_only_while_answering_are_remembered(app):
    app.write("app.py", calling("open(sorted(glob.glob('labels/*'))[0]).read()", "import glob"))
    app.write("labels/b", "fraud")
    app.check()
    app.commit()
    assert app.check().verdict == "skipped"
    app.write("labels/a", "billing")
    assert app.check().table["fraud"] == (4, 0)
    (app.root / "labels/a").unlink()
    app.write("labels/b", "billing")
    assert app.check().table["fraud"] == (4, 0)


def test_same_code_and_same_request_are_asked_once(app):
    assert app.check("--all", "--no-cache").suite["calls"] == {"live": 14, "cached": 0}


def test_staged_code_runs_and_not_the_code_on_disk(app):
    app.write("app.py", calling("'billing'"))
    app.git("add", ".")
    app.write("app.py", TOY)
    assert app.check("--staged").table["fraud"] == (4, 0)


def test_provider_inside_a_package_may_import_relatively(app):
    app.write("src/bot/__init__.py", "")
    app.write("src/bot/types.py", RIGHT)
    app.write("src/bot/entry.py", calling("label(query)", "from .types import label"))
    app.configure(model={"name": "src/bot/entry.py:answer"})
    app.commit()
    app.write("src/bot/types.py", WRONG)
    assert app.check().table["fraud"] == (4, 0)


def test_ignored_files_come_from_the_checkout(app):
    app.write(".gitignore", ".env\nindex/\n*.bin\n")
    app.write(".env", "fr")
    app.write("index/part", "au")
    app.write("only/ignored.bin", "d")
    app.write(
        "app.py", calling("''.join(open(p).read() for p in ('.env', 'index/part', 'only/ignored.bin'))")
    )
    app.commit()
    app.write("prompt.md", HARMLESS)
    assert app.check().table["fraud"] == (4, 4)
    assert app.read("index/part") == "au"


@pytest.mark.parametrize(
    "packaging",
    [
        '[tool.setuptools.packages.find]\nwhere = ["lib"]',  # a path entry
        '[tool.setuptools]\npackages = ["bot"]\npackage-dir = {bot = "lib/bot_source"}',  # an import hook
    ],
)
@pytest.mark.slow
def test_editable_install_runs_each_sides_own_code(app, packaging, tmp_path, monkeypatch):
    package = "lib/bot_source" if "bot_source" in packaging else "lib/bot"
    app.write(".gitignore", ".venv\n*.egg-info\n__pycache__\n")
    app.write("pyproject.toml", f'[project]\nname = "bot"\nversion = "1"\n{packaging}\n')
    app.write(f"{package}/__init__.py", "")
    app.write(f"{package}/rules.py", RIGHT)
    app.write("app.py", calling("label(query)", "from bot.rules import label"))
    app.commit()
    venv.create(app.root / ".venv")
    python = app.root / ".venv/bin/python"
    installed = app.run("pip", "--python", python, "install", "--editable", ".")
    assert installed.code == 0, installed.text
    monkeypatch.setenv("PROMPTREG_PYTHON", str(python))
    app.check("--all")
    app.write(f"{package}/rules.py", WRONG)
    assert app.check().table["fraud"] == (4, 0)
    assert app.check("--no-cache").table["fraud"] == (4, 0)
    app.git("worktree", "add", tmp_path / "linked")
    assert Project(tmp_path / "linked").check("--all", "--no-cache").table["fraud"] == (4, 4)


def test_adapter_added_with_the_config_serves_the_existing_prompt_too(tmp_path):
    project = Project(tmp_path, {"provider": "python", "name": "app.py:answer"}).init()
    project.write("prompt.md", toy_model.BASELINE)
    project.commit()
    project.write_router()
    project.write("app.py", TOY)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == "false_improvement"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import not_installed", "PROMPTREG_PYTHON"),
        ("def answer(:", "SyntaxError"),
        ("x = 1\n1 / 0", "ZeroDivisionError: division by zero (app.py:2)"),
        ("def other(request): pass", "no attribute 'answer'"),
        ("def answer(a, b): pass", "takes the request"),
        ("import os; os._exit(9)", "exited with status 9"),
    ],
)
def test_code_that_does_not_load_exits_2_and_does_not_trap_its_fix(app, source, message):
    app.write("app.py", source)
    result = app.check()
    assert result.code == 2
    assert message in result.err
    app.commit()
    app.write("app.py", TOY)
    assert app.check().verdict == "inconclusive"


@pytest.mark.parametrize(
    ("misbehaviour", "message"),
    [
        ("{}['key']", "KeyError: 'key' (app.py:"),
        ("None", "returned nothing"),
        ("object()", "not JSON serializable"),
        ("os._exit(3)", "exited with status 3"),
        ("time.sleep(600)", "gave no answer in 2 s"),
    ],
)
def test_failure_on_one_case_is_an_error_for_that_case_alone(app, misbehaviour, message):
    expression = f"{misbehaviour} if query == 'my card was stolen (1)' else route(request['messages'])"
    app.write("app.py", TOY + calling(expression, "import os, time"))
    app.configure(model={"timeout": 2})
    result = app.check()
    assert (result.verdict, result.suite["overall"]["unanswered"]) == ("inconclusive", 1)
    assert message in result.case("fraud-1")["candidate"]["error"]


@pytest.fixture
def program(app):
    app.write(
        "tools/my worker.py", LOOP.replace("import json, sys", "import json, sys; sys.path.append('.')")
    )
    app.model = {"provider": "command", "name": "python 'tools/my worker.py'"}
    app.configure()
    app.commit()
    return app


def test_command_provider_blocks_a_false_improvement(program):
    program.write("prompt.md", FALSE_IMPROVEMENT)
    assert program.check().verdict == "false_improvement"


def test_command_runs_each_sides_own_script_and_the_files_that_it_reports(program):
    program.check("--all")
    program.write("app.py", "def route(messages):\n    return 'billing'\n")
    assert program.check().table["fraud"] == (4, 0)
    program.git("restore", "app.py")
    program.write(
        "tools/my worker.py",
        program.read("tools/my worker.py").replace('route(request["messages"])', "'billing'"),
    )
    assert program.check("--no-cache").table["fraud"] == (4, 0)


def test_command_in_another_language(app):
    app.write(
        "worker.sh",
        """#!/bin/sh\nwhile read -r _; do n=$((n+1)); echo '{"id": '$n', "output": "fraud"}'; done\n""",
    )
    (app.root / "worker.sh").chmod(0o755)
    app.configure(model={"provider": "command", "name": "./worker.sh"})
    app.commit()
    assert app.check("--all").table == {"fraud": (4, 4), "billing": (0, 0), "cards": (0, 0)}


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ('{"output": "fraud"}', "does not repeat the request's `id`"),
        ('{"protocol": 2, "id": 1}', "speaks protocol 2"),
    ],
)
def test_command_that_breaks_the_protocol_is_told_how(program, reply, message):
    program.write("tools/my worker.py", f"input()\nprint({reply!r}, flush=True)\ninput()")
    result = program.promptreg("check")
    assert result.code == 3
    assert message in result.text


def test_command_that_does_not_exist_exits_2(program):
    program.configure(model={"name": "no-such-program"})
    result = program.check()
    assert result.code == 2
    assert "cannot start 'no-such-program'" in result.err
