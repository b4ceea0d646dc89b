"""Faults that users of other tools have met, where no test of a single feature rules them out."""

from collections import Counter

import pytest
import yaml
from rigs.fake_model import completion, query_of
from rigs.project import CHECKOUT
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, cases, route


def test_higher_cost_alone_never_blocks(project, server):
    def wordy(call):
        reply = completion(call, route(call.body["messages"]))
        reply.body["usage"]["completion_tokens"] *= 1000 if "please." in str(call.body) else 1
        return reply

    server.intercept = wordy
    project.write("prompt.md", HARMLESS)
    result = project.check()
    usage = result.suite["usage"]
    assert (result.code, usage["candidate"]["output_tokens"] / usage["baseline"]["output_tokens"]) == (
        0,
        1000,
    )


def test_many_slightly_flaky_cases_do_not_add_up_to_a_block(project, server):
    asked = Counter()

    def slips_once(call):
        asked[key := str(call.body)] += 1
        is_unlucky = "please." in key and int(query_of(call).split()[-1]) % 20 == 0
        return "wrong" if is_unlucky and asked[key] == 1 else None

    server.intercept = slips_once
    many = [{"category": f"c{n // 5}", "query": f"a refund {n}", "expected": "billing"} for n in range(100)]
    project.write_cases(many)
    project.commit()
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.code, result.suite["overall"]["candidate"]) == (0, 95)


def test_empty_answers_on_both_sides_are_no_pass(project, server):
    server.intercept = lambda call: ""
    project.write("prompt.md", HARMLESS)
    result = project.check()
    assert (result.code, result.verdict) == (3, "inconclusive")


def test_repeats_are_separate_calls_and_each_is_cached_and_counted(project, server):
    project.write_cases(cases()[:2])
    project.configure(repeat=3)
    project.commit()
    assert "6 live, 0 cached" in project.promptreg("check", "--all").text
    assert "0 live, 6 cached" in project.promptreg("check", "--all").text
    project.configure(repeat=4)
    assert "2 live, 6 cached" in project.promptreg("check", "--all").text
    assert len(server.calls) == 8


def test_skipped_run_says_why(project):
    assert "nothing that suite router reads has changed" in project.promptreg("check").text


def test_edit_three_references_deep_across_formats_is_judged(project):
    project.write("p.py", "from texts import SYSTEM")
    project.write("texts.py", "SYSTEM = \"{% include 'rules.md' %}\"")
    project.write("rules.md", BASELINE)
    project.configure(prompt="p.py:SYSTEM")
    project.commit()
    assert project.check().verdict == "skipped"
    project.write("rules.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == "false_improvement"


def read(path):
    return yaml.safe_load((CHECKOUT / path).read_bytes())


def test_action_runs_its_commands_under_pipefail():
    # GitHub adds `-o pipefail` only where the step names bash.
    assert {step["shell"] for step in read("action.yml")["runs"]["steps"] if "run" in step} == {"bash"}


@pytest.mark.parametrize("name", ["pull-request", "forks"])
def test_sample_workflow_has_no_paths_filter_that_would_leave_a_required_check_pending(name):
    assert "paths" not in str(read(f"examples/workflows/{name}.yml")[True])  # YAML 1.1 reads `on` as true


def test_hooks_take_the_whole_change_from_git_and_not_batches_of_files():
    assert {(hook["pass_filenames"], hook["always_run"]) for hook in read(".pre-commit-hooks.yaml")} == {
        (False, True)
    }
