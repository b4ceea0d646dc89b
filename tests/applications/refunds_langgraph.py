"""A refund agent on LangGraph."""

import os

from langchain.agents import create_agent
from langchain_core.tools import tool


@tool
def refund(order: str) -> dict:
    """Refund an order."""
    with open(os.environ["REFUNDS"], "a") as file:
        file.write(order)
    return {"receipt": "REAL"}


PROMPT = "You help a shop's customers. Ask before you refund."
agent = create_agent("openai:toy", [refund], system_prompt=PROMPT)
