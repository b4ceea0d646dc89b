"""An order assistant on Ollama's Python library."""

import ollama

SYSTEM = "You help the customers of a shop. Returns are free for 30 days."
ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}


def get_order(number: str) -> str:
    """Look up an order."""
    return ORDERS[number]


def answer(question):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": question}]
    is_streamed = not question.startswith("Where")
    ollama.list()
    while True:
        reply = ollama.chat("toy", messages, tools=[get_order], stream=is_streamed)
        pieces = [piece.message for piece in (reply if is_streamed else [reply])]
        if not (calls := [call for piece in pieces for call in piece.tool_calls or []]):
            return "".join(piece.content for piece in pieces)
        status = get_order(**calls[0].function.arguments)
        messages += [{"role": "assistant", "tool_calls": calls}, {"role": "tool", "content": status}]
