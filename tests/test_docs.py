"""The manual's configs, code and commands run as they are written, and its links lead somewhere."""

import io
import json
import re
import shlex
import sys
from typing import NamedTuple

import openpyxl
import pytest
import yaml
from rigs import needs, toy_model
from rigs.fake_model import completion
from rigs.project import CHECKOUT, release_repository
from rigs.refunds import Refunds
from rigs.shop import HARMFUL, Shop
from rigs.watching import write_the_chat

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md"), *CHECKOUT.glob("examples/*/README.md")]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    page: str
    language: str
    text: str


BLOCKS = [
    Block(page.stem, *block)
    for page in sorted(PAGES)
    # test_examples.py and test_guides.py run these.
    if not {"examples", "guides", "tutorial.md"} & set(page.relative_to(CHECKOUT).parts)
    for block in FENCE.findall(page.read_text(encoding="utf-8"))
]
claimed = set()


def claim(language, pattern):
    found = [block for block in BLOCKS if block.language == language and re.search(pattern, block.text)]
    assert found, pattern
    claimed.update(found)
    return found


def each(language, pattern):
    return pytest.mark.parametrize("block", claim(language, pattern), ids=lambda block: block.page)


(SCRIPT,), (CASE,) = claim("js", "createInterface"), claim("json", '"category"')
(LABELLED,) = claim("json", '"label"')


@pytest.fixture(autouse=True)
def loopback_by_default(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")


def write_the_files_that_configs_name(project):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Routing"
    for row in (["Customer message", "Team", "Plan", "Country"], ["a refund", "billing", "free", "UK"]):
        book.active.append(row)
    book.save(saved)
    rule = "card => fraud\nrefund => billing\n"
    spam = {
        "model": "toy",
        "messages": [{"role": "user", "content": rule + "{{input}}"}],
        "testData": [{"input": "a refund"}],
        "evaluators": [{"name": "team", "string": {"equals": "billing"}}],
    }
    others = [{"id": n, "category": n, "query": n, "expected": "x"} for n in ("login", "comparison")]
    for path, content in {
        **dict.fromkeys(("prompts/router.md", "prompts/rules.md", "src/router/rules.txt"), rule),
        "golden/router.jsonl": CASE.text + "".join(f"{json.dumps(case)}\n" for case in others),
        "prompts/support.md": "Context: {{ context }}",
        "queries.txt": "a refund\n",
        "golden.csv": "query,expected\na refund,billing\n",
        "tests/cases.xlsx": saved.getvalue(),
        "prompts.py": f"SYSTEM = {rule!r}",
        "prompts/examples.yaml": "- {role: user, content: Hello}\n- {role: assistant, content: other}",
        "prompts/ask.txt": "{{ query }}",
        "prompts/work.jinja": rule + "{{ language }}: {{ resume_text }}",
        "prompts/spam.prompt.yml": yaml.safe_dump(spam),
        "prompts/story.prompt": "---\nmodel: toy\nconfig: {topK: 3}\n---\n" + rule + "{{subject}}",
        "tools/prompt.mjs": SCRIPT.text,
        "src/router.mjs": f"export const buildMessages = (query) => {json.dumps(rule)} + query;",
    }.items():
        project.write(path, content)


@each("yaml", "^suites:\n  assistant:")
def test_application_config_blocks_a_bad_edit(blank, server, block):
    shop = Shop(blank, server)
    blank.write("promptreg.yaml", block.text)
    blank.commit()
    shop.add_to_prompt(HARMFUL)
    assert shop.check().table["orders"] == (3, 0)


@each("yaml", "^suites:(?!\n  assistant:)")
def test_config_gives_a_verdict(blank, server, block):
    server.intercept = lambda call: "yes" if call.body["model"] == "your-judge" else None
    if "node " in block.text:
        needs.program("node")
    write_the_files_that_configs_name(blank)
    if "golden/support.jsonl" in block.text:
        blank.write("golden/support.jsonl", LABELLED.text)
    blank.write("promptreg.yaml", block.text)
    result = blank.check()
    assert (result.verdict, result.suite["overall"]["candidate"]) == ("new", 1)


@each("yaml", "^start:")
def test_server_config_gives_a_verdict(blank, server, block, monkeypatch):
    write_the_chat(blank, server, monkeypatch)
    monkeypatch.setenv("TEST_TOKEN", "a-token")
    blank.write("server.py", blank.read("server.py").replace("raise web.HTTPForbidden", "pass"))
    blank.write_cases([{"query": "Hi", "expected_patterns": ["considered"]}])
    app = yaml.safe_load(block.text) | {"start": "python server.py 2024"}
    blank.write_suites({"chat": {"app": app, "golden": "golden.jsonl"}})
    assert blank.check().suite["overall"]["candidate"] == 1


@each("yaml", "^(stubs|clock):")
def test_stubs_and_clock_apply(blank, server, block):
    settings = yaml.safe_load(block.text)
    if "lookup_order" in block.text:
        tools = [{"type": "function", "function": {"name": "lookup_order", "parameters": {}}}]
        shop = Refunds(blank, server, "prompt", model=blank.model | {"params": {"tools": tools}}, **settings)
        server.intercept = lambda call: completion(call, "", tool=("lookup_order", {}))
    else:
        blank.write("shop.py", "def refund(): pass")
        blank.write("prompts.py", "import datetime\ndef now(): return str(datetime.datetime.now())")
        question = "f'{shop.refund()} {prompts.now()}'"
        blank.write(
            "main.py",
            f"import agent, prompts, shop\ndef answer(query, history): return agent.answer({question})",
        )
        app = {"call": "main.py:answer", "clock": settings.get("clock")}
        shop = Refunds(blank, server, app=app, stubs=settings.get("stubs"))
    shop.check("--all")
    assert re.search("shipped|R-7|2026-03-02 09:00", json.dumps(server.calls[-1].body))


@each("yaml", "^(checks|noise|redact|max_increase|block_untested):")
def test_suite_settings_give_a_verdict(project, block):
    if "javascript" in block.text:
        needs.program("node")
    project.write("checks.py", "def recall(answer): return 1")
    project.configure(**yaml.safe_load(block.text), model={"prices": {"input": 1, "output": 1}})
    assert project.check().suite["calls"]["live"] >= 14


def test_labelled_answer_measures_the_judge(project, server):
    server.intercept = lambda call: "no"
    project.configure(judge=project.model, checks=[{"grounded_in": "context"}])
    project.write("labelled.jsonl", LABELLED.text)
    (check,) = project.promptreg("calibrate", "labelled.jsonl", "--format", "json").report["checks"]
    assert check["true_negative_rate"] == 1


@each("yaml", "^(- id|history|expected_calls):")
def test_case_is_asked_and_can_fail(project, server, block):
    server.intercept = lambda call: "no idea"
    case = yaml.safe_load(block.text)
    project.write_cases(case if isinstance(case, list) else [{"query": "Leeds", "expected": "x", **case}])
    assert [case["candidate"]["outcome"] for case in project.check().suite["cases"]] == ["fail"]


@pytest.mark.parametrize(
    ("block", "path", "source", "system"),
    [
        (*claim("yaml", "^system:"), "p.yaml", "p.yaml", "You route messages for us."),
        (*claim("python", "^def build"), "p.py", "p.py:build", "FREE"),
    ],
    ids=["messages", "function"],
)
def test_prompt_renders(project, block, path, source, system):
    project.write(path, block.text + "rules_for = str.upper\n" * path.endswith(".py"))
    project.configure(prompt=source, vars={"bank": "us"})
    first, last = project.promptreg("render", "fraud-1", "--format", "json").report["messages"]
    assert (first["content"], last["content"].endswith("my card was stolen (1)")) == (system, True)


@each("python", r"^def answer\(request, trace")
def test_recorder_notes_each_step(project, block):
    helpers = "search = lambda question: []\nget_order = lambda number: {}\nask_model = lambda **_: 'fraud'\n"
    project.write("app.py", block.text + helpers)
    project.configure(model={"provider": "python", "name": "app.py:answer", "base_url": None})
    project.commit()
    assert project.check("--all").table["fraud"] == (4, 4)
    shown = project.promptreg("trace", "show", "fraud-1").text
    assert re.search("search.*get_order.*reply", shown)


@each("json", '"protocol"')
def test_command_gets_that_request_and_may_give_that_reply(project, block):
    request, reply = map(json.loads, block.text.splitlines())
    project.write(
        "app.py",
        "import json, sys\nfor asked in map(json.loads, sys.stdin):\n"
        f"    assert asked.keys() >= {set(request)} and asked['protocol'] == {request['protocol']}\n"
        f"    print(json.dumps({{**{reply}, 'id': asked['id']}}), flush=True)",
    )
    project.configure(model={"provider": "command", "name": f"{sys.executable} app.py", "base_url": None})
    assert project.check().case("fraud-1")["candidate"]["output"] == reply["output"]


@each("python", "^import promptreg_action")
@pytest.mark.slow
def test_pytest_example_fails_only_on_a_block(project, block):
    project.write("test_prompts.py", block.text)
    for prompt, code in ((toy_model.REPAIR, 0), (toy_model.FALSE_IMPROVEMENT, 1)):
        project.write("prompt.md", prompt)
        assert project.run(sys.executable, "-m", "pytest", "test_prompts.py").code == code


@each("yaml", "^version: 1\nid:")
def test_acceptance_has_the_keys_that_accept_writes(project, block):
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    project.promptreg("accept", "--reason", "Intended")
    (written,) = (yaml.safe_load(file.read_bytes()) for file in project.root.glob(".promptreg/**/*.yaml"))
    shown = yaml.safe_load(block.text)
    assert (written.keys(), written["lost"][0].keys()) == (shown.keys(), shown["lost"][0].keys())


@each("yaml", "^repos:")
@pytest.mark.slow
def test_hook_blocks(project, block, tmp_path):
    release = release_repository(tmp_path / "release")
    text = block.text.replace("URL-OR-PATH-OF-THIS-REPOSITORY", str(release.root))
    project.write(".pre-commit-config.yaml", text.replace("A-COMMIT", release.git("rev-parse", "HEAD")))
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    project.git("add", "--all")
    result = project.run("pre-commit", "run", env={"PRE_COMMIT_HOME": str(tmp_path / "hooks")})
    assert (result.code, "BLOCKED: FALSE IMPROVEMENT" in result.text) == (1, True)


@pytest.mark.server
@each("yaml", "^on:")
def test_workflow_passes_actionlint(blank, block):
    blank.write(".github/workflows/promptreg.yml", block.text)
    result = blank.run(needs.program("actionlint"))
    assert result.code == 0, result.text


@each("sh", "^promptreg init -- ")
def test_command_is_watched(blank, server, block, monkeypatch):
    write_the_chat(blank, server, monkeypatch)
    blank.write("cli.py", "import assistant, sys\nprint(assistant.answer(sys.argv[1]))")
    command = re.search(r"promptreg init (-- python [^#\n]*)", block.text)[1]
    assert "is proven" in blank.run("promptreg", "init", "--yes", *shlex.split(command)).text


@each("sh", r"(?m)\A(?!promptreg init -- )[\s\S]*^promptreg ")
@pytest.mark.slow
def test_commands_run(project, block):
    if re.search("promptreg (init|import promptfoo)", block.text):
        project.git("rm", "promptreg.yaml")
        project.git("mv", "prompt.md", "system_prompt.md")
        project.write("app.py", 'import openai\nopenai.OpenAI().chat.completions.create(model="gpt-4o-mini")')
        project.write("queries.txt", "a refund\n")
        test = {"vars": {"q": "a refund"}, "assert": [{"type": "equals", "value": "billing"}]}
        theirs = {
            "prompts": ["refund => billing\n{{q}}"],
            "providers": ["openai:gpt-4o"],
            "tests": [test],
        }
        if "promptfoo" in block.text:
            project.write("promptfooconfig.yaml", yaml.safe_dump(theirs))
        project.commit()
    else:
        project.write("traces.jsonl", json.dumps({"messages": [{"role": "user", "content": "a loan"}]}))
        is_blocked = re.search("promptreg (blame|accept)", block.text)
        project.write("prompt.md", toy_model.FALSE_IMPROVEMENT if is_blocked else toy_model.HARMLESS)
    result = project.run("sh", "-ec", block.text, env={"OPENAI_API_KEY": "none"})
    assert result.code == 0, result.text
    assert project.check("--all").code == 0


@each("sh", r"(scripts|benchmarks)/\w+\.py")
def test_scripts_know_their_flags(blank, block):
    for script, rest in re.findall(r"(\w+/\w+\.py)([^#]*?)(?:#|(?<!\\)\n)", block.text):
        usage = blank.run(sys.executable, CHECKOUT / script, "--help")
        assert usage.code == 0
        assert set(re.findall(r"--[\w-]+", rest)) <= set(re.findall(r"--[\w-]+", usage.out))


@pytest.mark.server
@each("sh", "^pipx install")
def test_installing_as_a_tool_gives_the_command(project, block, tmp_path):
    command = block.text.partition("# or: ")[2].replace("PATH-OF-THIS-CLONE", str(CHECKOUT)).split()
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    result = project.run(needs.program("uv"), *command[1:], "--python", sys.executable, env=places)
    assert result.code == 0, result.text
    assert (
        "<title>Passed" in project.run(tmp_path / "bin/promptreg", "check", "--all", "--format", "html").out
    )


@each("json", "file://")
def test_case_sends_its_image(project, server, block):
    server.intercept = lambda call: "12.50" if "data:image/png;base64," in json.dumps(call.body) else "no"
    project.write("receipts/1.png", b"\x89PNG\r\n\x1a\n")
    project.write("prompt.md", "{{ scan }} {{ query }}")
    project.write("golden.jsonl", block.text)
    project.commit()
    assert project.check("--all").suite["overall"]["candidate"] == 1


def test_every_block_but_plain_text_has_a_test():
    assert [block for block in BLOCKS if block not in claimed and block.language != "text"] == []


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.relative_to(CHECKOUT).as_posix())
class TestPage:
    def test_commands_in_the_text_exist_with_their_flags(self, blank, page):
        for command in re.findall(r"`promptreg ([a-z][^`]*)`", page.read_text(encoding="utf-8")):
            usage = blank.promptreg(shlex.split(command)[0], "--help")
            assert usage.code == 0, command
            assert set(re.findall(r"--[\w-]+", command)) <= set(re.findall(r"--[\w-]+", usage.out)), command

    def test_links_lead_somewhere(self, page):
        text = FENCE.sub("", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', text):
            target = page.parent / path if path else page
            assert target.exists(), path
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8").lower())
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], path
