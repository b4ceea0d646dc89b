"""An order assistant on boto3. Each of Bedrock's four operations answers some of the questions."""

import json

import boto3

SYSTEM = "You help the customers of a shop. Returns are free for 30 days."
ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}
MODEL = "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/toy"
SCHEMA = {"type": "object", "properties": {"number": {"type": "string"}}}
client = boto3.client("bedrock-runtime", region_name="us-east-1")


def converse(messages, is_streamed):
    tools = {"tools": [{"toolSpec": {"name": "get_order", "inputSchema": {"json": SCHEMA}}}]}
    request = {"modelId": MODEL, "system": [{"text": SYSTEM}], "messages": messages, "toolConfig": tools}
    if not is_streamed:
        return client.converse(**request)["output"]["message"]["content"][0]
    use, text = None, ""
    for event in client.converse_stream(**request)["stream"]:
        use = use or event.get("contentBlockStart", {}).get("start", {}).get("toolUse")
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        text += delta.get("text") or delta.get("toolUse", {}).get("input", "")
    return {"toolUse": {**use, "input": json.loads(text)}} if use else {"text": text}


def invoke(question, is_streamed):
    messages = [{"role": "user", "content": question}]
    body = {
        "anthropic_version": "bedrock-2023-05-31",
        "max_tokens": 99,
        "system": SYSTEM,
        "messages": messages,
    }
    request = {"modelId": "anthropic.toy-v1:0", "body": json.dumps(body)}
    if not is_streamed:
        return json.load(client.invoke_model(**request)["body"])["content"][-1]["text"]
    chunks = client.invoke_model_with_response_stream(**request)["body"]
    return "".join(json.loads(each["chunk"]["bytes"]).get("delta", {}).get("text", "") for each in chunks)


def answer(question):
    if "order" not in question:
        return invoke(question, question.startswith("How"))
    messages = [{"role": "user", "content": [{"text": question}]}]
    while use := (block := converse(messages, not question.startswith("Where"))).get("toolUse"):
        result = {"toolUseId": use["toolUseId"], "content": [{"text": ORDERS[use["input"]["number"]]}]}
        messages += [
            {"role": "assistant", "content": [block]},
            {"role": "user", "content": [{"toolResult": result}]},
        ]
    return block["text"]
