"""A refund agent on pydantic-ai, whose tool has a typed result."""

import os

from pydantic import BaseModel
from pydantic_ai import Agent

agent = Agent("openai-responses:toy", instructions="You help a shop's customers. Ask before you refund.")


class Receipt(BaseModel):
    receipt: str


@agent.tool_plain
def refund(order: str) -> Receipt:
    """Refund an order."""
    with open(os.environ["REFUNDS"], "a") as file:
        file.write(order)
    return Receipt(receipt="REAL")
