"""Naming the words at fault, and the repair."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import toy_model
from rigs.fake_model import messages_of, query_of
from rigs.toy_model import AWKWARD, BASELINE, FALSE_IMPROVEMENT, REGRESSION, cases

from promptreg_action.analysis.blame import investigation
from promptreg_action.analysis.blame.pieces import FileChange

GAIN = "card => cards\n"  # harmless after the rule for stolen cards


def breaks_fraud_if(server, condition):
    def intercept(call):
        is_broken = condition(messages_of(call)[0]["content"]) and "stolen" in query_of(call)
        return "wrong" if is_broken else None

    server.intercept = intercept


def blamed(result):
    assert "search for the cause failed" not in result.out, result.suite["notes"]
    return [(entry["path"], entry["line"], entry["text"]) for entry in result.suite["blame"]]


def apply_repair(project, *options):
    patch = subprocess.check_output(["promptreg", "blame", "--format", "patch", *options], cwd=project.root)
    subprocess.run(["git", "apply"], cwd=project.root, input=patch, check=True)


@pytest.fixture
def rushed(project, server):
    """An edit with a gain, two harmless changes, and one guilty phrase."""
    breaks_fraud_if(server, lambda prompt: "in a hurry" in prompt)
    project.write(
        "prompt.md", f"Hello.\nRoute the message in a hurry. Thanks.\n{BASELINE.partition('.')[2][1:]}{GAIN}"
    )
    return project


def test_names_the_phrase_and_offers_a_repair_that_git_applies(rushed):
    edited = rushed.read("prompt.md")
    result = rushed.promptreg("check")
    assert (
        'fraud: without " in a hurry" on line 2 of prompt.md, 4 of 4 broken cases pass again.' in result.text
    )
    assert "passes the gate: 14 of 14 cases then pass" in result.text
    assert "keeps 6 of the 6 cases that the edit fixed" in result.text
    assert "promptreg blame --format patch | git apply" in result.text
    assert (result.code, rushed.read("prompt.md")) == (1, edited)
    assert rushed.check_with_blame().suite["calls"]["live"] == 0
    apply_repair(rushed)
    assert rushed.read("prompt.md") == edited.replace(" in a hurry", "")
    repaired = rushed.check()
    assert repaired.verdict == "improved"
    assert repaired.suite["calls"]["cached"] >= 2 * 14  # both sides' answers


@pytest.mark.parametrize("save", [lambda t: t.replace("\n", "\r\n"), lambda t: "\ufeff" + t, str.rstrip])
def test_patch_applies_to_a_file_as_it_was_saved_and_named(rushed, save):
    name = 'my prompts/é "1".md'
    edited = rushed.read("prompt.md")
    rushed.write(name, BASELINE)
    rushed.configure(prompt=name)
    rushed.commit()
    rushed.write(name, save(edited))
    (rushed.root / name).chmod(0o755)
    apply_repair(rushed)
    assert (rushed.root / name).read_bytes() == save(edited.replace(" in a hurry", "")).encode()


def test_removed_text(project):
    project.write("prompt.md", "Hello.\n" + REGRESSION + "Thanks.\n")
    result = project.check_with_blame()
    assert blamed(result) == [("prompt.md", 3, "stolen => fraud")]
    assert result.suite["blame"][0]["added"] == ""
    assert 'with "stolen => fraud" put back at line 3' in result.suite["notes"][0]


def test_two_edits_that_only_hurt_together(project, server):
    breaks_fraud_if(server, lambda prompt: "Alpha" in prompt and "Omega" in prompt)
    project.write("prompt.md", f"Alpha.\nBeta.\n{BASELINE}Gamma. Omega.\n")
    result = project.check_with_blame()
    assert blamed(result) == [("prompt.md", 1, "Alpha."), ("prompt.md", 6, " Omega.")]
    assert "only with another edit" in result.suite["notes"][0]
    assert result.suite["repair"]["patch"].count("\n-") == 2  # the header, and one line


def test_two_independent_culprits_for_the_same_cases(project, server):
    breaks_fraud_if(server, lambda prompt: "Alpha" in prompt or "Omega" in prompt)
    project.write("prompt.md", f"Alpha.\nBeta.\n{BASELINE}Gamma. Omega.\n")
    result = project.check_with_blame()
    assert blamed(result) == [("prompt.md", 1, "Alpha."), ("prompt.md", 6, " Omega.")]
    assert result.suite["repair"]["verdict"] == "pass"


def test_each_category_gets_its_own_culprit(project):
    project.write("prompt.md", "Hello.\nwas => other\nplease => other\n" + BASELINE)
    entries = project.check_with_blame().suite["blame"]
    assert {(entry["category"], entry["line"]) for entry in entries} == {("fraud", 2), ("billing", 3)}


@pytest.mark.parametrize("is_new", [False, True])
def test_edit_in_an_include(project, server, is_new):
    breaks_fraud_if(server, lambda prompt: "Hurry" in prompt)
    if not is_new:
        project.write("prompt.md", '{% include "parts/tone.md" %}\n' + BASELINE)
        project.write("parts/tone.md", "Be kind.\n")
        project.commit()
    project.write("prompt.md", '{% include "parts/tone.md" %}\n' + BASELINE + "Thanks.\n")
    project.write("parts/tone.md", "Be kind.\nBe brief. Hurry.\n")
    assert ("parts/tone.md", 2, " Hurry.") in blamed(project.check_with_blame())


def test_removed_include_comes_back_with_its_file(project):
    project.write("prompt.md", '{% include "rule.md" %}\n' + REGRESSION)
    project.write("rule.md", "stolen => fraud\n")
    project.commit()
    project.git("rm", "rule.md")
    project.write("prompt.md", REGRESSION + "Thanks.\n")
    apply_repair(project)
    assert (project.read("rule.md"), project.check().verdict) == ("stolen => fraud\n", "pass")


def test_versions_in_between_that_do_not_parse(project, server):
    breaks_fraud_if(server, lambda prompt: "Hurry" in prompt)
    first, second, third = BASELINE.splitlines()
    lines = ["{% if true %}", first, "One.", second, "Two. Hurry.", third, "{% endif %}", "Three."]
    project.write("prompt.md", "\n".join(lines))
    assert blamed(project.check_with_blame()) == [("prompt.md", 5, " Hurry.")]


def test_message_of_a_yaml_prompt(project, server):
    breaks_fraud_if(server, lambda prompt: "Hurry" in prompt)
    rules = "  stolen => fraud\n  refund => billing\n"
    project.write("prompt.yaml", f"system: |\n  Route it.\n{rules}")
    project.configure(prompt="prompt.yaml")
    project.commit()
    project.write("prompt.yaml", f"version: 2\nsystem: |\n  Hurry. Route it.\n{rules}  Thanks.\n")
    apply_repair(project)
    assert project.read("prompt.yaml") == f"version: 2\nsystem: |\n  Route it.\n{rules}  Thanks.\n"


def test_model_setting(project, server):
    server.intercept = lambda call: (
        "wrong" if call.body.get("temperature") and "stolen" in query_of(call) else None
    )
    project.configure(model={"params": {"temperature": 2, "seed": 1}}, max_age_days=5)
    project.write("prompt.md", BASELINE + GAIN)
    assert [(path, text) for path, _, text in blamed(project.check_with_blame())] == [
        ("promptreg.yaml", "temperature: 2")
    ]
    apply_repair(project)
    assert project.check().verdict == "improved"


def test_key_never_goes_to_the_other_sides_server(project, server, monkeypatch):
    with type(server)() as other:
        other.intercept = lambda call: "wrong"
        for name in ("OLD_KEY", "NEW_KEY"):
            monkeypatch.setenv(name, name)
        project.configure(model={"api_key_env": "OLD_KEY"})
        project.commit()
        project.configure(model={"base_url": f"{other.url}/v1", "api_key_env": "NEW_KEY"})
        assert {path for path, _, _ in blamed(project.check_with_blame())} == {"promptreg.yaml"}
    keys = [{call.headers["authorization"] for call in each.calls} for each in (server, other)]
    assert keys == [{"Bearer OLD_KEY"}, {"Bearer NEW_KEY"}]


@pytest.mark.parametrize(("extra", "expected"), [("", (2, " was => other.")), ("import os\n", (1, ""))])
def test_provider_code_is_split_only_where_nothing_but_its_strings_changed(project, extra, expected):
    app = "import toy\nRULES = 'Be kind. Be brief.'\ndef answer(request):\n"
    app += "    return toy.route([{'content': RULES}, *request['messages']])\n"
    project.write("toy.py", Path(toy_model.__file__).read_bytes())
    project.write("app.py", app)
    project.configure(model={"provider": "python", "name": "app.py:answer", "base_url": None})
    project.commit()
    project.write("app.py", app.replace("kind.", "very kind. was => other.") + extra)
    project.write("prompt.md", BASELINE + GAIN)
    assert blamed(project.check_with_blame()) == [("app.py", *expected)]


def test_label_renamed_along_with_the_edit_is_not_blamed(project):
    project.write("prompt.md", FALSE_IMPROVEMENT.replace("fraud", "scam"))
    project.write_cases([{**case, "expected": case["expected"].replace("fraud", "scam")} for case in cases()])
    assert blamed(project.check_with_blame()) == [("prompt.md", 2, "card => cards")]


def test_repair_that_costs_another_category_is_not_offered(project):
    project.write("prompt.md", "Route the message.\nstolen => fraud\nrefund => billing\n")
    project.write_cases([*cases()[:4], *({**c, "query": c["query"] + " my"} for c in cases()[4:8])])
    project.commit()
    project.write("prompt.md", "my => billing\nRoute the message.\nstolen => fraud\n")
    result = project.check_with_blame()
    assert (blamed(result)[0][2], result.suite["repair"]["patch"]) == ("my => billing", None)
    assert "is no repair: on the whole golden set, critical category billing fell" in str(
        result.suite["notes"]
    )
    assert project.promptreg("blame", "--format", "patch").code == 2


def test_rewrite_too_total_to_split(project, server):
    old = [f"Old{n} sentence{n}." for n in range(8)]
    breaks_fraud_if(server, lambda prompt: not all(line in prompt for line in old))
    project.write("prompt.md", "\n".join([*old, "stolen => fraud"]))
    project.commit()
    project.write("prompt.md", "\n".join([*(f"New{n} words{n}." for n in range(8)), "stolen => fraud"]))
    for command in ("check", "blame"):
        result = project.promptreg(command, "--format", "json")
        assert (blamed(result), result.suite["repair"]) == ([], None)
        assert "rewrit" in result.suite["notes"][0]


def test_nothing_is_claimed_where_no_undoing_helps(project, server):
    project.write("prompt.md", f"One.\n{BASELINE}Two.\n")
    breaks_fraud_if(server, lambda prompt: "One" in prompt)
    project.check()
    breaks_fraud_if(server, lambda prompt: True)  # the model has changed under us
    result = project.check_with_blame()
    assert (result.code, blamed(result)) == (1, [])


def test_budget_is_kept_and_blame_digs_further(rushed):
    rushed.configure(blame_calls=3)
    rushed.check()
    result = rushed.check_with_blame()
    assert (result.code, blamed(result), result.suite["calls"]["live"] <= 3) == (1, [], True)
    assert "Go on looking for the cause: promptreg blame" in rushed.promptreg("check").text
    assert blamed(rushed.promptreg("blame", "--format", "json")) == [("prompt.md", 2, " in a hurry")]


def test_max_calls_stops_the_search_and_leaves_the_verdict(rushed, server):
    rushed.configure(max_calls=55)
    result = rushed.check_with_blame()
    assert (result.verdict, len(server.calls) <= 55) == ("false_improvement", True)
    assert "stopped at max_calls" in result.suite["notes"][0]


def test_hook_gives_up_on_a_stalled_search_and_prints_the_command_that_goes_on(rushed, server):
    rushed.configure(blame_seconds=0.2)
    rushed.git("add", "--all")
    rushed.check("--staged")
    server.intercept = lambda call: server.stopping.wait() and None
    result = rushed.promptreg("check", "--staged")
    assert (result.code, "stopped at the hook's time limit" in result.text) == (1, True)
    assert "promptreg blame --staged" in result.text


def test_error_in_the_search_leaves_the_verdict(rushed, monkeypatch):
    monkeypatch.setattr(investigation, "smallest_undoing", None)
    result = rushed.promptreg("check")
    assert (result.code, "The search for the cause failed" in result.text) == (1, True)


def test_pull_request_gets_an_annotation_on_the_line_and_the_patch(runner, rushed, github):
    rushed.commit()
    result = runner.pull_request()
    assert result.commands[1].startswith("::error file=prompt.md,line=2,title=This breaks fraud::")
    patch = github.comments[0]["body"].split("```diff\n")[1].split("```")[0]
    subprocess.run(["git", "apply"], cwd=rushed.root, input=patch, text=True, check=True)
    assert rushed.check("--base", "main").verdict == "improved"
    rushed.git("restore", ".")
    assert runner.pull_request("--no-blame").suite["blame"] == []


@pytest.mark.parametrize(
    ("line", "is_shown"), [("```` @octocat </details>", True), ("::error::x", False), (AWKWARD, False)]
)
def test_patch_stays_text_in_markdown_or_is_left_out(project, line, is_shown):
    line = line.replace("\0", "").replace("\n", " ")
    project.write("prompt.md", f"{line}\n{FALSE_IMPROVEMENT}")
    text = project.promptreg("check", "--format", "markdown").out
    assert ("`````diff\n" in text, "diff\n" in text) == (is_shown, is_shown)


LINES = st.lists(
    st.lists(st.sampled_from(["a", "b.", "Cc,", "(d)", "  ", "é。", ""]), max_size=6).map(" ".join),
    max_size=6,
)


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(LINES, LINES)
def test_undoing_every_piece_gives_the_baseline_and_none_the_candidate(old, new):
    old, new = ("".join(f"{line}\n" for line in lines).encode() for lines in (old, new))
    change = FileChange("prompt", old, new)
    assert (change.without(set(change.pieces)), change.without(set())) == (old, new)
