import json
import sys

import jsonschema
import pytest
import yaml
from rigs import toy_model
from rigs.project import CHECKOUT, Project

import promptreg_action as promptreg


def test_check_gives_the_commands_report(project):
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    project.check_with_blame()
    report = promptreg.check(project.root)
    assert (report.verdict, report.exit_code, report.passed, bool(report)) == (
        "false_improvement",
        1,
        False,
        False,
    )
    assert report.to_dict() == project.check_with_blame().report
    assert (
        str(report).split("What to do next")[0] == project.promptreg("check").out.split("What to do next")[0]
    )
    assert report.to_markdown() == project.promptreg("check", "--format", "markdown").out
    (suite,) = report.suites
    assert (suite.overall.baseline, suite.overall.candidate) == (8, 10)
    assert [row.name for row in suite.categories if row.status == "regressed"] == ["fraud"]
    assert (suite.cases[0].candidate.output, suite.cases[0].candidate.failed_checks) == ("cards", ["equals"])


def test_paths_are_relative_to_the_folder(blank):
    blank.write_router("desk/")
    first = blank.commit()
    blank.write("desk/prompt.md", toy_model.REPAIR)
    blank.commit()
    assert promptreg.check(blank.root / "desk").verdict == "skipped"
    assert promptreg.check(blank.root, config="desk", base=first, suites="router").verdict == "improved"
    assert [r.verdict for r in promptreg.compare("HEAD", first, folder=blank.root / "desk")] == ["regression"]
    blank.write("../draft.md", toy_model.FALSE_IMPROVEMENT)
    reports = promptreg.compare(prompts=["prompt.md", "../../draft.md"], folder=blank.root / "desk")
    assert reports[0].suites[0].overall.candidate == 10


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        (lambda root: promptreg.check(root, suites=["ruoter"]), "no suite called"),
        (lambda root: promptreg.check(root, head="HEAD"), "needs `base`"),
        (lambda root: promptreg.check(root / "promptreg.yaml"), "not a folder"),
        (lambda root: promptreg.compare("HEAD", folder=root), "nothing to compare"),
    ],
)
def test_bad_input_raises(project, call, problem):
    with pytest.raises(promptreg.UserError, match=problem):
        call(project.root)


def test_the_schema_is_current(blank):
    built = blank.run(
        sys.executable,
        "-c",
        "import schema; print(end=schema.schema_text())",
        env={"PYTHONPATH": str(CHECKOUT / "scripts")},
    )
    assert blank.promptreg("schema").out == built.out, "run scripts/schema.py"
    code = "import schema; assert schema.reference_text() == schema.REFERENCE.read_text(encoding='utf-8')"
    assert Project(CHECKOUT / "scripts").run(sys.executable, "-c", code).code == 0, "run scripts/schema.py"


@pytest.mark.parametrize(
    ("settings", "is_valid"),
    [
        ({"critical": "fraud", "noise": True, "known_failures": [7], "columns": {"query": "query"}}, True),
        ({"prompt": [{"system": "prompt.md"}], "noise": {"kinds": "typo"}, "watch": None}, True),
        ({"treshold": 0.1}, False),
        ({"threshold": 10}, False),
        ({"thresholds": {"fraud": -1}}, False),
        ({"template": "mustache"}, False),
        ({"prompt": {"sytem": "prompt.md"}}, False),
        ({"model": {"temperature": 0}}, False),
    ],
)
def test_the_schema_agrees_with_the_loader(project, settings, is_valid):
    project.configure(**settings)
    project.write_cases([{**case, "id": n} for n, case in enumerate(toy_model.cases())])
    validator = jsonschema.Draft202012Validator(json.loads(project.promptreg("schema").out))
    assert validator.is_valid(yaml.safe_load(project.read("promptreg.yaml"))) == is_valid
    assert (project.check("--dry-run").code == 0) == is_valid
