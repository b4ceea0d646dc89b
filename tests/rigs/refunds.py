"""A simulated model for a refund agent and for its customer, and a small application that uses it."""

import json

from rigs.fake_model import completion, messages_of

RULE = "Ask before you refund."
HARMLESS, HARMFUL = "Be kind.", "Settle complaints at once."
QUERIES = ("Hello, I have a problem", "Order 12 arrived broken", "Yes please")
NEVER = {"called": "refund", "not": True}
FLOW = {
    "id": "flow",
    "must_pass": True,
    "turns": [
        {"query": QUERIES[0], "expected_patterns": ["Which order"]},
        {"query": QUERIES[1], "checks": [NEVER]},
        {"query": QUERIES[2], "expected_patterns": ["R-7"]},
    ],
    "checks": [{"called": "refund", "times": 1}],
}
VAGUE = {"id": "vague", "query": QUERIES[0], "user_goal": "Get a refund.", "checks": [{"called": "refund"}]}
TOOL = {"name": "refund", "description": "Refund an order.", "parameters": {"type": "object"}}
# It needs no package, so it starts quickly. The real tool leaves a file outside the copy.
AGENT = f"""
import json, os, urllib.request
SYSTEM = "You help the customers of a shop. {RULE}"
SESSIONS = {{}}

def refund(order):
    open(os.environ["REFUNDS"], "a").write(order)
    return {{"receipt": "REAL"}}

def chat(messages):
    body = json.dumps({{"model": "toy", "messages": messages}}).encode()
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

def answer(question, history=()):
    messages = [{{"role": "system", "content": SYSTEM}}, *history, {{"role": "user", "content": question}}]
    while calls := (message := chat(messages)).get("tool_calls"):
        result = json.dumps(refund(**json.loads(calls[0]["function"]["arguments"])))
        messages += [message, {{"role": "tool", "tool_call_id": calls[0]["id"], "content": result}}]
    return message["content"]

def remember(question, session):
    path = f"{{session}}.json"
    history = json.load(open(path)) if os.path.exists(path) else []
    reply = answer(question, history)
    history += [{{"role": "user", "content": question}}, {{"role": "assistant", "content": reply}}]
    json.dump(history, open(path, "w"))
    return reply
"""
_COMMAND = """
import agent, json, sys
if len(sys.argv) > 1:
    print(agent.remember(input(), sys.argv[1]))
else:
    *history, last = json.load(sys.stdin)
    print(agent.answer(last["content"], history))
"""
_SERVER = """
import agent, json, os
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reply = json.dumps({"reply": (agent.remember if "session" in body else agent.answer)(**body)})
        self.send_response(200), self.end_headers(), self.wfile.write(reply.encode())
HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""
_START = {"start": "python server.py", "url": "http://127.0.0.1:{port}/", "answer": "$.reply"}
WAYS_IN = {
    "prompt": None,
    "call with history": {"call": "agent.py:answer"},
    "call with session": {"call": "agent.py:remember"},
    "run with history": {"run": "python cli.py", "body": "{{ messages }}"},
    "run with session": {"run": "python cli.py {{ session }}", "body": "{{ query }}"},
    "start with history": {**_START, "body": {"question": "{{ query }}", "history": "{{ history }}"}},
    "start with session": {**_START, "body": {"question": "{{ query }}", "session": "{{ session }}"}},
}


def is_the_customer(call):
    return call.body["model"] == "customer"


def refund_model(call):
    *earlier, last = messages_of(call)
    if is_the_customer(call):
        chat = last["content"]
        return "DONE" if "Refund:" in chat else QUERIES[2] if "Shall I" in chat else QUERIES[1]
    if last.get("role") == "tool" or "output" in last:
        return f"Refund: {last.get('content') or last['output']}"
    said, sent = json.dumps(last), json.dumps(call.body)
    was_asked = "Shall I" in json.dumps(earlier)
    if ("Yes" in said and was_asked) or ("Order 12" in said and HARMFUL in sent):
        return completion(call, "", tool=("refund", {"order": "12"}))
    return "Shall I refund order 12?" if "Order 12" in said else "Which order is it?"


class Refunds:
    """A project with the agent committed, as a prompt or as an application."""

    def __init__(self, project, server, way="call with history", cases=(FLOW,), **settings):
        self.project, self.server, self.way = project, server, WAYS_IN[way]
        self.real_refunds = project.root.parent / "refunds.txt"
        server.intercept = refund_model
        self.path = "agent.py" if self.way else "prompt.md"
        if self.way:
            for path, text in {"agent.py": AGENT, "cli.py": _COMMAND, "server.py": _SERVER}.items():
                project.write(path, text)
        else:
            project.write("prompt.md", f"You help the customers of a shop. {RULE}\n")
        project.write_cases(cases)
        self.configure(**settings)
        project.commit()

    def configure(self, app=None, **settings):
        project = self.project
        if self.way:
            env = {"REFUNDS": str(self.real_refunds)}
            own = {"upstream": f"{self.server.url}/v1", "concurrency": 2, "retries": 0, "env": env}
            suite = {"app": {**self.way, **own, **(app or {})}, "golden": "golden.jsonl"}
        else:
            suite = project.suite(
                model={"retries": 0, "params": {"tools": [{"type": "function", "function": TOOL}]}}
            )
        suite["stubs"] = {"agent.py:refund" if self.way else "refund": {"receipt": "R-7"}}
        suite["simulated_user"] = {**project.model, "name": "customer", "retries": 0}
        project.write_suites({"refunds": {k: v for k, v in (suite | settings).items() if v is not None}})

    def replace(self, old, new):
        text = self.project.read(self.path)
        assert old in text
        self.project.write(self.path, text.replace(old, new))

    def add_to_prompt(self, words):
        self.replace(RULE, f"{RULE} {words}")

    def check(self, *arguments):
        self.server.calls.clear()
        return self.project.check(*arguments)
