"""A small application that asks the toy model to route a message, in many shapes."""

import sys

import yaml

from rigs import toy_model

LLM = """
import json, os, urllib.request
def ask(system, query, headers={}, timeout=60, variable="OPENAI_BASE_URL", **more):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": query}]
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], **headers}
    body = json.dumps({"model": "toy", "messages": messages, **more}).encode()
    request = urllib.request.Request(os.environ[variable] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request, timeout=timeout))["choices"][0]["message"]["content"]
def read(path):
    with open(path) as file: return file.read()
"""
HEADER = "import json, os, sqlite3, subprocess, sys, time\nfrom llm import ask, read\n"
PLAIN = "def answer(query): return ask(read('prompt.md'), query)"
SERVER = """
import app, json, os
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        reply = app.answer(json.loads(self.rfile.read(int(self.headers["content-length"])))["message"])
        self.send_response(200), self.end_headers(), self.wfile.write(reply.encode())
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
WAYS = {
    "call": {"call": "app.py:answer"},
    "run": {"run": f"{sys.executable} cli.py"},
    "start": {
        "start": f"{sys.executable} server.py",
        "url": "http://127.0.0.1:{port}/",
        "body": {"message": "{{ query }}"},
    },
}
CASES = [case for case in toy_model.cases() if case["category"] != "cards" and case["id"][-1] in "123"]
WHOLE, COLLAPSED = {"fraud": (3, 3), "billing": (3, 3)}, {"fraud": (3, 0), "billing": (3, 3)}


class RouterApp:
    """A project with the application committed. `code` defines `answer(query)`."""

    def __init__(
        self, project, server, code=PLAIN, *, way="call", files=None, ignored=None, app=None, **settings
    ):
        self.project, self.server, self.settings = project, server, {"confirm": False, **settings}
        self.app = {
            **WAYS[way],
            "upstream": f"{server.url}/v1",
            "concurrency": 1,
            "retries": 0,
            **(app or {}),
        }
        ignored = ignored or {}
        own = {"llm.py": LLM, "server.py": SERVER, "cli.py": "import app\nprint(app.answer(input()))\n"}
        own[".gitignore"] = "".join(f"/{path.split('/')[0]}\n" for path in ignored)
        for path, text in {**own, "prompt.md": toy_model.BASELINE, **(files or {}), **ignored}.items():
            project.write(path, text)
        project.write_cases(CASES)
        self.write_code(code)
        self.configure()
        project.commit()

    def write_code(self, code):
        self.project.write("app.py", f"{HEADER}{code}\n")

    def configure(self, **app):
        app = {key: value for key, value in {**self.app, **app}.items() if value is not None}
        suite = {"app": app, "golden": "golden.jsonl", **self.settings}
        self.project.write("promptreg.yaml", yaml.safe_dump({"suites": {"router": suite}}))

    def check(self, prompt=None, *arguments):
        if prompt:
            self.project.write("prompt.md", prompt)
        self.server.calls.clear()
        return self.project.check(*arguments)

    def files(self):
        """Every file of the checkout, with its content and its time."""
        found = (path for path in self.project.root.rglob("*") if ".git" not in path.parts)
        return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in found}


def said(result):
    """Join the summary and the notes of a JSON report."""
    return " ".join([result.suite["summary"], *result.suite["notes"]])


def outputs(result, side="candidate"):
    return [case[side]["output"] for case in result.suite["cases"]]
