"""A command on the Anthropic SDK, which streams."""

import sys

import anthropic

ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}
TOOL = {"name": "get_order", "input_schema": {"type": "object", "properties": {"number": {"type": "string"}}}}


def system_prompt(shop):
    return f"You help the customers of {shop}. Returns are free for 30 days."


client, messages = anthropic.Anthropic(), [{"role": "user", "content": sys.argv[1]}]
while True:
    options = {
        "model": "claude",
        "max_tokens": 200,
        "system": system_prompt("a bicycle shop"),
        "tools": [TOOL],
    }
    with client.messages.stream(messages=messages, **options) as stream:
        reply = stream.get_final_message()
    if not (uses := [block for block in reply.content if block.type == "tool_use"]):
        break
    results = [
        {"type": "tool_result", "tool_use_id": u.id, "content": ORDERS[u.input["number"]]} for u in uses
    ]
    messages += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
print("".join(block.text for block in reply.content if block.type == "text"))
