"""A server on FastAPI and pydantic-ai."""

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic_ai import Agent

ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}
agent = Agent(
    "openai:gpt-4.1-mini",
    instructions="""You help the customers of a bicycle shop.
    Returns are free for 30 days.""",
)
app = FastAPI()


class Question(BaseModel):
    message: str


@agent.tool_plain
def get_order(number: str) -> str:
    """Look up the status of an order."""
    return ORDERS.get(number, "unknown")


@app.post("/chat")
async def chat(question: Question):
    return {"reply": (await agent.run(question.message)).output}
