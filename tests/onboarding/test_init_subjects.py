"""What `init` chooses to test, in repositories of several shapes."""

import io
import json

import pytest
import yaml
from rigs import toy_model

FASTAPI = """\
from fastapi import FastAPI
from shop.routes import chat
api = FastAPI()
api.include_router(chat.router, prefix="/v1")
"""
ROUTES = """\
router = APIRouter()

class Ask(BaseModel):
    session_id: str
    question: str = Field(..., max_length=99)
    language: str = "en"

@router.post("/chat")
async def chat(ask: Ask):
    return {"sources": [], "answer": run(ask.question)}

@router.post("/chat/stream")
async def stream(ask: Ask): ...
"""
FLASK = """\
app = Flask(__name__)

@app.route("/ask", methods=["POST"])
def ask():
    return jsonify({"reply": run(request.json.get("message"))})
"""
EXPRESS = """\
app.post("/api/chat", async (req, res) => {
  const { messages } = req.body;
  res.json({ reply: await run(messages) });
});
app.listen(process.env.PORT);
"""
FUNCTION = """\
import openai

def route(message):
    messages = [{"role": "system", "content": %r}, {"role": "user", "content": message}]
    reply = openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages)
    return reply.choices[0].message.content
"""
LOCAL = "http://127.0.0.1:{port}"


def suite(project):
    (only,) = yaml.safe_load(project.read("promptreg.yaml"))["suites"].values()
    return only


def init(project, files, *flags):
    for path, text in files.items():
        project.write(path, text)
    return project.promptreg("init", *flags)


@pytest.mark.parametrize(
    ("files", "app"),
    [
        (
            {"src/shop/main.py": FASTAPI, "src/shop/routes/chat.py": ROUTES},
            [
                "uvicorn shop.main:api --app-dir src --port {port}",
                f"{LOCAL}/v1/chat",
                {"question": "{{ query }}", "session_id": "{{ session }}"},
                "$.answer",
            ],
        ),
        (
            {"web.py": FLASK},
            [
                "flask --app web.py:app run --port {port}",
                f"{LOCAL}/ask",
                {"message": "{{ query }}"},
                "$.reply",
            ],
        ),
        (
            {"server.js": EXPRESS},
            ["node server.js", f"{LOCAL}/api/chat", {"messages": "{{ messages }}"}, "$.reply"],
        ),
    ],
    ids=["fastapi", "flask", "express"],
)
def test_server_becomes_an_app_suite(blank, files, app):
    result = init(blank, files)
    assert list(suite(blank)["app"].values()) == app
    assert "Hello, what can you help me with?" in result.text and "tools run for real" in result.text


@pytest.mark.slow
def test_function_with_its_prompt_inside_is_gated_as_an_application(blank, server):
    blank.write_cases(toy_model.cases())
    init(blank, {"bot.py": FUNCTION % toy_model.BASELINE}, "--base-url", f"{server.url}/v1")
    blank.write(".env", "OPENAI_API_KEY=none")
    blank.write(".gitignore", ".env")
    blank.commit()
    blank.write("bot.py", FUNCTION % toy_model.FALSE_IMPROVEMENT)
    assert blank.check().verdict == "false_improvement"


def test_application_that_needs_a_database_gives_way_to_its_prompt(blank):
    result = init(blank, {"web.py": FLASK, "requirements.txt": "psycopg", "prompt.txt": "Be brief."})
    assert "it needs PostgreSQL, which promptreg cannot start" in result.text
    assert (suite(blank)["prompt"], "promptreg init -- COMMAND" in result.text) == ("prompt.txt", True)
    assert "will not see a change to your tools" in result.text


@pytest.mark.parametrize(
    ("code", "obstacle"),
    [
        ("client = openai.AzureOpenAI()", None),
        ('client = openai.OpenAI(base_url="https://openrouter.ai/api/v1")', None),
        ('client = openai.OpenAI(base_url="https://llm.example.com/v1")', "a model at llm.example.com"),
        ("import google.generativeai", "whose calls promptreg cannot see"),
    ],
)
def test_application_is_chosen_if_its_calls_are_routed(blank, code, obstacle):
    result = init(blank, {"web.py": FLASK, "client.py": code, "prompt.txt": "Be brief."})
    assert ("app" in suite(blank)) == (obstacle is None)
    assert (obstacle or "web.py") in result.text


def test_when_unsure_it_lists_the_flags_or_asks(blank, monkeypatch):
    code = (
        "export const titlePrompt = `Write a short title.`;\nconst chatPrompt = 'You are a' + ' kind helper';"
    )
    result = init(blank, {"lib/prompts.ts": code})
    assert (result.code, "--prompt lib/prompts.ts:chatPrompt" in result.text) == (2, True)
    assert "is source code" in blank.promptreg("init", "--prompt", "lib/prompts.ts").text
    terminal = io.StringIO("2\n")
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert "system: You are a kind helper" in blank.promptreg("init", "--model", "gpt-4o").text


def test_exported_prose_answers_are_compared_by_meaning(blank, server):
    row = {
        "inputs": {"question": "Q", "plan": "gold"},
        "outputs": {"answer": "It takes five days to reach your bank."},
    }
    files = {"prompt.txt": "Plan: {{ plan }}", "evals/set.jsonl": json.dumps(row)}
    init(blank, files, "--model", "toy", "--base-url", f"{server.url}/v1")
    server.intercept = lambda call: "yes"
    assert (
        blank.check().case(blank.check().suite["cases"][0]["id"])["candidate"]["judged"][0]["check"]
        == "same_meaning_as"
    )
    assert [message["content"] for message in server.calls[0].body["messages"]] == ["Plan: gold", "Q"]


def test_queries_with_prose_answers_get_no_worse(blank, server):
    server.intercept = lambda call: "A whole sentence, which may be reworded."
    init(
        blank,
        {"skills/a/SKILL.md": "Use {{this}}.", "q.txt": "a\nb"},
        "--queries",
        "q.txt",
        "--model",
        "toy",
        "--provider",
        "openai",
        "--base-url",
        f"{server.url}/v1",
    )
    assert suite(blank)["no_worse"] and blank.check().suite["overall"]["total"] == 2


def test_another_makers_model_is_not_sent_to_openai_in_silence(blank):
    files = {"prompt.txt": "Be brief.", "models.ts": 'const DEFAULT_MODEL = "google/gemini-2.5-flash";'}
    assert "set the model's `base_url`" in init(blank, files).text


def test_a_setting_at_the_end_of_a_prompt_is_not_taken_for_the_query(blank):
    result = init(blank, {"prompts.py": 'SYSTEM = "You are a helper. Time: {system_time}"'})
    assert ("query_as" in suite(blank), "Give a value to system_time" in result.text) == (False, True)


def test_drafts_hold_the_variables_that_still_need_a_value(blank, server):
    files = {"prompt.txt": "You work at {{ bank }} today.", "q.txt": "a"}
    init(blank, files, "--queries", "q.txt", "--model", "toy", "--base-url", f"{server.url}/v1")
    assert yaml.safe_load(blank.read("golden/main/drafts.yaml"))[0]["vars"] == {"bank": ""}


def test_a_server_is_preferred_to_the_prompt_inside_it_and_gets_the_cases(blank):
    files = {"web.py": f"SYSTEM = 'You help our customers'\n{FLASK}", "cases.csv": "question,expected\na,b"}
    init(blank, files, "--judge", "gpt-4.1")
    assert [suite(blank)[key] for key in ("golden", "judge")] == [
        "cases.csv",
        {"provider": "openai", "name": "gpt-4.1"},
    ]
    assert "start" in suite(blank)["app"]


@pytest.mark.parametrize(
    ("path", "text", "name"),
    [
        ("roles.py", "ADMIN_ROLE = 'admin'\nCODE_ROLE = 'Answer with code and nothing else.'", "CODE_ROLE"),
        ("bot.ts", "export const persona = `Speak like a ship's captain.`;", "persona"),
    ],
)
def test_a_constant_named_as_a_role_is_a_prompt(blank, path, text, name):
    init(blank, {path: text})
    assert suite(blank)["prompt"] == f"{path}:{name}"


def test_functions_that_may_build_the_prompt_are_listed_and_not_chosen(blank):
    files = {
        "a.ts": "export const makePrompt = (tone: string) => `Be ${tone}`;\nconst promptCount = 3;",
        "b.py": "def build_prompt(tone):\n    return tone\n\ndef other(): ...",
        "tests/c.py": "def test_prompt(): ...",
    }
    result = init(blank, files)
    assert result.code == 2 and not (blank.root / "promptreg.yaml").exists()
    listed = [line.split()[1] for line in result.err.splitlines() if line.strip().startswith("--prompt")]
    assert listed == ["a.ts:makePrompt", "b.py:build_prompt"]


@pytest.mark.parametrize(
    ("prompt", "warns"), [("Chat with our customers.", True), ("Answer Chat or Support.", False)]
)
def test_labels_that_the_prompt_does_not_list_get_a_warning(blank, prompt, warns):
    cases = "question,intent\na,chat\nb,chat\nc,support\nd,support"
    printed = init(blank, {"prompt.txt": prompt, "cases.csv": cases}).text
    assert ("does not seem to list them" in printed) == warns


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("import os\nPROMPT = f'You help people on {os.name} today'", {"os.name": "posix"}),
        ("def PROMPT(tone, length):\n    return f'Be {tone}, in {length}'", {"tone": "kind", "length": 9}),
    ],
)
def test_queries_wait_for_a_prompt_that_needs_a_value_in_the_config(blank, server, code, values):
    flags = ["--prompt", "bot.py:PROMPT", "--model", "toy", "--base-url", f"{server.url}/v1"]
    printed = init(blank, {"bot.py": code, "q.txt": "a"}, "--queries", "q.txt", *flags).text
    assert "1. Fix bot.py" in printed and "2. Then draft the cases: promptreg init --queries q.txt" in printed
    assert server.calls == []
    blank.write_suites({"bot": suite(blank) | {"vars": values}})
    assert "Review 1 draft" in blank.promptreg("init", "--queries", "q.txt").text
    assert blank.check().suite["overall"]["total"] == 1


def test_queries_ask_for_a_model_before_anything_is_written(blank):
    result = init(blank, {"prompt.txt": "Help our customers.", "q.txt": "a"}, "--queries", "q.txt")
    assert "Add --model NAME" in result.err and not (blank.root / "promptreg.yaml").exists()


@pytest.mark.parametrize("flags", [[], ["--app", "bot.py:answer"]])
def test_project_on_another_vendor_is_never_asked_for_openais_key(blank, flags):
    blank.write("system_prompt.txt", "You answer questions about our shop, briefly and kindly.")
    blank.write("bot.py", 'from google import genai\nMODEL = "gemini-2.5-flash"\ndef answer(query): pass\n')
    result = blank.promptreg("init", *flags)
    written = result.text + blank.read(".github/workflows/promptreg.yml")
    assert ("secrets.GEMINI_API_KEY" in written, "OPENAI_API_KEY" in written) == (True, False), written
