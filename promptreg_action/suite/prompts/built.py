"""Prompts that the repository's own code builds. What it returns is sent as it is."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.prompts.messages import ROLES
from promptreg_action.suite.prompts.parts import Message, Part, Values

Build = Callable[[dict[str, Any]], Any]


class Signature(NamedTuple):
    """A signature says which arguments a prompt's function takes."""

    name: str
    line: int
    parameters: list[str]
    required: list[str]
    # `context` is one object, with the variables under `vars`.
    takes: Literal["keywords", "any keywords", "positions", "object", "context"]


def command_part(build: Build, place: Place) -> Part:
    def render(values: Values) -> list[Message]:
        return _messages(build({"vars": values.take_all(list(values.given))}), values, place)

    return Part(render, is_whole=True)


def function_part(build: Build, function: Signature, path: str) -> Part:
    place = Place(path, function.line)

    def render(values: Values) -> list[Message]:
        if function.takes == "context":
            context = {"vars": values.take_all(list(values.given)), "provider": {"id": ""}, "config": {}}
            return _messages(build({"arguments": [context]}), values, place)
        keywords = _keywords(function, values, place)
        arguments = {"object": [keywords], "positions": list(map(keywords.get, function.parameters))}
        call = (
            {"arguments": arguments[function.takes]}
            if function.takes in arguments
            else {"keywords": keywords}
        )
        return _messages(build(call), values, place)

    return Part(render, is_whole=function.takes == "context")


def _keywords(function: Signature, values: Values, place: Place) -> dict[str, Any]:
    if "history" in function.parameters:
        values.given.setdefault("history", list(values.case.history))
    keywords = values.take_all(
        [*function.parameters, *(values.given if function.takes == "any keywords" else ())]
    )
    missing = [name for name in function.required if name not in keywords]
    if "vars" in missing:
        keywords["vars"] = values.take_all(list(values.given))
        missing.remove("vars")
    if len(missing) == 1 and values.case.query_name and not values.has_used_query:
        keywords[missing.pop()] = values.take("query")
    if missing:
        raise values.undefined(missing[0], place)
    return keywords


def _messages(built: Any, values: Values, place: Place) -> list[Message]:
    if isinstance(built, str):
        return [{"content": built}]
    if isinstance(built, dict) and built and built.keys() <= {"system", "user", "messages"}:
        listed = built.get("messages", [])
        short = [{"role": role, "content": built[role]} for role in ("system", "user") if role in built]
        built = short + listed if isinstance(listed, list) else None
    if (
        isinstance(built, list)
        and built
        and all(isinstance(m, dict) and m.get("role") in ROLES for m in built)
    ):
        return list(built)
    raise UserError(
        f"for case '{values.case.name}', the code returns no messages: {str(built)[:80]}",
        "Return a string, or a list of {role, content}. Tools and settings go under the model's `params`.",
        place,
    )
