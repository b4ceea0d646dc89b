"""promptreg.yaml as people write it, and what they are told when it is wrong."""

import pytest
from rigs.toy_model import FALSE_IMPROVEMENT, cases

CONFIG = """\
suites:
  router:
    prompt: prompt.md
    golden: golden.jsonl
    model:
      provider: openai
      name: toy
      base_url: URL
"""


def configure(project, text):
    project.write("promptreg.yaml", text.replace("URL", project.model["base_url"]))


def adding(*lines):
    return CONFIG + "".join(f"    {line}\n" for line in lines)


FAULTS = [
    (adding("treshold: 0.2"), 9, "unknown key 'treshold'", "Did you mean 'threshold'?"),
    (CONFIG.replace("prompt:", "promt:"), 3, "unknown key 'promt'", "Did you mean 'prompt'?"),
    (CONFIG.replace("suites:", "suite:"), 1, "unknown key 'suite'", "Did you mean 'suites'?"),
    (adding("  temperature: 0"), 9, "unknown key 'temperature'", "under `params`"),
    (adding("  critical: [fraud]"), 9, "unknown key 'critical'", "check the indentation"),
    (CONFIG.replace("    golden: golden.jsonl\n", ""), 2, "has no `golden`", "Add it"),
    (CONFIG.replace("openai", "opnai"), 6, "cannot be 'opnai'", "Did you mean 'openai'?"),
    (adding("threshold: 10"), 9, "from 0 to 1", "0.1 for 10%"),
    (adding("threshold: 0.1", "threshold: 0.5"), 10, "appears twice", "Keep one"),
    (adding("critical: [fraud, biling]"), 9, "no case has that category", "Did you mean 'billing'?"),
    (adding("thresholds:", "  fraud: 0", "  loans: 0"), 11, "'loans'", "Choose from: billing, cards"),
    (adding("min_score: {Fraud: 1}"), 9, "'Fraud'", "Did you mean 'fraud'?"),
    (adding("known_failures: [fraud-11]"), 9, "category or id", "Did you mean 'fraud-1'?"),
    (adding("known_failures: [fraud, billing, cards]"), 9, "nothing could ever block", "Remove some"),
    (CONFIG.replace("prompt.md", "promt.md"), 3, "matches no file", "Did you mean 'prompt.md'?"),
    (CONFIG.replace("golden.jsonl", "sets/*.yaml"), 4, "matches no file", "Correct the path"),
    (CONFIG.replace("prompt.md", "../prompt.md"), 3, "outside the repository", "stays inside"),
    (CONFIG.replace("golden.jsonl", "/golden.jsonl"), 4, "outside the repository", "stays inside"),
    (adding("watch: [a/../../b]"), 9, "outside the repository", "stays inside"),
    (f"{CONFIG}version: 2\nnovelty: 1\n", 9, "format version '2'", "Upgrade promptreg"),
    (CONFIG.replace("    golden", "\tgolden"), 4, "invalid YAML", "not tabs"),
    (adding("watch: [*.py]"), 9, "invalid YAML", "starts with a symbol"),
    (CONFIG.replace("prompt.md", '"prompt.md'), 3, "invalid YAML", "Check the quotes"),
    (CONFIG.replace("golden: ", "golden:\xa0"), 4, "invalid YAML", "no-break space"),
    (CONFIG.replace("prompt: ", "prompt:\xa0"), 3, "invalid YAML", "no-break space"),
    (f"```yaml\n{CONFIG}```\n", 1, "invalid YAML", "Remove the ``` lines"),
    (f"{CONFIG}---\n{CONFIG}", 9, "invalid YAML", "Remove this `---`"),
    (f"# {'é' * 80}\n" + CONFIG.replace("router", "\x1b[1mrouter"), 3, "control characters", "\\u001b"),
    ("", 1, "must start with `suites:`", "docs/configuration.md"),
]


@pytest.mark.parametrize(("text", "line", "problem", "remedy"), FAULTS, ids=[row[2] for row in FAULTS])
def test_bad_config_is_refused_with_its_line_and_a_remedy(project, server, text, line, problem, remedy):
    configure(project, text)
    result = project.check()
    assert (result.is_error, server.calls) == (True, [])
    assert result.err.startswith(f"promptreg: error: promptreg.yaml:{line}: ")
    assert problem in result.text
    assert remedy in result.text
    assert "Traceback" not in result.err


def test_error_in_a_later_suite_stops_the_run_before_the_first_suite_is_asked(project, server):
    project.write_suites({"first": project.suite(), "second": project.suite(critical=["loans"])})
    assert (project.check("--all").code, server.calls) == (2, [])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        f"---\nversion: 1\n{CONFIG}...\n",
        f"version: 1.0\n{CONFIG}",
        CONFIG.replace("prompt.md", ".\\prompt.md"),
        adding("critical: fraud", "known_failures:"),
        adding("<<: {critical: [cards], threshold: 0}", "critical: [fraud]"),
    ],
    ids=["windows", "markers", "version 1.0", "backslash", "no list", "merge"],
)
def test_other_spellings_of_a_config_give_the_same_verdict(project, text):
    configure(project, text)
    project.write("prompt.md", FALSE_IMPROVEMENT)
    assert project.check().verdict == "false_improvement"


def test_params_keep_their_json_types_and_yaml_words_stay_text(project):
    configure(
        project, adding("  params: {top_p: 1e-1, seed: 7, store: false, stop: [no, 12:30, 2024-01-31]}")
    )
    body = project.promptreg("render", "fraud-1", "--format", "json").report
    assert (body["top_p"], body["seed"], body["store"]) == (0.1, 7, False)
    assert body["stop"] == ["no", "12:30", "2024-01-31"]


@pytest.mark.parametrize(("typed", "category"), [("1.10", "1.10"), ("no", "no"), ("vole\u0301", "volé")])
def test_category_in_the_config_is_matched_as_it_was_typed(project, typed, category):
    project.write_cases([{**c, "category": c["category"].replace("fraud", category)} for c in cases()])
    configure(project, adding(f"critical: [{typed}]"))
    assert [row["name"] for row in project.check().suite["categories"] if row["critical"]] == [category]
