"""`promptreg import promptfoo`: what it writes, what it lists as not converted, and what it refuses."""

import json

import pytest
import yaml
from promptfoo_parity import echo
from rigs.promptfoo import HAS_YES, KEY, case, golden, outcomes, suites, wrote_nothing


def test_a_file_prompt_stays_where_it_is_and_its_regression_blocks(blank, imported):
    blank.write("evals/prompt.txt", "Say <<{{reply}}>>\n")
    result = imported(source="evals/promptfooconfig.yaml", prompts=["file://prompt.txt"])
    assert "Everything was converted. Next: promptreg check" in result.text
    assert suites(blank)["prompt"]["prompt"] == "evals/prompt.txt"
    blank.commit()
    blank.write("evals/prompt.txt", "Say <<{{reply | upper}}>>\n")
    assert blank.check().verdict == "regression"


@pytest.mark.parametrize(
    "keys",
    [
        {"prompts": ["{{rules}}"], "defaultTest": {"vars": {"rules": "file://rules.md"}}},
        {"prompts": ["file://chat.yaml"]},
    ],
)
def test_edits_to_a_file_that_a_variable_or_a_message_names_are_judged(blank, imported, keys):
    blank.write("evals/rules.md", "Say <<{{reply}}>>\n")
    blank.write("evals/chat.yaml", "- {role: user, content: file://rules.md}\n")
    result = imported("--config", "../gate/qa.yaml", cwd="evals", **keys)
    assert "Next: promptreg check --config ../gate/qa.yaml" in result.text
    blank.commit()
    blank.write("evals/rules.md", "Say <<no>> to {{reply}}\n")
    assert blank.check("--config", "gate/qa.yaml").verdict == "regression"


def test_each_lost_assertion_is_listed_and_a_case_left_with_none_does_not_pass(blank, imported):
    blank.write(
        "cases.yaml",
        """\
- vars: {reply: 'yes'}
  assert:
    - {type: contains, value: 'yes'}
    - {type: ruby, value: output.length > 1}
- description: Judged
  vars: {reply: maybe}
  assert:
    - {type: moderation}
    - {type: javascript, value: context.metadata.ok}
- vars: {reply: bare}
""",
    )
    result = imported(tests="file://cases.yaml")
    assert "1 case, and 2 with no check that will not run" in result.text
    assert [line.split(": ")[:2] for line in result.out.splitlines() if "cases.yaml:" in line] == [
        ["  cases.yaml:4", "ruby"],
        ["  cases.yaml:8", "moderation"],
        ["  cases.yaml:9", "javascript"],
        ["  cases.yaml:10", "test"],
    ]
    assert outcomes(blank.check()) == ["pass"]
    warnings = blank.promptreg("check").text
    assert "javascript is not checked" in warnings
    assert "Not run, because they have no check: 2 cases (judged" in warnings


@pytest.mark.parametrize(
    ("test", "said"),
    [
        (case(threshold=0.5), "part of its assertions"),
        (case(options={"transform": "context.prompt"}), "gets only context.vars"),
        (case(reply="file://absent.txt"), "matches no file"),
        (case(reply="file:///outside.txt"), "outside the repository"),
        (case({"$ref": "#/absent"}), "has no `type`"),
        (case({"type": "llm-rubric"}), "not text"),
        (case({"type": "python", "value": "a b"}), "invalid Python"),
        (case(options={"prefix": "Well: "}), "changes the prompt"),
        (case(provider="echo", options={"provider": "grader"}), "a model of its own"),
        (case(providerOutput="yes"), "calls no model"),
        (case(reply="file://make.py"), "comes from code"),
        (case(reply="file://photo.png"), "not a text file"),
        (case(reply="{{ env.HOME }}"), "only promptfoo supplies"),
        (case({**HAS_YES, "weight": 0}), "never fails"),
        (case({"type": "assert-set", "threshold": 0.5, "assert": [HAS_YES]}), "part of its assertions"),
        (case({"type": "contains", "value": "file://make.py:value"}), "comes from code"),
        (case({"type": "contains", "value": ["a", "b"]}), "not text"),
        (case({"type": "contains", "value": "{{ absent }}"}), "empty"),
        (case({"type": "contains", "value": "{{ a ? b : c }}"}), "invalid Jinja"),
        (case({"type": "contains-any", "value": '"a, b'}), "do not pair up"),
        (case({"type": "regex", "value": "(?i)yes"}), "always fails"),
        (case({"type": "regex", "value": "(yes"}), "invalid"),
        (case({"type": "regex", "value": "[😀]"}), "two halves"),
        (case({"type": "is-json", "value": {"type": "text"}}), "invalid"),
        (case({"type": "not-is-json", "value": {"format": "email"}}), "not enforced"),
        (case({"type": "word-count", "value": "few"}), "whole number"),
        (case({"type": "levenshtein", "value": "a", "threshold": "x"}), "number of `edits`"),
        (case({"type": "latency", "threshold": 100}), "max_increase"),
    ],
)
def test_what_would_change_its_meaning_is_listed_and_checks_nothing(blank, imported, test, said):
    blank.write("photo.png", b"\x89PNG")
    result = imported(tests=[case(reply="yes, kept"), test])
    assert said in result.text.partition("Not converted (1)")[2]
    assert "checks" not in golden(blank)[1]
    assert outcomes(blank.check()) == ["pass"]


def test_a_schema_is_kept_and_its_format_listed(blank, imported):
    result = imported(tests=[case({"type": "is-json", "value": {"type": "string", "format": "email"}})])
    assert "`format` in the schema of is-json" in result.text
    assert outcomes(blank.check()) == ["fail"]


def test_a_default_assertion_is_listed_once_and_marks_every_case(blank, imported):
    default = {"assert": [{"type": "bleu", "value": "x"}], "options": {"provider": "grader"}}
    result = imported(defaultTest=default, tests=[case(), case(reply="no")])
    assert "Not converted (1)" in result.text
    assert [each["not_converted"] for each in golden(blank)] == [["bleu"]] * 2


def test_prompts_providers_tests_and_keys_that_are_left_behind_are_listed(blank, imported):
    blank.write("odd.txt", "\n{% asyncEach a in b %}")
    result = imported(
        prompts=["Say {{reply}}", "file://build.js:make", "langfuse://greeting", "odd.txt"],
        providers=[
            "openai:gpt-4o",
            "file://app.py",
            "openai:embedding:x",
            {"id": "openai:x", "transform": "context.test"},
        ],
        tests=[case(), "file://make.py:tests", "https://example.invalid/sheet", case(prompts=["absent"])],
        scenarios=[],
        extensions=["file://hooks.js:run"],
    )
    assert list(suites(blank)) == ["prompt-gpt-4o"]
    for said in (
        *(
            "prompt 2: 'build.js' matches no file",
            "prompt 3: it is kept in a service",
            "prompt odd: invalid Jinja",
        ),
        *("provider file://app.py", "provider openai:embedding:x", "provider openai:x: its code"),
        *(
            "tests file://make.py:tests",
            "tests from https",
            "name none that is",
            "`scenarios`",
            "`extensions`",
        ),
    ):
        assert said in result.text


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        (
            "openai:chat:ft:gpt-4o:a",
            {"name": "ft:gpt-4o:a", "params": {"max_tokens": 1024, "temperature": 0}},
        ),
        ("openai:gpt-5-mini", {"name": "gpt-5-mini", "params": None}),
        ({"openai:chat": {"config": {"model": "m", "omitDefaults": True}}}, {"name": "m", "params": None}),
        ("anthropic:claude-opus-4-7", {"provider": "anthropic", "params": {"max_tokens": 1024}}),
        (
            {"id": "ollama:chat:llama3:8b", "config": {"num_predict": 9}},
            {"name": "llama3:8b", "base_url": "http://localhost:11434/v1", "params": {"max_tokens": 9}},
        ),
        ("openrouter:a/b:free", {"name": "a/b:free", "api_key_env": "OPENROUTER_API_KEY"}),
        (
            {"id": "azure:chat:mine", "config": {"apiHost": "example.invalid"}},
            {"base_url": "https://example.invalid/openai/v1", "api_key_env": "AZURE_API_KEY"},
        ),
        (
            {"id": "openai:m", "env": {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1"}},
            {"base_url": "http://127.0.0.1:9/v1"},
        ),
        ({"id": "openai:m", "config": {"apiKey": "{{ env.TEAM_KEY }}"}}, {"api_key_env": "TEAM_KEY"}),
        (
            {"id": "openai:o3", "config": {"response_format": "file://format.json", "passthrough": {"n": 1}}},
            {"params": {"response_format": {"type": "json_object"}, "n": 1}},
        ),
    ],
)
def test_provider_ids_become_model_settings(blank, imported, provider, model):
    blank.write("format.json", '{"type": "json_object"}')
    imported(providers=[provider])
    assert {key: suites(blank)["prompt"]["model"].get(key) for key in model} == model


def test_no_key_is_written_or_printed(blank, imported):
    settings = {
        "apiKey": KEY,
        "apiKeyEnvar": KEY,
        "headers": {"x": KEY},
        "passthrough": {"a": {"api_key": KEY}},
    }
    result = imported(
        env={"OPENAI_API_KEY": KEY},
        defaultTest={"vars": {"apiKey": KEY}},
        providers=[
            {"id": "openai:m", "config": settings, "env": {"OPENAI_API_KEY": KEY}},
            {"id": "openai:n", "config": {"apiBaseUrl": f"http://me:{KEY}@127.0.0.1:9"}},
            f"http://127.0.0.1:9/?key={KEY}",
        ],
    )
    assert "a key is never copied" in result.text
    assert KEY not in result.text + blank.read("promptreg.yaml") + str(golden(blank))


@pytest.mark.parametrize(
    "text", ["1e3", "007", "-.5", "no", "~", " a\n b \n\n", "a\x85b\u2028", "<<", "a: #b"]
)
def test_text_reaches_the_model_as_it_was_written(blank, server, imported, text):
    blank.write("cases.json", json.dumps([case(reply=text)]))
    imported(tests="cases.json")
    blank.check()
    assert echo(server.calls[0].body) == text.removesuffix("\n")


def test_a_test_with_no_vars_sends_the_prompt_alone(blank, server, imported):
    imported(prompts="Is 1/2 less than 3.14", tests=None, defaultTest={"assert": [HAS_YES]})
    assert outcomes(blank.check()) == ["fail"]
    assert server.calls[0].body["messages"] == [{"role": "user", "content": "Is 1/2 less than 3.14"}]


def test_categories_come_from_metadata_or_the_file_and_ids_from_descriptions(blank, imported):
    for name in ("refunds", "fraud"):
        blank.write(f"cases/{name}.yaml", yaml.safe_dump(case(description="Same words")))
    spellings = [case(metadata={"category": name}) for name in ("Card fees", "card_fees")]
    imported(tests=["file://cases/{refunds,fraud}.yaml", *spellings])
    assert [(each.get("id"), each["category"]) for each in golden(blank)] == [
        ("same-words", "fraud"),
        ("same-words-2", "refunds"),
        *[(None, "card-fees")] * 2,
    ]


@pytest.mark.parametrize(
    "table",
    [
        "\ufeffreply , __expected\r\n\r\nyes,levenshtein(1): yet\r\n,\r\n",
        "reply;__expected;\nyes;contains-any: no,yes;\n",
        "reply,__expected,__config:__expected:threshold,__threshold\nyes,levenshtein: yet,1,\n",
    ],
)
def test_tables_as_people_save_them(blank, imported, table):
    blank.write("cases.csv", table)
    assert "Everything was converted" in imported(tests="file://cases.csv").text
    assert outcomes(blank.check()) == ["pass"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("reply,__expected\nyes,a,b\n", "cases.csv:2: tests: the row has 3 cells"),
        ("My cases,\nreply,__expected\nyes,yes\n", "Name every column on the first line"),
        ('reply,__expected\n"yes,a\n', "cases.csv:2: tests: a cell's quotation marks"),
        ("reply,__Expected\nyes,yes\n", "'__Expected' means nothing"),
        ("reply,reply\nyes,yes\n", "two columns"),
        ("reply,__threshold\nyes,half\n", "'half' is not a number"),
        ("reply,__expected\n", "not a list of tests"),
        ("reply,__expected\né,é\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused(blank, imported, table, said):
    blank.write("cases.csv", table)
    result = imported(tests="cases.csv")
    assert (result.code, wrote_nothing(blank)) == (2, True)
    assert said in result.text


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"tests": "cases/*.yaml"}, "matches no file"),
        ({"defaultTest": "file://{{ env.STAGE }}.yaml"}, "no plain path"),
        ({"tests": "x" * 300}, "no plain path"),
        ({"tests": [{"vars": {name: list("0123456789") for name in "abcde"}}]}, "10,000 combinations"),
        ({"tests": [3]}, "a test must hold"),
        ({"tests": [{"vars": 3}]}, "`vars` must hold"),
        ({"tests": [{"assert": "yes"}]}, "`assert` must be a list"),
        ({"tests": [{"$ref": "#/tests"}]}, "form a loop"),
        ({"source": "promptfooconfig.js"}, "only a YAML or JSON config"),
    ],
)
def test_a_failed_import_says_why_and_writes_nothing(blank, imported, keys, said):
    result = imported(**keys)
    assert (result.code, wrote_nothing(blank)) == (2, True)
    assert said in result.text


@pytest.mark.parametrize("path", ["promptreg.yaml", "promptreg-suites/prompts/prompt.txt"])
def test_nothing_is_overwritten(blank, imported, path):
    blank.write(path, "mine")
    assert f"{path} exists already" in imported().text
    assert blank.read(path) == "mine"
    assert not (blank.root / "promptreg-suites/golden.yaml").exists()


def test_files_that_git_would_ignore_are_not_written(blank, imported):
    blank.write(".gitignore", "prompts/\n")
    assert "git ignores promptreg-suites/prompts/prompt.txt" in imported().text
    assert wrote_nothing(blank)


def test_a_folder_stands_for_the_config_in_it(blank):
    assert "there is no file promptfooconfig.yaml" in blank.promptreg("import", "promptfoo", ".").text
    blank.write("promptfooconfig.yaml", "suites: {}")
    assert "this is no promptfoo config" in blank.promptreg("import", "promptfoo", ".").text


def test_control_characters_are_not_printed(imported):
    result = imported(tests=[case(HAS_YES, {"type": "\x1b[2Jodd"})])
    assert "\\x1b[2Jodd" in result.out
    assert "\x1b" not in result.out


@pytest.mark.parametrize(
    ("variables", "said"),
    [
        ({"v0": "file://../outside.txt"}, "outside the repository"),
        ({f"v{n}": f"{{{{v{n + 1}}}}}" * 5 for n in range(30)} | {"v30": "x"}, "grows past the limit"),
    ],
)
def test_a_variable_stays_inside_the_repository_and_the_limits(blank, variables, said):
    blank.write("prompt.md", "{{v0}}")
    blank.write_cases([{"vars": variables, "expected": "x"}])
    blank.configure(template="nunjucks")
    assert said in blank.check().text
