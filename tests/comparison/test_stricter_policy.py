"""A change cannot loosen the policy that it is judged by."""

from pathlib import Path

import pytest
from rigs import toy_model
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REPAIR, cases

pytestmark = pytest.mark.slow

FRAUD, OTHERS = cases()[:4], cases()[4:]


def with_fraud(**fields):
    changed = [
        {key: value for key, value in {**case, **fields}.items() if value is not None} for case in FRAUD
    ]
    return changed + OTHERS


LOOSENINGS = {
    "threshold": (
        {},
        {"threshold": 1},
        "Threshold raised from 10% to 100%: fraud, billing, cards and overall",
    ),
    "one threshold": ({}, {"thresholds": {"fraud": 1}}, "Threshold raised from 10% to 100%: fraud."),
    "critical": ({}, {"critical": ["billing"]}, "No longer critical: fraud and cards"),
    "known category": ({}, {"known_failures": ["fraud"]}, "New known failures: fraud-1, fraud-2"),
    "floor": (
        {"critical": [], "min_score": {"fraud": 0.5}},
        {"critical": []},
        "Minimum score of fraud lowered from 50% to 0%",
    ),
    "min_broken": ({}, {"min_broken": 9}, "min_broken raised from 1 to 9"),
    "significance": ({}, {"require_significance": True}, "require_significance switched on"),
    "warnings": (
        {"critical": [], "block_on_warning": True},
        {"critical": []},
        "block_on_warning switched off",
    ),
    "deleted": ({}, {"cases": OTHERS}, "4 cases removed from the golden set"),
    "golden": ({"golden": ["others.jsonl", "fraud.jsonl"]}, {"golden": "others.jsonl"}, "4 cases removed"),
    "moved": ({}, {"cases": with_fraud(category="cards")}, "4 cases moved to another category"),
    "renamed and dropped": (
        {"critical": ["fraud"]},
        {"critical": [], "cases": with_fraud(category="misc")},
        "No longer critical: misc",
    ),
    "check": (
        {"cases": with_fraud(must_not_contain=["x"])},
        {"cases": with_fraud(must_not_contain=["x"], expected=None)},
        "4 cases lost a check",
    ),
    "all_of": (
        {"cases": with_fraud(expected=None, checks=[{"all_of": ["fraud", "d"]}])},
        {"cases": with_fraud(expected=None, checks=[{"all_of": ["d"]}])},
        "4 cases lost a check",
    ),
    "pattern": (
        {"cases": with_fraud(expected=None, expected_patterns=["fraud", "d"])},
        {"cases": with_fraud(expected=None, expected_patterns=["d"])},
        "4 cases lost a check",
    ),
}


def set_policy(project, policy):
    project.write_cases(policy.get("cases", cases()))
    project.write_cases(FRAUD, "fraud.jsonl")
    project.write_cases(OTHERS, "others.jsonl")
    project.configure(**{key: value for key, value in policy.items() if key != "cases"})


@pytest.mark.parametrize(("before", "after", "listed"), LOOSENINGS.values(), ids=LOOSENINGS)
def test_loosening_waits_for_the_next_change_and_alone_passes(project, before, after, listed):
    set_policy(project, before)
    project.commit()
    set_policy(project, after)
    alone = project.check()
    assert (alone.verdict, alone.suite["loosened"][0]["applied"]) == ("pass", True)
    assert listed in str(alone.suite["loosened"])

    project.write("prompt.md", FALSE_IMPROVEMENT)
    together = project.promptreg("check")
    assert together.code == 1
    assert "from the next change" in together.text
    assert listed in together.text

    project.write("prompt.md", BASELINE)
    project.commit()
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().code == 0


def test_tightening_applies_at_once(project):
    project.configure(critical=["billing"])
    project.commit()
    project.configure(critical=["fraud"])
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == "false_improvement"


def test_harmless_edit_with_a_loosening_a_renamed_category_and_a_renamed_label_passes(project):
    project.write("prompt.md", HARMLESS.replace("fraud", "scam"))
    project.write_cases(with_fraud(category="scams", expected="scam")[1:])
    result = project.check()
    assert (result.verdict, result.table["scams"]) == ("pass", (4, 4))
    assert [entry["text"] for entry in result.suite["loosened"]] == [
        "1 case removed from the golden set: fraud-1."
    ]


def test_check_replaced_by_another_kind_is_an_edit(project, server):
    server.intercept = lambda call: '{"intent": "fraud"}' if "please." in str(call.body) else None
    project.write_cases(FRAUD)
    project.commit()
    project.write("prompt.md", HARMLESS)
    project.write_cases(with_fraud(expected=None, expected_intent="fraud")[:4])
    assert project.check().verdict == "pass"


def test_edited_expectation_is_honoured_and_listed_with_what_the_old_one_would_have_said(project):
    project.write("prompt.md", FALSE_IMPROVEMENT)
    project.write_cases(with_fraud(expected="cards"))
    result = project.promptreg("check")
    assert result.code == 0
    assert "fraud-1 passes; by its old expectation it would fail (expected fraud)." in result.text
    assert project.check().suite["edited"][0] == {"id": "fraud-1", "by_old_expectation": "fail"}


@pytest.mark.parametrize(("before", "after"), [(True, False), (False, True)])
def test_strict_json_on_either_side_holds_for_both(project, server, before, after):
    def fenced(call):
        is_fenced = "stolen" in call.body["messages"][-1]["content"] and (
            after or "please." in str(call.body)
        )
        return "```\nfraud\n```" if is_fenced else None

    server.intercept = fenced
    project.configure(strict_json=before)
    project.commit()
    project.configure(strict_json=after)
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.table["fraud"], result.code) == (((0, 0), 0) if after else ((4, 0), 1))


def test_narrower_watch_does_not_hide_the_file_that_changed_with_it(project):
    project.write("rules.txt", "one")
    project.configure(watch=["rules.txt"])
    project.commit()
    project.configure()
    alone = project.check()
    assert (alone.suite["calls"]["live"], alone.suite["loosened"][0]["text"]) == (
        14,
        "No longer watched: rules.txt.",
    )
    project.write("rules.txt", "two")
    together = project.check()
    assert (together.suite["calls"]["live"], together.suite["loosened"][0]["applied"]) == (14, False)


def test_change_to_a_file_that_code_opens_only_while_answering_is_no_change_of_policy_alone(project):
    project.write("toy.py", Path(toy_model.__file__).read_bytes())
    rules = "[{'content': open('ru' + 'les').read()}, request['messages'][-1]]"
    project.write("app.py", f"import toy\ndef answer(request): return toy.route({rules})\n")
    project.write("rules", BASELINE)
    model = {"provider": "python", "name": "app.py:answer", "base_url": None}
    project.configure(model=model)
    project.commit()
    project.write("rules", FALSE_IMPROVEMENT)
    project.configure(model=model, threshold=1)
    assert project.check().verdict == "false_improvement"


@pytest.mark.parametrize("removal", ["config", "config and cases", "suite", "suite, with the prompt moved"])
def test_removed_suite_still_judges_the_edit_that_came_with_its_removal(project, removal):
    project.write("other.md", BASELINE + "other")
    other = {"other": project.suite(prompt="other.md")}
    project.write("prompt.md", "A long preamble.\n" * 9 + BASELINE)
    project.write_suites({"router": project.suite(), **other})
    project.commit()
    if "config" in removal:
        project.git("rm", "promptreg.yaml", *(["golden.jsonl"] if "cases" in removal else []))
    else:
        project.write_suites(other)
    assert project.check().verdict == "warning"
    project.write("prompt.md", "A long preamble.\n" * 9 + FALSE_IMPROVEMENT)
    if "moved" in removal:
        project.git("mv", "prompt.md", "moved.md")
    result = project.promptreg("check")
    assert (result.code, "The suite was removed." in result.text) == (1, True)


def test_removed_suite_that_cannot_load_the_edit_is_inconclusive(project):
    project.git("rm", "promptreg.yaml")
    project.write("prompt.md", "{{ undefined }}")
    result = project.promptreg("check")
    assert (result.code, "Remove the suite in a change of its own." in result.text) == (3, True)


def test_renamed_suite_keeps_its_policy(project):
    project.write_suites({"renamed": project.suite(threshold=1)})
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().suite["verdict"] == "false_improvement"


def test_known_failure_that_now_passes_is_pointed_out(project):
    project.configure(known_failures=["cards-1"])
    project.commit()
    project.write("prompt.md", REPAIR)
    assert "Known failures that now pass: cards-1." in project.promptreg("check").text
