"""Writes a conversation out, for the judge, the simulated user and the reports."""

from typing import Any

from promptreg_action.checks.calls import Call, calls_in, show_calls
from promptreg_action.checks.json_values import unwrap
from promptreg_action.records import Answer


def seen_calls(answer: Answer) -> list[dict[str, Any]]:
    """List the tool calls that promptreg saw a model make, or else those that the answer asks for."""
    seen = [{"name": step.tool, "arguments": step.args} for step in answer.proxied("tool")]
    return seen or answer.tool_calls


def calls_made(answer: Answer) -> list[Call]:
    """List the calls that the code recorded, or else those that the answer asks for."""
    recorded = [Call(step.tool, step.args) for step in answer.steps if step.kind == "tool"]
    return recorded or calls_in(answer.tool_calls, None)


def messages_before(answer: Answer) -> list[dict[str, Any]]:
    """List the turns before an answer's last, as a case's `history` would hold them."""
    return [
        {"role": role, "content": content}
        for turn in answer.turns[:-1]
        for role, content in (("user", turn.query), ("assistant", unwrap(turn.text)))
    ]


def whole_transcript(answer: Answer) -> str:
    """Write out every turn with its tool calls, and without the model's reasoning."""
    lines = []
    for turn in answer.each_turn():
        lines.append(f"user: {turn.turns[-1].query}")
        lines += [f"assistant calls: {show_calls(calls)}"] if (calls := calls_made(turn)) else []
        lines += [f"assistant: {text}"] if (text := unwrap(turn.text)) else []
    return "\n".join(lines)
