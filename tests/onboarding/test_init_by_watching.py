"""`promptreg init -- COMMAND`."""

import json
import signal
import socket
import urllib.request
import uuid
from urllib.parse import urlencode

import pytest
import yaml
from rigs.http import free_port
from rigs.shop import ASSISTANT, HARMFUL, LAST_SENTENCE
from rigs.watching import QUERIES, Terminal, write_the_chat

from promptreg_action.subjects.application.outputs import answer_in

GREETING = {"role": "assistant", "content": "Hello!"}


@pytest.fixture
def chat(blank, server, monkeypatch):
    write_the_chat(blank, server, monkeypatch)
    return blank


def app_of(project, path="promptreg.yaml"):
    return yaml.safe_load(project.read(path))["suites"]["app"]["app"]


def drafts_of(project):
    return yaml.safe_load(project.read("golden/app/drafts.yaml"))


def assert_blocks_a_bad_edit(project):
    project.write_cases(
        [{"query": query, "expected_patterns": ["considered"]} for query in QUERIES], "golden/app/more.jsonl"
    )
    (project.root / "golden/app/drafts.yaml").unlink()
    project.write("promptreg.yaml", project.read("promptreg.yaml") + "    confirm: false\n")
    project.commit()
    project.write("assistant.py", ASSISTANT.replace(LAST_SENTENCE, f"{LAST_SENTENCE} {HARMFUL}"))
    result = project.check()
    assert (result.code, result.table) == (1, {"more": (3, 0)}), result.text


class Client:
    """Talks to each style of chat_server.py as its front end would."""

    def __init__(self, port, style):
        self.url, self.style = f"http://127.0.0.1:{port}/chat", style
        self.start_again()

    def start_again(self):
        self.opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        self.messages, self.session, self.handed_out = [], str(uuid.uuid4()), {}
        self.messages += [GREETING] * (self.style == "ai sdk 4")

    def add(self, role, text):
        said = {"content": text} if self.style == "ai sdk 4" else {"parts": [{"type": "text", "text": text}]}
        self.messages.append({"id": uuid.uuid4().hex, "role": role, **said})

    def ask(self, query):
        self.add("user", query)
        body = {
            "handed out": {"question": query, "email": "pat@shop.example", **self.handed_out},
            "session": {"input": query, "sessionId": self.session},
            "job": {"input": query, "sessionId": self.session},
        }.get(self.style, {"id": self.session, "messages": self.messages})
        headers = {"authorization": "Bearer open-sesame"} if self.style == "session" else {}
        data = urlencode({"msg": query}) if self.style == "form" else json.dumps(body)
        headers |= {} if self.style == "form" else {"content-type": "application/json"}
        text = self.opener.open(urllib.request.Request(self.url, data.encode(), headers)).read().decode()
        if self.style == "job":
            self.opener.open(self.url.replace("chat", f"jobs/{json.loads(text)['job_id']}")).read()
        self.add("assistant", answer_in(text, None))
        if self.style == "handed out":
            self.handed_out = {"chat_id": json.loads(text)["chat_id"]}

    def use(self, terminal):
        terminal.wait_for("ask it a question")
        for number, query in enumerate(QUERIES, 1):
            self.ask(query)
            terminal.wait_for(f'Message {number} of 3: "{query}"')
            if number == 2:
                self.start_again()


STYLES = {
    "ai sdk 4": {"body": {"id": "{{ session }}", "messages": [GREETING, "{{ ...messages }}"]}},
    "ai sdk 5": {"body": {"id": "{{ session }}", "messages": "{{ ui_messages }}"}},
    "form": {
        "headers": {"content-type": "application/x-www-form-urlencoded"},
        "body": {"msg": "{{ query }}"},
    },
    "handed out": {
        "body": {"question": "{{ query }}", "email": "user@example.com", "chat_id": "{{ chat_id }}"},
        "save": {"chat_id": "$.chat_id"},
        "answer": "$.answer",
    },
    "session": {
        "headers": {"authorization": "Bearer ${TEST_TOKEN}"},
        "body": {"input": "{{ query }}", "sessionId": "{{ session }}"},
        "answer": "$[?@.kind == 'token'].text",
    },
}


@pytest.mark.parametrize("style", STYLES)
def test_server_gets_a_config_that_replays_its_conversations(style, chat, server):
    port = free_port()
    with Terminal(chat, "--yes", "--", f"STYLE={style}", "python", "server.py", port) as terminal:
        Client(port, style).use(terminal)
        assert (terminal.end(), "a replay of 3 messages gave the same" in terminal.shown) == (0, True), (
            terminal.shown
        )
    usual = {"start": f"python server.py {port}", "url": f"http://127.0.0.1:{port}/chat", "concurrency": 2}
    assert app_of(chat) == usual | STYLES[style] | {"env": {"STYLE": style}}
    first, second = drafts_of(chat)
    assert ([each["query"] for each in first["turns"]], second["query"]) == (list(QUERIES[:2]), QUERIES[2])
    assert (len(server.calls), "Get 5 further cases" in terminal.shown) == (3, True)


def test_answer_that_comes_in_a_second_request(chat):
    port = free_port()
    with Terminal(chat, "--yes", "--", "STYLE=job", "python", "server.py", port) as terminal:
        Client(port, "job").use(terminal)
        assert (terminal.end(), "replay of 3 messages gave" in terminal.shown) == (0, True), terminal.shown
    assert app_of(chat)["url"].endswith("/jobs/{{ job_id }}")


@pytest.mark.server
@pytest.mark.xdist_group("browser")
def test_front_end_in_a_browser_with_a_login_and_a_websocket(chat, browser):
    port, page = free_port(), browser.new_page()
    with Terminal(chat, "--", "python", "server.py", port) as terminal:
        terminal.wait_for("ask it a question")
        page.goto(f"http://localhost:{port}/")
        page.get_by_text("connected").wait_for()
        page.fill("#password", "hunter2!")
        page.click("#login")
        page.get_by_text("logged in").wait_for()
        for number, query in enumerate(QUERIES):
            if number == 2:
                page.click("#fresh")
            page.fill("#text", query)
            page.click("#send")
            page.locator("#chat p").nth(number % 2).wait_for()
        terminal.wait_for(f'The query is body.text, as in "{QUERIES[0]}"')
        terminal.wait_for("[Y/n]", "")
        terminal.wait_for("The answer is $.message.html")
        terminal.wait_for("[Y/n]", "y")
        assert (terminal.end(), "is proven" in terminal.shown) == (0, True), terminal.shown
    page.close()
    written = "".join(path.read_text() for path in chat.root.glob("[!.]*.yaml")) + str(drafts_of(chat))
    assert ("hunter2" in written + terminal.shown, "pat@" in written) == (False, False)
    # The page itself comes first, since it sets a cookie.
    assert [step["url"].rpartition("/")[2] for step in app_of(chat)["before"]] == ["", "login", "threads"]
    assert "secrets.TEST_PASSWORD" in chat.read(".github/workflows/promptreg.yml")
    assert "TEST_EMAIL, which is not set" in chat.promptreg("check").text
    chat.write(".env", "TEST_EMAIL=pat@shop.example\nTEST_PASSWORD=hunter2!\n")
    assert_blocks_a_bad_edit(chat)


def test_multipart_form_with_a_token_from_a_cookie(chat):
    url = f"http://127.0.0.1:{(port := free_port())}/"
    with Terminal(chat, "--yes", "--", "STYLE=multipart form", "python", "server.py", port) as terminal:
        terminal.wait_for("ask it a question")
        cookie = urllib.request.urlopen(url).headers["set-cookie"].partition(";")[0]
        headers = {
            "cookie": cookie,
            "x-xsrf-token": cookie[5:],
            "content-type": "multipart/form-data; boundary=b",
        }
        form = '--b\r\nContent-Disposition: form-data; name="msg"\r\n\r\nOù est mon café?\r\n--b--\r\n'
        urllib.request.urlopen(urllib.request.Request(f"{url}chat", form.encode(), headers)).read()
        terminal.wait_for('Message 1 of 3: "Où est mon café?"')
        terminal.process.send_signal(signal.SIGINT)
        assert (terminal.end(), "is proven" in terminal.shown) == (0, True), terminal.shown
    assert app_of(chat)["headers"]["x-xsrf-token"] == "{{ cookies.xsrf }}"


def test_port_placeholder_serves_where_no_hook_can_move_the_socket(chat):
    with Terminal(chat, "--yes", "--", "STYLE=form", "python", "-E", "server.py", "{port}") as terminal:
        terminal.wait_for("ask it a question")
        Client(terminal.shown.split("localhost:")[1].split()[0], "form").ask(QUERIES[0])
        terminal.wait_for("Message 1")
        terminal.process.send_signal(signal.SIGINT)
        assert (terminal.end(), "is proven" in terminal.shown) == (0, True), terminal.shown
    assert app_of(chat)["url"] == "http://127.0.0.1:{port}/chat"


def test_port_that_is_taken_is_named(chat):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = chat.run("promptreg", "init", "--yes", "--", "python", "server.py", taken.getsockname()[1])
    assert (result.code, "is not free" in result.text, chat.git("status", "-s")) == (2, True, "")


def watched(project, code, *arguments):
    project.write("cli.py", f"import assistant, sys\n{code}\n")
    return project.run("promptreg", "init", "--yes", "--", "python", "cli.py", *arguments)


@pytest.mark.parametrize(
    ("arguments", "run"),
    [
        (["--lang", "en", QUERIES[0], "-v"], "python cli.py --lang en {{ query }} -v"),
        ([f"--ask={QUERIES[0]}"], "python cli.py --ask={{ query }}"),
        (["Can", "I", "return", "it"], "python cli.py {{ query }}"),
    ],
)
def test_command_gets_a_placeholder_for_its_question(arguments, run, chat):
    chat.write("requirements.txt", "")
    words = "[a.split('=')[-1] for a in sys.argv[1:] if a not in ('--lang', 'en', '-v')]"
    result = watched(chat, f"print(assistant.answer(' '.join({words})))", *arguments)
    assert (result.code, "is proven" in result.text, app_of(chat)) == (0, True, {"run": run}), result.text
    steps = yaml.safe_load(chat.read(".github/workflows/promptreg.yml"))["jobs"]["prompts"]["steps"]
    assert steps[1]["run"].endswith("pip install -r requirements.txt")
    assert_blocks_a_bad_edit(chat)


def test_interactive_command_is_given_the_query_and_its_word_to_leave(chat):
    chat.write(
        "cli.py",
        "import assistant\nwhile (said := input('You: ')) != 'quit':\n    print(assistant.answer(said))\n",
    )
    with Terminal(chat, "--yes", "--", "python", "cli.py") as terminal:
        for line in (*QUERIES[:2], "quit"):
            terminal.wait_for("You: ", line)
        assert (terminal.end(), "is proven" in terminal.shown) == (0, True), terminal.shown
    assert app_of(chat) == {"run": "python cli.py", "body": "{{ query }}\nquit"}


def test_user_corrects_a_wrong_guess(chat):
    code = "import json\nr = assistant.answer(sys.argv[1])\nprint(json.dumps({'shown': r[:9], 'debug': r}))"
    chat.write("cli.py", f"import assistant, sys\n{code}\n")
    with Terminal(chat, "--", "python", "cli.py", QUERIES[0]) as terminal:
        terminal.wait_for("[Y/n]", "")
        terminal.wait_for("[Y/n]", "n")
        terminal.wait_for("Its number")
        terminal.wait_for(":", terminal.shown.split(". $.shown")[0][-1])
        assert terminal.end() == 0, terminal.shown
    assert app_of(chat)["answer"] == "$.shown"


def test_replay_that_differs_is_no_success(chat):
    result = watched(chat, "import os\nprint(assistant.answer(sys.argv[1]), os.getpid())", QUERIES[0])
    assert (result.code, "NOT PROVEN" in result.text, "and now with" in result.text) == (3, True, True)


def test_tools_are_offered_stubs_and_run_again_only_with_consent(chat, tmp_path):
    note = f"open({str(tmp_path / 'runs')!r}, 'a').write('x')"
    tool = f"def get_order(number):\n    {note}\n    return ORDERS[number]\n"
    source = ASSISTANT.replace("ORDERS[json", "get_order(json").replace('["number"]]', '["number"])')
    chat.write("assistant.py", source + tool)
    result = watched(chat, "print(assistant.answer(sys.argv[1]))", "Where is order 1041?")
    assert (result.code, "UNPROVEN" in result.text, (tmp_path / "runs").read_text()) == (0, True, "x")
    assert drafts_of(chat)[0]["checks"] == [{"called": "get_order"}]
    config = chat.read("promptreg.yaml")
    chat.write("promptreg.yaml", config.replace("# stubs:", "stubs:").replace("#   assistant", "  assistant"))
    assert (chat.check().suite["cases"][0]["candidate"]["outcome"], (tmp_path / "runs").read_text()) == (
        "pass",
        "x",
    )
    chat.git("clean", "-fdq", "--exclude=cli.py")
    with Terminal(chat, "--", "python", "cli.py", "Where is order 1041?") as terminal:
        for answer in ("", "", "y"):
            terminal.wait_for("]" if not answer else "[y/N]", answer)
        assert (terminal.end(), "is proven" in terminal.shown) == (0, True), terminal.shown


def test_time_in_the_prompt_is_offered_a_clock(chat):
    code = "import datetime\nprint(assistant.say(f'System time: {datetime.datetime.now()}', sys.argv[1]))"
    result = watched(chat, code, QUERIES[0])
    assert (result.code, "could not be compared" in result.text) == (0, True), result.text
    chat.write("promptreg.yaml", chat.read("promptreg.yaml").replace("# clock:", "clock:"))
    assert app_of(chat)["clock"]["files"] == ["cli.py"]


def test_prompt_that_is_kept_in_the_home_folder_gets_a_home_in_each_copy(chat, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    code = """import pathlib
(file := pathlib.Path.home() / "role.txt").parent.mkdir(exist_ok=True)
file.exists() or file.write_text(assistant.SYSTEM)
print(assistant.say(file.read_text(), sys.argv[1]))"""
    result = watched(chat, code, QUERIES[0])
    assert (result.code, app_of(chat)["env"]["HOME"]) == (0, ".home"), result.text
    assert_blocks_a_bad_edit(chat)


def test_model_host_in_the_code_is_named_under_upstream(chat, server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    chat.write("assistant.py", ASSISTANT.replace('os.environ["OPENAI_BASE_URL"]', f'"{server.url}/v1"'))
    result = watched(chat, "print(assistant.answer(sys.argv[1]))", QUERIES[0])
    assert (result.code, app_of(chat)["upstream"]) == (0, {server.url.removeprefix("http://"): None}), (
        result.text
    )


@pytest.mark.parametrize(
    ("code", "arguments", "message"),
    [
        ("print('hello')", [], "no model call was seen"),
        ("sys.exit(7)", [], "exited with status 7"),
        ("print(assistant.answer('Something else'))", [QUERIES[0]], "nothing that the command was given"),
        ("", ["--api-key", "abc"], "holds a key"),
    ],
)
def test_nothing_is_written_for_an_application_that_was_not_understood(code, arguments, message, chat):
    result = watched(chat, code, *arguments)
    assert (result.code, message in result.text, chat.git("status", "-s")) == (2, True, "?? cli.py"), (
        result.text
    )


def test_without_a_terminal_it_needs_yes(chat):
    result = chat.run("promptreg", "init", "--", "python", "server.py")
    assert (result.code, "Add --yes" in result.text) == (2, True)
