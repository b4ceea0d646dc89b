"""New checks, harder queries and changed check functions, together with a prompt edit."""

import random

import pytest
from rigs.fake_model import messages_of, query_of
from rigs.toy_model import BASELINE, FALSE_IMPROVEMENT, HARMLESS, REGRESSION, cases, route

FRAUD = cases()[:4]


def with_fields(rows, **fields):
    return [{key: value for key, value in {**row, **fields}.items() if value is not None} for row in rows]


def test_new_check_with_an_edit_that_helps_passes_in_one_commit_or_two(project, server):
    def apologise(call):
        is_told_not_to = "apologise" in messages_of(call)[0]["content"]
        return route(messages_of(call)) + " sorry" * (not is_told_not_to or "(1)" in query_of(call))

    server.intercept = apologise
    project.write_cases(with_fields(FRAUD, expected=None, expected_patterns="fraud"))
    start = project.commit()
    project.write_cases(
        with_fields(FRAUD, expected=None, expected_patterns="fraud", must_not_contain="sorry")
    )
    alone = project.check()
    assert (alone.code, alone.verdict, alone.table["fraud"]) == (0, "warning", (0, 0))
    project.commit()
    project.write("prompt.md", BASELINE + "Do not apologise.")
    for result in (project.check(), project.check("--base", start)):
        assert (result.verdict, result.table["fraud"]) == ("improved", (0, 3))


@pytest.mark.parametrize(
    "harder", [{"query": "nothing to go by"}, {"expected": "card_fraud"}, {"expected": "cards"}]
)
def test_harder_cases_that_both_prompts_fail_are_no_loss(project, harder):
    project.write("prompt.md", HARMLESS)
    project.write_cases(with_fields(FRAUD[:2], **harder) + cases()[2:])
    result = project.check()
    assert (result.verdict, result.table["fraud"]) == ("pass", (2, 2))


def test_new_label_for_some_cases_is_a_new_test_and_not_a_rename(project):
    project.write("prompt.md", "1 => card_fraud\n" + BASELINE)
    rows = with_fields(FRAUD[:3], expected="card_fraud") + FRAUD[3:]
    project.write_cases(rows + with_fields(cases()[4:], query="a refund please"))
    result = project.check()
    assert (result.code, result.table["fraud"]) == (0, (2, 2))


@pytest.mark.parametrize("addition", [{"expected_patterns": "never"}, {"checks": [{"length": {"max": 1}}]}])
def test_new_check_that_the_baseline_always_fails_hides_no_collapse(project, addition):
    project.write("prompt.md", REGRESSION)
    project.write_cases(with_fields(FRAUD, **addition) + cases()[4:])
    result = project.check_with_blame()
    assert (result.verdict, result.table["fraud"]) == ("regression", (4, 0))
    assert [each["removed"] for each in result.suite["blame"]] == ["stolen => fraud"]
    assert "leave out the checks that this change adds" in str(result.suite["notes"])
    assert project.promptreg("accept", "--reason", "intended").code == 0
    assert project.check().verdict == "accepted"


def test_renamed_label_with_a_new_check_that_both_fail_does_not_block(project):
    project.write("prompt.md", BASELINE.replace("fraud", "scam"))
    project.write_cases(with_fields(FRAUD, expected="scam", expected_patterns="never") + cases()[4:])
    assert project.check().verdict == "pass"


@pytest.mark.parametrize(("prompt", "verdict"), [(HARMLESS, "pass"), (REGRESSION, "regression")])
def test_label_that_changes_without_appearing_in_the_prompt(project, server, prompt, verdict):
    server.intercept = lambda call: (
        route(messages_of(call)).replace("fraud", "betrug") if "German" in str(call.body) else None
    )
    project.write("prompt.md", prompt + "Answer in German.")
    project.write_cases(with_fields(FRAUD, expected="betrug") + cases()[4:])
    assert project.check().verdict == verdict


@pytest.mark.parametrize(
    "prompt",
    [
        "import time\ndef build(query): return f'{time.time()} stolen => fraud\\n{query}'",
        "import uuid\ndef build(query): return f'{uuid.uuid4()} stolen => fraud\\n{query}'",
    ],
)
def test_change_to_the_golden_set_alone_shares_answers_whatever_the_prompt_holds(project, server, prompt):
    rng = random.Random(1)
    server.intercept = lambda call: rng.choice(["fraud", "other"])
    project.write("build.py", prompt)
    project.configure(prompt="build.py:build", confirm=False)
    project.commit()
    project.write_cases(with_fields(cases(), expected="fraud"))
    result = project.check()
    assert (result.verdict, result.suite["overall"]["broken"], len(server.calls)) == ("pass", 0, 14)


@pytest.fixture
def checked(project):
    project.write("own.py", "def ok(r): return r['output'] == 'fraud'\n")
    project.write_cases(with_fields(FRAUD, expected=None, checks={"python": "own.py:ok"}) + cases()[4:])
    project.commit()
    return project


def test_weakened_function_waits_for_the_next_change(checked):
    checked.write("own.py", "def ok(r): return True\n")
    assert checked.check().code == 0
    checked.write("prompt.md", FALSE_IMPROVEMENT)
    together = checked.check()
    assert (together.verdict, together.table["fraud"]) == ("false_improvement", (4, 0))
    (loosened,) = together.suite["loosened"]
    assert "now passes answers that it failed: fraud-1" in loosened["text"] and not loosened["applied"]
    checked.write("prompt.md", BASELINE)
    checked.commit()
    checked.write("prompt.md", FALSE_IMPROVEMENT)
    assert checked.check().code == 0


def test_function_weakened_through_a_file_that_it_reads_or_by_another_name(checked):
    checked.write(
        "own.py", "def ok(r): return r['output'] in open('go' + 'od').read()\ndef any(r): return True"
    )
    checked.write("good", "fraud")
    checked.commit()
    checked.write("prompt.md", FALSE_IMPROVEMENT)
    checked.write("good", "fraud cards")
    assert checked.check().code == 1
    checked.write("good", "fraud")
    checked.write_cases(with_fields(FRAUD, expected=None, checks={"python": "own.py:any"}) + cases()[4:])
    assert checked.check().code == 1


def test_function_and_output_format_can_change_together(checked, server):
    server.intercept = lambda call: (
        '{"team": "fraud"}' if "please." in str(call.body) and "stolen" in query_of(call) else None
    )
    checked.write("own.py", "import json\ndef ok(r): return json.loads(r['output'])['team'] == 'fraud'\n")
    checked.write("prompt.md", HARMLESS)
    result = checked.check()
    assert (result.verdict, result.table["fraud"], result.suite["loosened"]) == ("pass", (4, 4), [])


def test_broken_function_does_not_stop_its_own_fix(checked):
    working = checked.read("own.py")
    checked.write("own.py", "import no_such_module\n" + working)
    checked.commit()
    checked.write("own.py", working)
    checked.write("prompt.md", HARMLESS)
    assert checked.check().verdict == "pass"


def test_function_is_called_afresh_for_each_sample_and_its_results_are_cached(checked, server, tmp_path):
    """It fails each answer the first time that it sees it with the edited prompt's full stop."""
    log = tmp_path / "calls"
    checked.write(
        "own.py",
        f"seen = set()\ndef ok(r):\n    open({str(log)!r}, 'a').write('x')\n"
        "    is_new = r['output'].endswith('.') and r['query'] not in seen\n"
        "    seen.update([r['query']] * is_new)\n    return not is_new\n",
    )
    checked.commit()
    server.intercept = lambda call: (
        "fraud." if "please." in str(call.body) and "stolen" in query_of(call) else None
    )
    checked.write("prompt.md", HARMLESS)
    first = checked.check()
    assert (first.verdict, first.case("fraud-1")["candidate"]["samples"]) == ("pass", ["fail", *["pass"] * 3])
    calls = log.read_text()
    again = checked.check()
    assert (again.verdict, again.suite["calls"]["live"], log.read_text()) == ("pass", 0, calls)
