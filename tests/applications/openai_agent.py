"""An order assistant on OpenAI's SDK: through Azure if that is configured, and else through OpenRouter."""

import os

from openai import AzureOpenAI, OpenAI

SYSTEM = "You help the customers of a shop. Returns are free for 30 days."
ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}
PARAMETERS = {"type": "object", "properties": {"number": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "get_order", "parameters": PARAMETERS}}]

if os.getenv("AZURE_OPENAI_ENDPOINT"):
    client = AzureOpenAI(api_version="2024-10-21")
else:
    client = OpenAI(base_url="https://openrouter.ai/api/v1", api_key=os.environ["OPENROUTER_API_KEY"])


def reply_to(messages, is_streamed):
    request = {"model": "toy", "messages": messages, "tools": TOOLS}
    if not is_streamed:
        return client.chat.completions.create(**request).choices[0].message
    with client.chat.completions.stream(**request) as stream:
        return stream.get_final_completion().choices[0].message


def answer(question):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    while (message := reply_to(messages, not question.startswith("Where"))).tool_calls:
        call = message.tool_calls[0]
        status = next(status for number, status in ORDERS.items() if number in call.function.arguments)
        messages += [message.to_dict(), {"role": "tool", "tool_call_id": call.id, "content": status}]
    return message.content
