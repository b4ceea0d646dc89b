"""An order assistant on google-genai, which calls the tool by itself."""

from google import genai

SYSTEM = "You help the customers of a shop. Returns are free for 30 days."
ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}
client = genai.Client()


def get_order(number: str) -> str:
    """Look up an order."""
    return ORDERS[number]


def answer(question):
    request = {
        "model": "toy",
        "contents": question,
        "config": {"system_instruction": SYSTEM, "tools": [get_order]},
    }
    if question.startswith("Where"):
        return client.models.generate_content(**request).text
    return "".join(chunk.text or "" for chunk in client.models.generate_content_stream(**request))
