"""The examples give the tables in their READMEs, and the demo tells its story."""

import operator
import re
import shlex
import shutil
import sys

import pytest
from rigs import needs
from rigs.project import CHECKOUT, Project, passed_by_version

pytestmark = pytest.mark.slow


def run_readme_command(example):
    readme = (CHECKOUT / "examples" / example / "README.md").read_text(encoding="utf-8")
    command = shlex.split(re.search(r"```sh\n(.*?)```", readme, re.DOTALL)[1].replace("\\\n", ""))
    reports = (
        Project(CHECKOUT).promptreg(*command[1:], "--no-cache", "--format", "json").report["comparisons"]
    )
    table = next(block for block in readme.split("\n\n") if block.startswith("|")).replace(" ", "")
    rows = [re.findall(r"[^|*]+", line) for line in table.splitlines() if "---" not in line]
    return reports, rows


def test_table_agent_is_fine_on_clean_cases_and_blocked_on_noisy_ones():
    reports, rows = run_readme_command("table-agent")
    assert [report["verdict"] for report in reports] == ["false_improvement", "improved"]
    suites = [report["suites"][0] for report in reports]
    assert all(case["candidate"]["outcome"] == "pass" for case in suites[0]["cases"] if not case["twin_of"])
    measured = [suites[0]["twins"]["baseline"], *(suite["twins"]["candidate"] for suite in suites)]
    assert [list(side.values()) for side in measured] == [list(map(int, row[1:3])) for row in rows[1:]]


def test_rag_intent():
    reports, rows = run_readme_command("rag-intent")
    assert passed_by_version(reports) == {row[0].split("(")[0]: list(map(int, row[2:])) for row in rows[1:-2]}
    assert [report["verdict"].replace("_", "") for report in reports] == rows[-1][1:]


@pytest.mark.model
@pytest.mark.xdist_group("models")
def test_bank_router():
    needs.local_models()
    reports, rows = run_readme_command("bank-router")
    assert [report["verdict"] for report in reports] == ["false_improvement", "improved"]
    measured = passed_by_version(reports)
    for name, *stated in list(zip(*rows, strict=False))[1:6]:
        # A case or two may differ between processors.
        assert measured[name.split("(")[0]] == pytest.approx(list(map(int, stated)), abs=2)


@pytest.mark.model
@pytest.mark.xdist_group("models")
def test_bank_routers_recording_agrees_with_the_live_model(tmp_path):
    needs.local_models()
    project = Project(shutil.copytree(CHECKOUT / "examples/bank-router", tmp_path / "copy")).init()
    project.commit()
    for version in ("edit", "repair"):
        project.write("prompt.txt", project.read(f"versions/{version}.txt"))
        recorded, live = project.check("--offline"), project.check()
        outputs = [
            [case[side]["output"] for case in result.suite["cases"] for side in ("baseline", "candidate")]
            for result in (recorded, live)
        ]
        assert (recorded.verdict, recorded.suite["calls"]["live"]) == (live.verdict, 0)
        assert sum(map(operator.ne, *outputs)) <= 2  # processors may differ on a case or two


@pytest.mark.xdist_group("models")  # they share the demo's environment
@pytest.mark.parametrize(
    "flags", [["--simulator"], ["--recorded"], pytest.param([], marks=pytest.mark.model)]
)
@pytest.mark.slow
def test_demo(flags, tmp_path):
    if not flags:
        needs.local_models()
    result = Project(CHECKOUT).run(sys.executable, "scripts/demo.py", *flags, env={"TMPDIR": str(tmp_path)})
    assert result.code == 0, result.text
    assert re.search(
        r'downloads.*BLOCKED: FALSE IMPROVEMENT.*What broke it.*with(out)? ".*pass again.*IMPROVED',
        result.text,
    )
    (scratch,) = tmp_path.glob("promptreg-demo-*")
    assert Project(scratch).git("rev-list", "--count", "HEAD") == "2"


@pytest.mark.xdist_group("models")
@pytest.mark.parametrize("flags", [["--offline"], pytest.param([], marks=pytest.mark.model)])
def test_help_desk_blocks_invented_facts_and_names_their_cause(flags, tmp_path):
    if not flags:
        needs.local_models()
    project = Project(shutil.copytree(CHECKOUT / "examples/help-desk", tmp_path / "copy")).init()
    project.commit()
    project.write("prompt.txt", project.read("versions/edit.txt"))
    suite = project.check_with_blame(*flags).suite
    assert (suite["verdict"], suite["repair"]["verdict"]) == ("regression", "pass")
    assert {words["added"].strip() for words in suite["blame"]} == {
        "Make it sound like an advert, with a special offer."
    }
    project.write("prompt.txt", project.read("versions/repair.txt"))
    assert project.check(*flags).verdict == "pass"


def test_support_agent_is_blocked_from_its_recording(tmp_path):
    project = Project(shutil.copytree(CHECKOUT / "examples/support-agent", tmp_path / "copy")).init()
    project.commit()
    project.write("prompt.md", project.read("versions/edit.md"))
    result = project.check_with_blame("--offline")
    assert (result.verdict, result.table) == ("regression", {"refunds": (3, 2), "orders": (2, 2)}), (
        result.text
    )
    blamed = [(words["added"].strip(), words["turn"]) for words in result.suite["blame"]]
    assert blamed == [("If something arrived damaged, put it right at once.", 2)]
    assert len(result.case("vague-customer")["candidate"]["turns"]) == 3
