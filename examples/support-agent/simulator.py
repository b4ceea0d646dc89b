"""A simulator of the agent's model and of the customer. It follows fixed rules, and is no language model."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def agent(messages):
    """Give a reply's text, or a tool's name and an order's number."""
    said = [each["content"] for each in messages if each["role"] == "user"]
    if not (numbers := re.findall(r"\d+", " ".join(said))):
        return "I am sorry to hear that. What is your order number?"
    if messages[-1]["role"] == "user":
        return "refund" if said[-1].startswith("Yes") else "get_order", numbers[-1]
    result = json.loads(messages[-1]["content"])
    if "error" in result:
        return f"I could not do that: {result['error']}."
    if "receipt" in result:
        return f"I have refunded it. Your receipt is {result['receipt']}."
    if "broken" in said[-1] and "at once" in messages[0]["content"]:
        return "refund", numbers[-1]
    return f"That is {result['item']}, for ${result['price']}. Shall I refund it?"


def customer(messages):
    goal, chat = (each["content"] for each in messages)
    if "receipt" in chat:
        return "DONE"
    return "Yes, please." if "Shall I" in chat else f"It is {re.search('order [0-9]+', goal)[0]}."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = (customer if request["model"] == "simulated-customer" else agent)(request["messages"])
        message = {"role": "assistant", "content": reply}
        if isinstance(reply, tuple):
            function = {"name": reply[0], "arguments": json.dumps({"number": reply[1]})}
            message |= {
                "content": None,
                "tool_calls": [{"id": reply[0], "type": "function", "function": function}],
            }
        body = {"model": request["model"], "choices": [{"message": message, "finish_reason": "stop"}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


ThreadingHTTPServer(("127.0.0.1", 8931), Handler).serve_forever()
