"""An order assistant on the OpenAI Agents SDK. It knows nothing of promptreg."""

from agents import Agent, Runner, function_tool

INSTRUCTIONS = "You help the customers of a bicycle shop. Returns are free for 30 days."
ORDERS = {"1041": "shipped", "1042": "packed", "1043": "cancelled"}


@function_tool
def get_order(number: str) -> str:
    """Look up the status of an order."""
    return ORDERS.get(number, "unknown")


assistant = Agent(name="Order assistant", instructions=INSTRUCTIONS, model="gpt-4.1-mini", tools=[get_order])


async def answer(question: str) -> str:
    return (await Runner.run(assistant, question)).final_output
