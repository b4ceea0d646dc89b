"""Compares the tool calls that a model made with the expected ones."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptreg_action.checks.calls import Call, CallsMatch
from promptreg_action.checks.json_values import same_json


def follows(
    made: Sequence[Call], plan: Sequence[Call], match: CallsMatch, tools: Sequence[Mapping[str, Any]]
) -> bool:
    schemas = {tool["name"]: tool.get("parameters") for tool in tools}

    def fits(call: Call, wanted: Call) -> bool:
        if call.name != wanted.name or wanted.arguments is None:
            return call.name == wanted.name
        given, schema = call.arguments, schemas.get(call.name)
        if match.extra_arguments and isinstance(given, dict):
            given = {key: value for key, value in given.items() if key in wanted.arguments}
        return same_json(*(_without_defaults(each, schema, schema) for each in (given, wanted.arguments)))

    if len(made) < len(plan) or (len(made) > len(plan) and not (match.extra_calls and plan)):
        return False
    if match.ordered:
        rest = iter(made)
        return all(any(fits(call, wanted) for call in rest) for wanted in plan)
    return each_has_its_own(plan, made, fits)


def each_has_its_own(expected: Sequence[Any], found: Sequence[Any], fits: Callable[[Any, Any], bool]) -> bool:
    """Say whether every expected item can be given a different found one.

    `fits` takes the found one first.
    """
    # A loose expectation must not use up the only item that suits a strict one.
    taken_by: dict[int, Any] = {}

    def place(wanted: Any, tried: set[int]) -> bool:
        for index, item in enumerate(found):
            if index not in tried and fits(item, wanted):
                tried.add(index)
                if index not in taken_by or place(taken_by[index], tried):
                    taken_by[index] = wanted
                    return True
        return False

    return all(place(wanted, set()) for wanted in expected)


def _without_defaults(value: Any, schema: Any, root: Any) -> Any:
    """Null and the declared default both mean what leaving an argument out means.

    `required` is no guide: OpenAI's strict mode requires every argument, and makes optional ones nullable.
    """
    if isinstance(value, list):
        items = _declared(schema, "items", root)
        return [_without_defaults(item, items, root) for item in value]
    if not isinstance(value, dict):
        return value
    properties = _declared(schema, "properties", root)
    kept = {}
    for key, item in value.items():
        part = properties.get(key) if isinstance(properties, dict) else None
        if item is not None and not same_json(item, _declared(part, "default", root)):
            kept[key] = _without_defaults(item, part, root)
    return kept


def _declared(schema: Any, keyword: str, root: Any) -> Any:
    """Give the keyword's value in the schema, or in one that it refers to or combines."""
    waiting, seen = [schema], set()
    while waiting:
        part = waiting.pop(0)
        if not isinstance(part, dict) or id(part) in seen:
            continue
        if keyword in part:
            return part[keyword]
        seen.add(id(part))
        if str(part.get("$ref")).startswith("#"):
            target = root
            for step in part["$ref"].split("/")[1:]:
                target = target.get(step) if isinstance(target, dict) else None
            waiting.append(target)
        for options in map(part.get, ("anyOf", "oneOf", "allOf")):
            waiting += options if isinstance(options, list) else []
    return None
