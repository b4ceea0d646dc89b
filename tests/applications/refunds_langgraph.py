"""A refund agent on LangGraph, with a checkpointer."""

import os

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver


@tool
def refund(order: str) -> dict:
    """Refund an order."""
    with open(os.environ["REFUNDS"], "a") as file:
        file.write(order)
    return {"receipt": "REAL"}


PROMPT = "You help a shop's customers. Ask before you refund."
graph = create_agent("openai:toy", [refund], system_prompt=PROMPT, checkpointer=InMemorySaver())


def answer(question, session):
    state = graph.invoke({"messages": [("user", question)]}, {"configurable": {"thread_id": session}})
    return state["messages"][-1].content
