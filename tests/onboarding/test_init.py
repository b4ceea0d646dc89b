import io
import json
import re

import openpyxl
import pytest
import yaml
from rigs import toy_model
from rigs.fake_model import query_of
from rigs.http import Reply

from promptreg_action.onboarding.init import automation
from promptreg_action.onboarding.init.automation import Needs, Release

APP = '''\
import openai
from textwrap import dedent

TITLE = "Support desk of the bank"
SYSTEM_PROMPT = dedent("""
    {prompt}
""").strip()

def route(text):
    client = openai.OpenAI(base_url="{url}/v1")
    client.embeddings.create(model="text-embedding-3-small", input=text)
    return client.chat.completions.create(model={model}, messages=[])
'''


def write_app(project, server, prompt=toy_model.BASELINE, model="settings.name"):
    indented = prompt.strip().replace("\n", "\n    ")
    project.write("app/router.py", APP.format(prompt=indented, url=server.url, model=model))


def spreadsheet(*headings):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Routing cases, for the spring release"])
    book.active.append([])
    book.active.append(headings)
    for case in toy_model.cases():
        book.active.append([case["query"], case["expected"]])
    book.save(saved)
    return saved.getvalue()


def csv_of(query="Question", expected="Expected"):
    return "\n".join([f"{query},{expected}", *(f"{c['query']},{c['expected']}" for c in toy_model.cases())])


def suites(project):
    return yaml.safe_load(project.read("promptreg.yaml"))["suites"]


@pytest.fixture
def init(blank, server):
    return lambda *more: blank.promptreg("init", "--model", "toy", "--base-url", f"{server.url}/v1", *more)


@pytest.mark.parametrize("headings", [("Ticket text", "Expected team"), ("Customer input", "Should go to")])
def test_columns_are_known_by_how_their_names_start_or_end(blank, server, init, headings):
    write_app(blank, server)
    blank.write("examples.xlsx", spreadsheet(*headings))
    init()
    assert blank.check().table == {"fraud": (None, 4), "billing": (None, 4), "cards": (None, 0)}


def test_a_table_whose_columns_cannot_be_told_is_named(blank, server, init):
    write_app(blank, server)
    blank.write("examples.xlsx", spreadsheet("Anliegen", "Abteilung"))
    assert re.search("Not used: examples.xlsx: it is unclear .* It has Anliegen, Abteilung", init().text)


def test_a_constant_and_a_spreadsheet_need_init_one_edit_and_check(blank, server):
    write_app(blank, server)
    blank.write("qa/Test cases.xlsx", spreadsheet("Customer message", "Correct answer"))
    blank.commit()

    started = blank.run("promptreg", "init")
    assert started.code == 0
    assert "app/router.py:SYSTEM_PROMPT, with the cases in qa/Test cases.xlsx" in started.text
    assert "1. Fix promptreg.yaml:" in started.text and "has no `name`" in started.text
    blank.write("promptreg.yaml", blank.read("promptreg.yaml").replace("name: ''", "name: toy"))
    first = blank.run("promptreg", "check", "--format", "json")
    assert (first.verdict, first.table) == ("pass", {"fraud": (4, 4), "billing": (4, 4), "cards": (0, 0)})

    blank.commit()
    write_app(blank, server, toy_model.FALSE_IMPROVEMENT)
    assert blank.check().verdict == "false_improvement"


def test_the_model_is_taken_from_the_code(blank, server):
    write_app(blank, server, model='"toy-2"')
    blank.write("cases.csv", csv_of())
    assert "Fix " not in blank.promptreg("init").text
    assert blank.check().verdict == "new"
    assert {call.body["model"] for call in server.calls} == {"toy-2"}


def test_an_address_elsewhere_is_not_taken_over(blank):
    blank.write("a.py", 'import openai\nPROMPT = "You route the messages"\nf(base_url="https://x.invalid")')
    blank.promptreg("init")
    assert "x.invalid" not in blank.read("promptreg.yaml")


@pytest.mark.parametrize(
    ("path", "content", "sent"),
    [
        ("prompts/route.md", "Route it: {{ query }}", ["Route it: Q"]),
        ("prompts/route.txt", 'Route it as {"a": 1}: {ticket}', ['Route it as {"a": 1}: Q']),
        ("prompts/route.j2", "Route it: {{ question }}", ["Route it: Q"]),
        ("system_prompt.txt", 'Reply as {{"a": 1}}', ['Reply as {{"a": 1}}', "Q"]),
        ("prompts.yaml", "agent:\n  system: You route the messages\n", ["You route the messages", "Q"]),
        ("prompts.toml", 'system = "Route."\nuser = "Text: {{ query }}"', ["Route.", "Text: Q"]),
        ("prompt.json", '[{"role": "user", "content": "Text: {{ input }}"}]', ["Text: Q"]),
        (
            "llm.py",
            'SYSTEM = "Reply as {{\\"a\\": 1}} and no more"\nUSER_PROMPT = "Text: {body}"',
            ['Reply as {"a": 1} and no more', "Text: Q"],
        ),
    ],
)
def test_each_kind_of_prompt_gets_a_config_that_sends_it(blank, server, init, path, content, sent):
    blank.write(path, content)
    blank.write("evals/cases.csv", "Question;Ideal\nQ;unknown\n")
    assert "Fix " not in init().text
    assert blank.check().verdict == "new"
    assert [message["content"] for message in server.calls[0].body["messages"]] == sent


def test_prompts_are_paired_with_their_own_cases(blank, init):
    for name in ("billing", "summary", "unused"):
        blank.write(f"prompts/{name}.md", f"You do the {name} work.")
    blank.write("prompts/README.md", "These are our prompts.")
    blank.write(".github/prompts/review.md", "Review the code.")
    blank.write("evals/summary.jsonl", '{"input": "a", "ideal": "zzz"}')
    blank.write("evals/billing.csv", "query,expected\na,zzz")
    blank.write("data/prices.csv", "item,price\na,1")
    blank.write("data/old.csv", "query,expected\ncafé,b".encode("cp1252"))
    printed = init().text
    assert {name: (suite["prompt"], suite["golden"]) for name, suite in suites(blank).items()} == {
        "billing": ("prompts/billing.md", "evals/billing.csv"),
        "summary": ("prompts/summary.md", "evals/summary.jsonl"),
    }
    assert "Other likely prompts, not used: prompts/unused.md." in printed
    assert "data/old.csv:2: the file is not UTF-8" in printed


def test_labels_are_read_from_the_field_that_the_prompt_asks_for(blank, server, init):
    server.intercept = lambda call: json.dumps({"label": "fraud", "why": "..."})
    blank.write("prompt.md", 'Reply as {"label": "...", "why": "..."}')
    blank.write("cases.csv", csv_of("text", "label"))
    init()
    assert blank.check().table == {"fraud": (None, 4), "billing": (None, 0), "cards": (None, 0)}


def test_a_prompt_file_with_test_data_is_a_suite(blank, server):
    blank.write(
        "route.prompt.yml",
        "model: toy\nmessages: [{role: user, content: '{{input}}'}]\ntestData: [{input: hi}]\n"
        "evaluators: [{name: e, string: {contains: unknown}}]",
    )
    blank.promptreg("init", "--base-url", f"{server.url}/v1")
    assert blank.check().suite["overall"]["candidate"] == 1


def test_with_no_cases_it_shows_a_request_and_leads_on(blank, init):
    blank.write("prompts/desk.md", "You work at {{ bank }}. {{ message }}")
    said = init().text
    assert "user: You work at . Hello, what can you help me with?" in said
    assert re.search("Give a value to bank.*promptreg suggest.*import logs.*no_worse", said)
    result = blank.check()
    assert (result.code, "has no cases yet" in result.text, (blank.root / "golden").exists()) == (
        2,
        True,
        False,
    )


def test_with_no_prompt_nothing_is_written(blank):
    result = blank.promptreg("init")
    assert (result.code, blank.git("status", "--short")) == (2, "")
    assert "--prompt FILE" in result.text


def test_nothing_is_overwritten(blank, init):
    hooks = "# ours\r\nrepos:\r\n  - repo: meta\r\n    hooks: [{id: identity}]"
    blank.write(".pre-commit-config.yaml", hooks)
    blank.write("prompt.md", toy_model.BASELINE)
    assert init().code == 0
    after = (blank.root / ".pre-commit-config.yaml").read_bytes().decode()
    assert after.startswith(hooks) and "\n" not in after.replace("\r\n", "")
    assert [repo["hooks"][0]["id"] for repo in yaml.safe_load(after)["repos"]] == ["identity", "promptreg"]
    assert blank.run("pre-commit", "validate-config", ".pre-commit-config.yaml").code == 0

    blank.commit()
    assert "Kept promptreg.yaml" in blank.promptreg("init").text
    assert "exists already" in init().text
    assert blank.git("status", "--short") == ""


@pytest.mark.parametrize("hooks", ["repos: []\n", "repos:\n- {repo: meta, hooks: []}\nci: {}\n", "a: ["])
def test_a_hook_that_cannot_be_appended_is_shown(blank, init, hooks):
    blank.write(".pre-commit-config.yaml", hooks)
    blank.write("prompt.md", toy_model.BASELINE)
    assert "Add this to `repos`" in init().text
    assert blank.read(".pre-commit-config.yaml") == hooks


def test_a_config_in_a_folder_is_named_in_the_hook_and_the_workflow(blank, init):
    blank.write("desk/prompt.md", toy_model.BASELINE)
    blank.write("desk/cases.csv", csv_of())
    assert "promptreg check --config desk/promptreg.yaml" in init("--config", "desk").text
    assert blank.check("--config", "desk").suite["overall"]["candidate"] == 8
    for path in (".pre-commit-config.yaml", ".github/workflows/promptreg.yml"):
        assert "desk/promptreg.yaml" in blank.read(path)


def test_the_workflow_names_the_release_and_what_it_needs():
    release = Release("git@github.com:acme/promptreg-action.git", "a" * 40)
    written = yaml.safe_load(automation.workflow(release, Needs(None, ["dotprompt"], ["MY_KEY"], [])))
    assert written["jobs"]["prompts"]["steps"][1] == {
        "uses": f"acme/promptreg-action@{'a' * 40}",
        "with": {"extras": "dotprompt"},
        "env": {"MY_KEY": "${{ secrets.MY_KEY }}"},
    }


def test_the_hook_of_an_unknown_release_blocks_a_commit(blank, init, monkeypatch):
    monkeypatch.setattr(automation, "installed_release", lambda: None)
    blank.write("prompt.md", toy_model.BASELINE)
    blank.write("cases.csv", csv_of())
    init()
    blank.commit()
    blank.run("pre-commit", "install")
    blank.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    refused = blank.run("git", "commit", "-am", "edit", env={"PRE_COMMIT_HOME": str(blank.root.parent / "h")})
    assert refused.code == 1 and "false improvement" in refused.text.lower()


def test_drafts_hold_todays_labels_and_guard_them(blank, init, tmp_path):
    blank.write("prompt.md", toy_model.BASELINE)
    (tmp_path / "q.txt").write_text(
        "\ufeff" + "\r\n\r\n".join(c["query"] for c in toy_model.cases()), "utf-8"
    )
    assert "Review 14 drafts" in init("--queries", tmp_path / "q.txt").text
    drafts = yaml.safe_load(blank.read("golden/main/drafts.yaml"))
    assert drafts[0] == {
        "category": "fraud",
        "query": "my card was stolen (1)",
        "expected": "fraud",
        "draft": True,
    }
    blank.commit()
    blank.write("prompt.md", toy_model.REGRESSION)
    assert blank.check().verdict == "regression"


def test_drafts_for_an_existing_suite_keep_only_what_rewording_leaves(project, server):
    answers = {
        "a": '{"intent": "x", "why": "no"}',
        "b": "A whole sentence, which may be reworded.",
        "c": "007",
    }
    server.intercept = lambda call: answers[query_of(call)]
    project.configure(critical=["fraud"])
    project.write("q.txt", "a\nb\nc\n")
    printed = project.promptreg("init", "--queries", "q.txt").text
    assert "1 draft with free text" in printed and "Add that file to `golden`" in printed
    assert yaml.safe_load(project.read("golden/router/drafts.yaml")) == [
        {"query": "a", "expected_intent": "x", "expected_schema_keys": ["intent", "why"], "draft": True},
        {"query": "b", "todays_answer": answers["b"], "draft": True},
        {"query": "c", "expected": "007", "draft": True},
    ]


def test_drafting_without_answers_writes_nothing(blank, server, init):
    server.intercept = lambda call: Reply(500)
    blank.write("prompt.md", toy_model.BASELINE)
    blank.write("q.txt", "a")
    blank.commit()
    assert "not every query was answered" in init("--queries", "q.txt").text
    assert blank.git("status", "--short") == ""
