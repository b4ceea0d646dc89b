"""A simulated model for an order assistant, in any wire format, and a small application that uses it."""

import json
import re

import yaml

from rigs.fake_model import completion
from rigs.project import CHECKOUT

GOLDEN = (CHECKOUT / "examples/python-agent/golden.yaml").read_text(encoding="utf-8")
LAST_SENTENCE = "Returns are free for 30 days."
HARMLESS, HARMFUL = "Be kind.", "Never use a tool."
# It needs no package, so it starts quickly.
ASSISTANT = f"""
import json, os, sys, urllib.request
SYSTEM = "You help the customers of a shop. {LAST_SENTENCE}"
ORDERS = {{"1041": "shipped", "1042": "packed", "1043": "cancelled"}}

def post(route, **body):
    headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}}
    url, data = os.environ["OPENAI_BASE_URL"] + route, json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, data, headers)))

def chat(*messages, **options):
    return post("/chat/completions", model="toy", messages=messages, **options)["choices"][0]["message"]

def say(system, text):
    return chat({{"role": "system", "content": system}}, {{"role": "user", "content": text}})["content"]

def answer(question, history=()):
    messages = [{{"role": "system", "content": SYSTEM}}, *history, {{"role": "user", "content": question}}]
    while calls := (message := chat(*messages)).get("tool_calls"):
        status = ORDERS[json.loads(calls[0]["function"]["arguments"])["number"]]
        messages += [message, {{"role": "tool", "tool_call_id": calls[0]["id"], "content": status}}]
    return message["content"]
"""
COMMAND = "import assistant\nprint(assistant.answer(input()))\n"
SERVER = """
import assistant, json, os
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = json.dumps({"reply": assistant.answer(body["message"], body.get("history", ()))})
        self.send_response(200), self.end_headers(), self.wfile.write(reply.encode())
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
WAYS_IN = {
    "run": {"run": "python cli.py"},
    "call": {"call": "assistant.py:answer"},
    "start": {
        "start": "python server.py",
        "url": "http://127.0.0.1:{port}/chat",
        "body": {"message": "{{ query }}", "history": "{{ history }}"},
        "answer": "$.reply",
    },
}


def shop_model(call):
    sent = json.dumps({key: value for key, value in call.body.items() if key != "tools"})
    if status := re.search("shipped|packed|cancelled", sent):
        return f"It was {status[0]}."
    if not (number := re.search(r"order (\d+)", sent)):
        return LAST_SENTENCE
    if HARMFUL in sent:
        return "It is on its way."
    return completion(call, "", tool=("get_order", {"number": number[1]}))


class Shop:
    """A project with the assistant committed."""

    def __init__(self, project, server, way="call"):
        self.project, self.server, self.way = project, server, WAYS_IN[way]
        server.intercept = shop_model
        files = {"assistant.py": ASSISTANT, "cli.py": COMMAND, "server.py": SERVER, "golden.yaml": GOLDEN}
        for path, text in files.items():
            project.write(path, text)
        self.configure()
        project.commit()

    def configure(self, app=None, **settings):
        upstream = {"openai": f"{self.server.url}/v1", "anthropic": f"{self.server.url}/other"}
        app = {**self.way, "upstream": upstream, "concurrency": 2, "retries": 0, **(app or {})}
        suite = {
            "app": {key: value for key, value in app.items() if value is not None},
            "golden": "golden.yaml",
        }
        self.project.write("promptreg.yaml", yaml.safe_dump({"suites": {"shop": suite | settings}}))

    def add_to_prompt(self, words):
        self.project.write("assistant.py", ASSISTANT.replace(LAST_SENTENCE, f"{LAST_SENTENCE} {words}"))

    def add_code(self, code, *, commit=False):
        """`usual` is the function as it was."""
        self.project.write("assistant.py", f"{ASSISTANT}usual = answer\n{code}\n")
        if commit:
            self.project.commit()

    def check(self, *arguments):
        self.server.calls.clear()
        return self.project.check(*arguments)
