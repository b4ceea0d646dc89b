"""A refund agent on the OpenAI Agents SDK, which keeps each conversation under its session."""

import os

from agents import Agent, Runner, SQLiteSession, function_tool


@function_tool
def refund(order: str) -> dict:
    """Refund an order."""
    with open(os.environ["REFUNDS"], "a") as file:
        file.write(order)
    return {"receipt": "REAL"}


agent = Agent("Shop", instructions="You help a shop's customers. Ask before you refund.", tools=[refund])


def answer(question, session):
    return Runner.run_sync(agent, question, session=SQLiteSession(session, "sessions.db"))
