"""`promptreg add`."""

import os
import signal
import sys

import pytest
from rigs.toy_model import AWKWARD, cases

FLAGS = ["add", "--category", "a", "--query", "Где карта?", "--expected", "no"]
OLD = '{"id": 7, "category": "a", "query": "q", "expected": "x"}'
NEW = '{"id": 8, "category": "a", "query": "Где карта?", "expected": "no", "source": "real"}'
BLOCK = "- id: 7 # the first\n  category: a\n  expected: x\n  query: |\n    # q\n"
ADDED = '- id: 8\n  category: a\n  query: Где карта?\n  expected: "no"\n  source: real\n'


def indented(text):
    return "".join(f"  {line}" for line in text.splitlines(keepends=True))


def spread(line):
    return line.replace("{", "{\n\t\t").replace(', "', ',\n\t\t"').replace("}", "\n\t}")


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("g.jsonl", f"{OLD}\n", f"{OLD}\n{NEW}\n"),
        ("g.jsonl", OLD, f"{OLD}\n{NEW}\n"),
        ("g.json", f"[{OLD}]", f"[{OLD}, {NEW}]"),
        ("g.json", f"[\n\t{spread(OLD)}\n]\n", f"[\n\t{spread(OLD)},\n\t{spread(NEW)}\n]\n"),
        (
            "g.json",
            f'{{"cases": [\n  {OLD}\n], "x": ["]"]}}',
            f'{{"cases": [\n  {OLD},\n  {NEW}\n], "x": ["]"]}}',
        ),
        ("g.yaml", f"# Ours\n{BLOCK}# The end\n", f"# Ours\n{BLOCK}# The end\n{ADDED}"),
        (
            "g.yaml",
            f"cases:\n{indented(BLOCK)}# Format\nversion: 1\n",
            f"cases:\n{indented(BLOCK + ADDED)}# Format\nversion: 1\n",
        ),
        ("g.yaml", f"- {OLD}", f"- {OLD}\n- {NEW}\n"),
        ("g.yaml", f"[{OLD}] # all\n", f"[{OLD}, {NEW}] # all\n"),
    ],
)
@pytest.mark.parametrize("from_windows", [False, True])
def test_keeps_the_files_format_order_and_comments(project, name, before, after, from_windows):
    if from_windows and "\n" in before:
        before, after = ("\ufeff" + text.replace("\n", "\r\n") for text in (before, after))
    project.write(name, before)
    (project.root / name).chmod(0o640)
    project.configure(golden=name)
    result = project.promptreg(*FLAGS)
    assert result.code == 0, result.err
    assert (project.root / name).read_bytes().decode() == after
    assert (project.root / name).stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", [AWKWARD, "true", "a: b #c", " x ", "1e3", "\x85\u2028"])
def test_any_text_comes_back_as_it_went_in(project, text):
    project.write("g.yaml", BLOCK)
    project.configure(golden="g.yaml")
    assert (
        project.promptreg(
            "add", "--category", "a", f"--query={text}", "--json", '{"checks": [{"regex": "a"}]}'
        ).code
        == 0
    )
    assert project.promptreg("render", "8", "--format", "json").report["messages"][-1]["content"] == text


def test_goes_to_the_file_that_holds_the_category(project):
    project.write_cases(cases()[:4], "golden/fraud.jsonl")
    project.write_cases(cases()[4:], "golden/rest.jsonl")
    project.configure(golden="golden")
    flags = ["add", "--query", "q", "--expected", "x", "--category"]
    assert project.promptreg(*flags, "fraud").out == "Added fraud-5 at golden/fraud.jsonl:5.\n"
    assert "--file" in project.promptreg(*flags, "frod").err
    assert "Did you mean 'fraud'?" in project.promptreg(*flags, "frod", "--file", "golden/rest.jsonl").out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (FLAGS[:5], "has no check"),
        ([*FLAGS, "--id", "fraud-1"], "already used"),
        ([*FLAGS, "--json", "{"], "invalid JSON"),
        ([*FLAGS, "--category", "Fraud"], "is spelt 'fraud'"),
        ([*FLAGS, "--query", "\udce9"], "not UTF-8"),
    ],
)
def test_bad_case_changes_nothing(project, flags, message):
    result = project.promptreg(*flags)
    assert (result.code, project.git("status", "--porcelain")) == (2, "")
    assert message in result.err


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_while_writing_loses_nothing(project, ending):
    before = project.read("golden.jsonl")
    script = f"import os; os.fsync = lambda _: os.kill(os.getpid(), {ending:d})\n"
    script += "from promptreg_action.cli.main import run; run()"
    assert project.run(sys.executable, "-c", script, *FLAGS).code in (130, -signal.SIGKILL)
    assert project.read("golden.jsonl") == before
    if ending == signal.SIGKILL:
        assert "if none runs, delete it" in project.promptreg(*FLAGS).err
        os.remove(project.root / "golden.jsonl.lock")
    assert project.promptreg(*FLAGS).code == 0
