"""Other tools' prompt files: front matter, .prompt.yml, .prompty and .prompt."""

import asyncio
import json
import shutil
import sys

import jinja2
import pytest
import yaml
from rigs import needs
from rigs.toy_model import BASELINE, cases

HISTORY = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Welcome"}]
QUERY = '<b> & "it\'s"'
FROM_THE_FILE = {"name": None}


def render(project, prompt, text=None, case=None, **settings):
    if text is not None:
        project.write(prompt, text)
    project.write_cases([{"id": 1, "query": QUERY, "expected": "x", **(case or {})}])
    project.configure(prompt=prompt, **settings)
    return project.promptreg("render", 1, "--format", "json")


def by_prompty(path, **inputs):
    import prompty

    return prompty.prepare(prompty.load(str(path)), inputs)


def by_dotprompt(path, history=None, **inputs):
    import dotpromptz

    partials = {each.stem[1:]: each.read_text() for each in path.parent.glob("_*.prompt")}
    turns = [
        {"role": turn["role"].replace("assistant", "model"), "content": [{"text": turn["content"]}]}
        for turn in history or ()
    ]
    data = dotpromptz.DataArgument.model_validate({"input": inputs, "messages": turns})
    rendered = asyncio.run(dotpromptz.Dotprompt(partials=partials).render(path.read_text(), data))
    return [
        {"role": each.role.value.replace("model", "assistant"), "content": each.content[0].text}
        for each in rendered.messages
    ]


MARKDOWN = "---\ntitle: Router\nmodel: openai/big\ntemperature: 0.2\nmaxTokens: 9\n---\n\nRoute it.\n"


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (FROM_THE_FILE, {"model": "openai/big", "temperature": 0.2, "max_tokens": 9}),
        ({"params": {"temperature": 0, "max_tokens": None}}, {"model": "toy", "temperature": 0}),
    ],
)
def test_front_matter_gives_the_settings_that_the_config_leaves_open(blank, model, settings):
    body = render(blank, "p.md", MARKDOWN, model=model).report
    assert body.pop("messages")[0] == {"role": "system", "content": "Route it."}
    assert body == settings


def test_rules_at_the_top_of_markdown_are_not_front_matter(blank):
    text = "---\nYou route messages.\n---\nBe brief."
    assert render(blank, "p.md", text).report["messages"][0]["content"] == text


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("p.md", f"---\nmodel: toy\ntemperature: 0\n---\n{BASELINE}"),
        ("p.prompty", f"---\nmodel:\n  id: toy\n  options:\n    temperature: 0\n---\nsystem:\n{BASELINE}"),
        ("p.prompt", f'---\nmodel: a/toy\nconfig:\n  temperature: 0\n---\n{{{{role "system"}}}}{BASELINE}'),
        (
            "p.prompt.yml",
            "model: toy\nmodelParameters:\n  temperature: 0\n"
            f"messages: [{json.dumps({'role': 'system', 'content': BASELINE})}]",
        ),
    ],
    ids=["md", "prompty", "dotprompt", "github"],
)
def test_model_settings_in_the_file_are_part_of_the_side(blank, server, path, text):
    server.intercept = lambda call: "wrong" if call.body["temperature"] else None
    blank.write(path, text)
    blank.write_cases(cases())
    blank.configure(prompt=path, model=FROM_THE_FILE)
    blank.commit()
    blank.write(path, text.replace("temperature: 0", "temperature: 2"))
    result = blank.check_with_blame()
    assert (result.verdict, result.table["fraud"]) == ("regression", (4, 0))
    line = text.count("\n", 0, text.index("temperature")) + 1
    assert {(each["path"], each["line"]) for each in result.suite["blame"]} == {(path, line)}


GITHUB = """model: toy
messages:
  - {role: System, content: 'Keep {% x %} and {{ x }}.'}
  - {role: user, content: '{{input}} ({{count}})'}
testData:
  - {input: a, count: 1.10, word: Refund}
  - {input: b, count: 007, word: Fraud}
evaluators:
  - {name: judge, uses: github/similarity}
"""


@pytest.mark.parametrize(
    ("evaluator", "right", "wrong"),
    [
        ("contains", '{"REFUND": 1}', "billing"),
        ("equals", "Refund", "fraud"),
        ("startsWith", "refund it", "a fraud"),
        ("endsWith", "a REFUND", "fraud it"),
    ],
)
def test_prompt_yml_brings_its_own_cases(blank, server, evaluator, right, wrong):
    answers = {"a (1.10)": right, "b (007)": wrong}
    server.intercept = lambda call: answers[call.body["messages"][1]["content"]]
    blank.write("r.prompt.yml", f"{GITHUB}  - {{name: word, string: {{{evaluator}: '{{{{word}}}}'}}}}\n")
    blank.configure(prompt="r.prompt.yml", golden=[], model=FROM_THE_FILE)
    result = blank.check()
    assert [case["candidate"]["outcome"] for case in result.suite["cases"]] == ["pass", "fail"]
    assert server.calls[0].body["messages"][0] == {"role": "system", "content": "Keep {% x %} and {{ x }}."}
    assert "judge is not checked: it has no counterpart here (2 cases)." in result.suite["notes"]


def test_prompt_yml_with_only_a_model_as_judge_needs_a_column_to_expect(blank, server):
    server.intercept = lambda call: "refund"
    blank.write("r.prompt.yml", GITHUB)
    blank.configure(prompt="r.prompt.yml", golden=[])
    assert "no case has a check" in blank.check().err
    blank.configure(prompt="r.prompt.yml", golden=[], columns={"expected": "word"})
    assert blank.check().suite["overall"]["candidate"] == 1


PROMPTY = """---
name: Shop
model:
  api: chat
  configuration: {type: azure_openai, azure_deployment: '${env:SHOP_MODEL:small}'}
  parameters: {max_tokens: 9}
sample: ${file:sample.json}
---
You serve {{ shop.name }}.{{ absent }}

# User:
An example
assistant:
Its answer
{% for turn in history %}
{{ turn.role }}:
{{ turn.content }}
{% endfor %}
user:
{{ question }}
"""


def test_prompty_renders_as_its_library_does(blank):
    blank.write("p/sample.json", '{"shop": {"name": "Inks"}, "question": "A sample"}')
    settings = {"query_as": "question", "model": FROM_THE_FILE}
    body = render(blank, "p/p.prompty", PROMPTY, {"history": HISTORY}, **settings).report
    messages = by_prompty(blank.root / "p/p.prompty", question=QUERY, history=HISTORY)
    assert (body, len(messages)) == ({"model": "small", "max_tokens": 9, "messages": messages}, 6)


def test_prompty_never_reads_the_environment(blank, monkeypatch):
    monkeypatch.setenv("SHOP_NOTE", "private")
    text = "---\nsample:\n  note: ${env:SHOP_NOTE}\n---\nuser:\n{{ note }} {{ query }}"
    result = render(blank, "p.prompty", text)
    assert (result.code, "private" in result.text) == (0, False)


DOTPROMPT = """---
model: openai/small
config: {maxOutputTokens: 9, stopSequences: [END]}
input:
  schema:
    question: string
    items(array): string
    shop-name?: string
  default: {shop-name: Inks}
output:
  format: json
  schema: {intent: string}
---
{{role "system"}}{{>tone shop=shop-name}}{{#each items}} - {{this}}{{/each}}
{{history}}
{{role "user"}}An example{{role "model"}}Its answer{{role "user"}}{{question}}
"""


def test_dotprompt_renders_as_its_library_does(blank):
    blank.write("p/_tone.prompt", "You serve {{shop}}.")
    variables = {"items": ["pen", "ink"], "shop-name": "Pens"}
    case = {"history": HISTORY, "vars": variables}
    settings = {"query_as": "question", "model": FROM_THE_FILE}
    body = render(blank, "p/p.prompt", DOTPROMPT, case, **settings).report
    assert body["messages"] == by_dotprompt(blank.root / "p/p.prompt", HISTORY, question=QUERY, **variables)
    assert (body["messages"][1:3], body["messages"][-1]["content"]) == (HISTORY, QUERY)
    assert (body["model"], body["max_tokens"], body["stop"]) == ("small", 9, ["END"])
    assert body["response_format"]["json_schema"]["schema"]["required"] == ["intent"]


@pytest.mark.parametrize(
    ("prompt", "text", "path", "content"),
    [
        ("p/a/p.prompt", '{{role "system"}}{{>rules}}', "p/_rules.prompt", BASELINE),
        (
            "p.prompty",
            "---\nsample: ${file:s.json}\n---\n{{ r }}\nuser:\n{{ query }}",
            "s.json",
            json.dumps({"r": BASELINE}),
        ),
    ],
    ids=["partial", "sample"],
)
def test_edit_to_a_file_that_the_prompt_refers_to_runs_the_suite(project, prompt, text, path, content):
    project.write(prompt, text)
    project.write(path, content)
    project.configure(prompt=prompt)
    project.commit()
    assert project.check().verdict == "skipped"
    project.write(path, content.replace("stolen", "lost"))
    result = project.check_with_blame()
    assert (result.table["fraud"], result.suite["blame"][0]["path"]) == ((4, 0), path)


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("p.md", "---\na: 1\n---\nA\n{{ x }}", "p.md:5: the variable 'x' is undefined"),
        ("p.md", "---\na: 1\nb: c: d\n---\nA", "p.md:3: invalid YAML"),
        ("p.md", "---\na: 1\n---\nA", "'model' has no `name`"),
        ("p.prompt.yml", "model: m\nmessages: [{role: user, content: '{{input}}'}]", "`query_as: input`"),
        ("p.prompty", "user:\nA", "no front matter"),
        ("p.prompty", "---\nbase: b.prompty\n---\nA", "prompty.prepare"),
        ("p.prompty", "---\nmodel: m\n---\n{{ ''.__class__.__mro__[1].mro() }}", "unsafe"),
        ("p.prompty", "---\nmodel: m\nsample: {q: A}\n---\nuser:\n{{ tier }} {{ q }}", "which of q is"),
        ("p.prompt", "---\nmodel: m\n---\n{{tier}} {{q}}", "which of q is the query"),
        ("p.prompt", "---\nmodel: m\n---\n{{>absent}}", "Put _absent.prompt beside"),
        ("p.prompt", "---\nmodel: m\n---\n{{#if query}}", "the template fails"),
        ("p.prompt", "---\nmodel: m\n---\n{{shout query}}", "shout"),
        ("p.prompt", "---\nmodel: m\ntools: [search]\n---\n{{query}}", "tool 'search'"),
    ],
)
def test_file_that_cannot_be_rendered_names_what_to_supply(blank, path, text, message):
    model = FROM_THE_FILE if "name" in message else {}
    result = render(blank, path, text, {"vars": {"tier": "gold"}}, model=model)
    assert result.code == 2
    assert message in result.text


def test_dotprompt_takes_an_items_names_for_no_query_and_a_date_for_text(blank):
    text = '---\nconfig:\n  user: 2024-01-31\n---\n{{role "system"}}{{#each items}}{{name}}{{/each}}'
    body = render(blank, "p.prompt", text, vars={"items": [{"name": "pen"}]}).report
    assert ([each["content"] for each in body["messages"]], body["user"]) == (["pen", QUERY], "2024-01-31")


def test_dotprompt_without_its_extra_says_how_to_install_it(blank, monkeypatch):
    monkeypatch.setitem(sys.modules, "dotpromptz", None)
    assert "`dotprompt` extra" in render(blank, "p.prompt", "{{query}}").err


@pytest.mark.outside_data
class TestOtherPeoplesFiles:
    @pytest.fixture(autouse=True)
    def copied(self, blank):
        shutil.copytree(needs.outside_data("prompt-files"), blank.root, dirs_exist_ok=True)

    def test_text_with_its_golden_set(self, blank, server):
        prompt, golden = "text/rag-postgres/answer.txt", "golden_sets/rag-postgres/ground_truth.jsonl"
        blank.configure(prompt=prompt, golden=golden)
        assert "`columns: {query: question, same_meaning_as: truth}`" in blank.check().text
        rows = [json.loads(line) for line in blank.read(golden).splitlines()]
        truths = {row["question"]: row["truth"] for row in rows}
        server.intercept = lambda call: truths[call.body["messages"][1]["content"]]
        blank.configure(prompt=prompt, golden=golden, columns={"query": "question", "expected": "truth"})
        assert blank.check().table["ground_truth"][1] == len(rows)
        assert server.calls[0].body["messages"][0]["content"] == blank.read(prompt)

    def test_jinja(self, blank):
        path = "jinja/hiring-agent/work.jinja"
        assert "`query_as: text_content`" in render(blank, path).text
        theirs = jinja2.Template(blank.read(path)).render(text_content=QUERY)
        ours = render(blank, path, query_as="text_content").report["messages"]
        assert ours == [{"role": "user", "content": theirs}]

    def test_keyed_yaml(self, blank):
        path = "keyed_yaml/smolagents/toolcalling_agent.yaml"
        assert f"{path}:system_prompt" in render(blank, path).text
        assert "'tools' is undefined" in render(blank, f"{path}:system_prompt").text
        variables = {"tools": {}, "managed_agents": {}, "custom_instructions": "Be brief."}
        theirs = jinja2.Template(yaml.safe_load(blank.read(path))["system_prompt"]).render(variables)
        ours = render(blank, f"{path}:system_prompt", vars=variables).report["messages"]
        assert ours == [{"role": "system", "content": theirs}, {"role": "user", "content": QUERY}]

    @pytest.mark.parametrize(
        ("path", "name", "wanted"),
        [
            ("ai-moderator/spam-detection", "stdin", "expected"),
            ("gh-models/sample_prompt", "input", "string"),
        ],
    )
    def test_github_models(self, blank, server, path, name, wanted):
        (file,) = blank.root.glob(f"github_prompt_yml/{path}*.yml")
        document, path = yaml.safe_load(file.read_bytes()), file.relative_to(blank.root).as_posix()
        settings = {"temperature": 0.5, "max_tokens": 50}
        if "jsonSchema" in document:
            schema = json.loads(document["jsonSchema"])
            settings = {"response_format": {"type": "json_schema", "json_schema": schema}}
        requests = [
            {
                "model": document["model"],
                "messages": [
                    {**each, "content": each["content"].replace(f"{{{{{name}}}}}", row[name])}
                    for each in document["messages"]
                ],
                **settings,
            }
            for row in document["testData"]
        ]
        server.intercept = lambda call: document["testData"][requests.index(call.body)][wanted]
        blank.configure(prompt=path, golden=[], model=FROM_THE_FILE)
        assert blank.check().suite["overall"]["candidate"] == len(requests) == len(server.calls)

    def test_prompty(self, blank, monkeypatch):
        path = "prompty/contoso-chat/chat.prompty"
        assert "the sample's 'documentation' is one object" in render(blank, path).text
        variables = {"documentation": [{"id": 1, "title": "Tent", "content": "Dry."}]}
        assert "question is the query" in render(blank, path, vars=variables).text
        settings = {"query_as": "question", "model": FROM_THE_FILE, "vars": variables}
        ours = render(blank, path, case={"history": HISTORY}, **settings).report
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", blank.model["base_url"])
        blank.write(path, blank.read(path).replace("${ENV:", "${env:"))  # the library refuses capitals
        messages = by_prompty(blank.root / path, question=QUERY, history=HISTORY, **variables)
        assert ours == {"model": "gpt-4o-mini", "max_tokens": 128, "temperature": 0.2, "messages": messages}

    @pytest.mark.parametrize("variables", [{}, {"personality": "poet"}])
    def test_dotprompt(self, blank, variables):
        path = "dotprompt/genkit/story.prompt"
        assert "`query_as: subject`" in render(blank, path).text
        ours = render(blank, path, query_as="subject", vars=variables, model=FROM_THE_FILE).report
        messages = by_dotprompt(blank.root / path, subject=QUERY, **variables)
        assert ours == {"model": "gemini-pro-latest", "messages": messages}

    def test_promptfoo_chat(self, blank):
        path = "chat_messages/promptfoo/prompt.json"
        assert "`template: nunjucks`" in render(blank, path).text
        variables = {"system_message": "S", "previous_messages": [{t["role"]: t["content"]} for t in HISTORY]}
        ours = render(blank, path, template="nunjucks", query_as="question", vars=variables).report
        system, user = {"role": "system", "content": "S"}, {"role": "user", "content": QUERY}
        assert ours["messages"] == [system, *HISTORY, user]
