"""Agreement with published results that this project had no hand in."""

import json

import groundedness
import pytest
import yaml
from rigs import needs
from rigs.fake_model import messages_of
from rigs.project import Project, passed_by_version

pytestmark = pytest.mark.outside_data
VERSIONS = ("v1", "v2", "v3", "v4")


def test_rag_intent_recorded_answers_give_the_published_table(blank, server):
    data = needs.outside_data("rag-intent")
    prompts = [data / "prompts" / f"prompt_{version}.yaml" for version in VERSIONS]
    version_of = {yaml.safe_load(p.read_bytes())["system"]: v for p, v in zip(prompts, VERSIONS, strict=True)}
    id_of = {case["query"]: case["id"] for case in json.loads((data / "queries.json").read_bytes())}
    rows = map(json.loads, (data / "answers.jsonl").read_bytes().splitlines())
    recorded = {(row["prompt"], row["id"]): row for row in rows}

    def replay(call):
        system, user = (message["content"] for message in messages_of(call))
        return json.dumps(recorded[version_of[system], id_of[user]]["answer"])

    server.intercept = replay
    blank.write("golden.json", (data / "queries.json").read_bytes())
    blank.configure(
        golden="golden.json", critical=["simple_intent", "negation"], known_failures=["comparison"]
    )
    reports = blank.promptreg("compare", "--format", "json", "--prompts", *prompts).report["comparisons"]

    assert [report["verdict"] for report in reports] == ["false_improvement"] * 3
    assert passed_by_version(reports) == {
        "simple_intent": [10, 4, 8, 9],
        "negation": [6, 4, 3, 2],
        "aggregation": [6, 6, 6, 6],
        "multi_hop": [0, 6, 6, 6],
        "comparison": [0, 0, 0, 0],
        "edge_ambiguous": [1, 4, 4, 4],
    }
    ours = {
        (name, case["id"]): (case[side]["outcome"] == "pass", set(case[side]["failed_checks"]))
        for version, report in zip(VERSIONS[1:], reports, strict=True)
        for case in report["suites"][0]["cases"]
        for name, side in (("v1", "baseline"), (version, "candidate"))
    }
    assert len(ours) == 160
    assert ours == {key: (row["passed"], set(row["failed_checks"])) for key, row in recorded.items()}
    table = blank.promptreg("compare", "--prompts", *prompts).text
    assert "simple_intent * 10 10 ! 4 ! 8 9" in table
    assert "negation * 6 6 ! 4 ! 3 ! 2" in table
    assert "Overall 40 57.5% 60.0% 67.5% 67.5%" in table


@pytest.fixture
def clinc_bank(tmp_path):
    needs.local_models()
    data = needs.outside_data("clinc-bank")
    model = {"provider": "local", "name": "google/flan-t5-base", "params": {"max_new_tokens": 16}}
    project = Project(tmp_path, model).init()
    project.write("golden.jsonl", (data / "golden.jsonl").read_bytes())
    project.configure(critical=["account", "fraud"])
    return project, data


@pytest.mark.model
@pytest.mark.xdist_group("models")
def test_clinc_bank_blame_names_the_words_and_admits_what_undoing_them_costs(clinc_bank):
    project, data = clinc_bank
    project.write("prompt.md", (data / "prompts/baseline.txt").read_bytes())
    project.commit()
    project.write("prompt.md", (data / "prompts/edit.txt").read_bytes())
    suite = project.check_with_blame().suite
    assert [(entry["line"], entry["text"]) for entry in suite["blame"] if not entry["partner"]] == [
        (1, " (balance)")
    ]
    assert suite["repair"]["patch"] is None
    assert "is no repair: on the whole golden set, critical category fraud fell" in str(suite["notes"])


@pytest.mark.model
@pytest.mark.xdist_group("models")
def test_clinc_bank_on_the_real_model(clinc_bank):
    project, data = clinc_bank
    edit = (data / "prompts/edit.txt").read_text(encoding="utf-8")
    project.write("undone.txt", edit.replace(" (balance)", ""))
    prompts = [data / "prompts" / f"{name}.txt" for name in ("baseline", "edit", "repair", "reworded")]
    result = project.promptreg("compare", "--format", "json", "--prompts", *prompts, "undone.txt")
    reports = result.report["comparisons"]

    verdicts = [report["verdict"] for report in reports]
    assert verdicts == ["false_improvement", "improved", "regression", "false_improvement"]
    published = {
        "account": [11, 2, 12, 8, 11],
        "billing": [11, 11, 10, 12, 11],
        "cards": [3, 10, 10, 2, 7],
        "transfer": [3, 11, 9, 5, 6],
        "fraud": [9, 9, 8, 8, 7],
    }
    assert passed_by_version(reports) == {name: pytest.approx(row, abs=2) for name, row in published.items()}


@pytest.mark.parametrize(("name", "golden"), [("rag-intent", "queries.json"), ("clinc-bank", "golden.jsonl")])
def test_lint_reports_nothing_false(blank, name, golden):
    data = needs.outside_data(name)
    blank.write(golden, (data / golden).read_bytes())
    for prompt in sorted((data / "prompts").iterdir()):
        blank.write(prompt.name, prompt.read_bytes())
        blank.configure(prompt=prompt.name, golden=golden)
        findings = blank.promptreg("lint", "--format", "json").report["findings"]
        small = {finding["message"].split()[0] for finding in findings if finding["rule"] == "small"}
        sizes = {"negation", "aggregation", "multi_hop", "comparison", "edge_ambiguous"}  # each under ten
        assert small == (sizes if name == "rag-intent" else set())
        assert [finding for finding in findings if finding["rule"] not in ("small", "number")] == []


@pytest.mark.model
@pytest.mark.xdist_group("models")
def test_small_judge_agrees_with_peoples_labels_of_groundedness():
    needs.local_models()
    data = needs.outside_data("begin-wow") / "begin_dev_wow.tsv"
    found = groundedness.calibrate(data, groundedness.HALVES["held-out"])
    assert (found["total"], found["errors"]) == (215, 0)
    assert (found["true_positive_rate"] + found["true_negative_rate"]) / 2 >= 0.8
