
import json, os, sys, urllib.request
SYSTEM = "You help the customers of a shop. Returns are free for 30 days."
ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}

def post(route, **body):
    headers = {"x-route": "careful", "authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    url, data = os.environ["OPENAI_BASE_URL"] + route, json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, data, headers)))

def chat(*messages, **options):
    return post("/chat/completions", model="toy", messages=messages, **options)["choices"][0]["message"]

def say(system, text):
    return chat({"role": "system", "content": system}, {"role": "user", "content": text})["content"]

def answer(question, history=()):
    messages = [{"role": "system", "content": SYSTEM}, *history, {"role": "user", "content": question}]
    while calls := (message := chat(*messages)).get("tool_calls"):
        status = ORDERS[json.loads(calls[0]["function"]["arguments"])["number"]]
        messages += [message, {"role": "tool", "tool_call_id": calls[0]["id"], "content": status}]
    return message["content"]
