"""Prompts that the repository's own code builds. What it returns is sent as it is."""

import ast
from collections.abc import Callable
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.prompts.messages import ROLES
from promptreg_action.suite.prompts.parts import Message, Part, Values

Function = ast.FunctionDef | ast.AsyncFunctionDef
Build = Callable[[dict[str, Any]], Any]


def command_part(build: Build, place: Place) -> Part:
    def render(values: Values) -> list[Message]:
        return _messages(build({"vars": values.take_all(list(values.given))}), values, place)

    return Part(render, is_whole=True)


def function_part(build: Build, function: Function, path: str) -> Part:
    place = Place(path, function.lineno)
    return Part(
        lambda values: _messages(build({"keywords": _keywords(function, values, place)}), values, place)
    )


def _keywords(function: Function, values: Values, place: Place) -> dict[str, Any]:
    arguments = function.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    by_keyword = dict(zip((a.arg for a in arguments.kwonlyargs), arguments.kw_defaults, strict=True))
    names = [*positional, *by_keyword]
    if "history" in names:
        values.given.setdefault("history", list(values.case.history))
    keywords = values.take_all([*names, *(values.given if arguments.kwarg else ())])
    required = positional[: len(positional) - len(arguments.defaults)]
    required += [name for name, default in by_keyword.items() if default is None]
    missing = [name for name in required if name not in keywords]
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
