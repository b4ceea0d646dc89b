"""A support agent that needs only the standard library. It knows nothing of promptreg."""

import json
import os
import urllib.request
from pathlib import Path

import shop

PROMPT = Path(__file__).with_name("prompt.md").read_text(encoding="utf-8")
NUMBER = {"type": "object", "properties": {"number": {"type": "string"}}, "required": ["number"]}
TOOLS = {"get_order": "Look up an order.", "refund": "Pay an order's price back to the customer."}


def ask_the_model(messages):
    tools = [
        {"type": "function", "function": {"name": name, "description": text, "parameters": NUMBER}}
        for name, text in TOOLS.items()
    ]
    request = urllib.request.Request(
        f"{os.environ['OPENAI_BASE_URL']}/chat/completions",
        json.dumps({"model": "simulated-agent", "messages": messages, "tools": tools}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def answer(question, history):
    messages = [{"role": "system", "content": PROMPT}, *history, {"role": "user", "content": question}]
    while calls := (message := ask_the_model(messages)).get("tool_calls"):
        messages.append(message)
        for call in calls:
            tool = {"get_order": shop.get_order, "refund": shop.refund}[call["function"]["name"]]
            result = tool(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
    return message["content"]
