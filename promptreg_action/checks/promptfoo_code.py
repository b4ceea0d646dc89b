"""How code that was written for promptfoo is called, and how its result is read."""

from collections.abc import Mapping
from typing import Any

from promptreg_action.checks.base import is_number
from promptreg_action.checks.json_values import parse
from promptreg_action.checks.replies import FunctionRaised, Reply


def argument_for(reply: Reply) -> dict[str, Any]:
    output = reply.answer.text if reply.transformed is None else reply.transformed
    return {"promptfoo": True, "output": output, "vars": reply.variables}


def is_positional(argument: Mapping[str, Any]) -> bool:
    """Say whether the argument is for a function that takes the output, and then the rest."""
    return bool(argument.get("promptfoo")) and "expression" not in argument


def grade_in(result: Any, least: float | None, *, is_python: bool) -> list[Any]:
    """Say whether it passes, and why. Without a threshold, any score above 0 passes."""
    if is_python and isinstance(result, str):
        result = parse(result if result.startswith("{") else result.lower())
    if isinstance(result, dict) and isinstance(passed := result.get("pass", result.get("pass_")), bool):
        score: Any = result.get("score")
        is_too_low = is_python and least is not None and is_number(score) and score < least
        return [passed and not is_too_low, result.get("reason")]
    if is_number(result):
        return [result > 0 if least is None else result >= least, f"its score is {result:.4g}"]
    if not isinstance(result, bool):
        raise FunctionRaised("it returned neither true, false, a score nor an object with `pass`")
    return [result, ""]
