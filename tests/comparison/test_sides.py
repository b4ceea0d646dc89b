"""Like-for-like comparison when cases change too, and baselines that no longer run."""

import json

from rigs.http import Reply
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REGRESSION, REPAIR, cases


def relabelled(rows):
    return [{**case, "expected": case["expected"].replace("fraud", "scam")} for case in rows]


def extra_fraud(number, **fields):
    return [
        {"id": f"new-{n}", "category": "fraud", "query": f"stolen purse {n}", "expected": "fraud", **fields}
        for n in range(number)
    ]


def test_label_renamed_in_prompt_and_cases_is_no_change(project):
    project.write("prompt.md", BASELINE.replace("fraud", "scam"))
    project.write_cases(relabelled(cases()))
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("pass", (4, 4))
    assert "4 cases changed along with the prompt" in result.suite["notes"][0]


def test_renamed_label_does_not_hide_a_collapse_even_among_new_cases(project):
    project.write("prompt.md", FALSE_IMPROVEMENT.replace("fraud", "scam"))
    project.write_cases(relabelled(cases() + extra_fraud(4)))
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("false_improvement", (8, 4))


def test_renamed_variable_is_compared_like_for_like_in_old_and_new_cases(project):
    project.write("prompt.md", "Tier {{ level }}\n" + BASELINE)
    project.write_cases([{**case, "vars": {"level": "gold"}} for case in cases()])
    project.commit()
    project.write("prompt.md", "Tier {{ tier }}\n" + FALSE_IMPROVEMENT)
    project.write_cases([{**case, "vars": {"tier": "gold"}} for case in cases() + extra_fraud(1)])
    assert project.check().table["fraud"] == (5, 1)


def test_new_case_that_the_old_prompt_cannot_render_does_not_block(project):
    project.write("prompt.md", "Tier {{ level }}\n" + BASELINE)
    project.write_cases([{**case, "vars": {"level": "gold"}} for case in cases()])
    project.commit()
    project.write("prompt.md", HARMLESS)
    project.write_cases(cases() + extra_fraud(1, expected="never"))
    result = project.check()
    assert (result.code, result.case("new-0")["baseline"]["outcome"]) == (0, "error")


def test_renumbered_cases_are_matched_by_their_queries(project):
    project.write_cases([{**case, "id": n} for n, case in enumerate(cases())])
    project.commit()
    project.write("prompt.md", HARMLESS)
    project.write_cases([{**case, "id": n} for n, case in enumerate(reversed(cases()))])
    overall = project.check().suite["overall"]
    assert (overall["fixed"], overall["broken"]) == (0, 0)


def test_new_cases_are_answered_by_both_sides(project):
    project.write("prompt.md", HARMLESS)
    project.write_cases(cases() + extra_fraud(2))
    assert project.check().table["fraud"] == (6, 6)


def test_change_to_the_policy_alone_never_blocks_and_asks_once(project, server):
    project.write_cases(relabelled(cases()))
    project.configure(threshold=0, min_score={"fraud": 1})
    result = project.check("--no-cache")
    assert (result.verdict, result.table["fraud"]) == ("pass", (0, 0))
    assert len(server.calls) == 14


def test_edit_that_changes_no_request_does_not_turn_a_corrected_expectation_into_a_loss(project):
    project.write("prompt.md", "{# a remark #}" + BASELINE)
    project.write_cases(relabelled(cases()))
    assert project.check().verdict == "pass"


def retire(server):
    gone = Reply(404, {"error": {"message": "The model toy is retired"}})
    server.intercept = lambda call: gone if call.body["model"] == "toy" else None


def test_retired_baseline_model_is_inconclusive_and_shows_the_candidate(project, server):
    retire(server)
    project.configure(model={"name": "successor"})
    result = project.check()
    assert (result.code, result.verdict, result.suite["overall"]["candidate"]) == (3, "inconclusive", 8)
    assert "retired" in json.dumps(result.suite["notes"])


def test_retired_baseline_model_is_judged_by_its_cached_answers(project, server):
    project.check("--all")
    retire(server)
    project.configure(model={"name": "successor"})
    assert project.check().verdict == "pass"
    project.write("prompt.md", REGRESSION)
    project.write_cases(cases() + extra_fraud(1))
    assert project.check().verdict == "regression"


def test_baseline_with_a_error_in_its_policy_still_serves(project):
    project.configure(treshold=0.2)
    project.commit()
    project.configure(threshold=0.2)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == "false_improvement"


def test_baseline_config_that_does_not_parse_needs_cached_answers(project):
    project.check("--all")
    project.write("promptreg.yaml", "suites: [")
    project.commit()
    project.configure()
    project.write("prompt.md", REPAIR)
    assert project.check().verdict == "improved"
    assert project.check("--no-cache").verdict == "inconclusive"


def test_baseline_prompt_that_does_not_parse_is_inconclusive(project):
    project.write("prompt.md", "{% if %}")
    project.commit()
    project.write("prompt.md", BASELINE)
    result = project.promptreg("check")
    assert result.code == 3
    assert "The baseline does not run" in result.text


def test_adopting_a_prompt_that_never_ran_here_is_new(blank):
    blank.write("prompt.md", "{query}")
    blank.commit()
    blank.write_router()
    assert blank.check().verdict == "new"
