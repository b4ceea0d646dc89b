"""A refund agent on the OpenAI Agents SDK."""

import os

from agents import Agent, function_tool


@function_tool
def refund(order: str) -> dict:
    """Refund an order."""
    with open(os.environ["REFUNDS"], "a") as file:
        file.write(order)
    return {"receipt": "REAL"}


agent = Agent("Shop", instructions="You help a shop's customers. Ask before you refund.", tools=[refund])
