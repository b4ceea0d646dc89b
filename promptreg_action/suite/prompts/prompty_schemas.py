"""Prompty 2's `tools` and `outputs`, as its OpenAI executor sends them."""

from typing import Any

from promptreg_action.errors import Complain

_TYPES = {"float": "number", **{k: k for k in ("string", "integer", "number", "boolean", "array", "object")}}


def response_format(outputs: Any, complain: Complain) -> dict[str, Any]:
    schema = _object(_named(outputs, complain), complain, is_strict=True) | {"additionalProperties": False}
    described = {"name": "structured_output", "strict": True, "schema": schema}
    return {"type": "json_schema", "json_schema": described}


def tools_in(written: Any, complain: Complain) -> list[dict[str, Any]]:
    tools = []
    for name, tool in _named(written, complain).items():
        if tool.get("kind") != "function":
            raise complain(f"has the tool '{name}', whose kind is not `function`", "Test it as an `app`.")
        bound, is_strict = _named(tool.get("bindings"), complain), bool(tool.get("strict"))
        offered = {n: each for n, each in _named(tool.get("parameters"), complain).items() if n not in bound}
        closed = {"additionalProperties": False} if is_strict else {}
        kept = {key: tool[key] for key in ("description", "strict") if tool.get(key)}
        tools.append({"name": name, **kept, "parameters": _object(offered, complain, is_strict) | closed})
    return tools


def _named(written: Any, complain: Complain) -> dict[str, dict[str, Any]]:
    """Prompty takes a list of objects with names, or a mapping."""
    if isinstance(written, dict) and isinstance(written.get("properties"), list):
        written = written["properties"]
    if isinstance(written, dict):
        return {name: each if isinstance(each, dict) else {} for name, each in written.items()}
    if not isinstance(written, list | None) or not all(
        isinstance(e, dict) and "name" in e for e in written or ()
    ):
        raise complain("has a tool, parameter or output with no `name`", "Give each a `name` and a `kind`.")
    return {str(each["name"]): each for each in written or ()}


def _object(members: dict[str, dict[str, Any]], complain: Complain, is_strict: bool) -> dict[str, Any]:
    properties = {
        name: _schema(each, complain, is_strict, is_optional=is_strict and not each.get("required"))
        for name, each in members.items()
    }
    required = [name for name, each in members.items() if is_strict or each.get("required")]
    return {"type": "object", "properties": properties, **({"required": required} if required else {})}


def _schema(
    written: Any, complain: Complain, is_strict: bool, *, is_optional: bool = False
) -> dict[str, Any]:
    if not isinstance(written, dict) or (kind := str(written.get("kind"))) not in _TYPES:
        remedy = f"Use one of {', '.join(_TYPES)}, or test it as an `app`."
        raise complain("has a parameter or output whose `kind` promptreg does not read", remedy)
    choices = written.get("enumValues")
    schema: dict[str, Any] = {"type": _TYPES[kind]}
    schema |= {"description": written["description"]} if written.get("description") else {}
    schema |= {"enum": choices} if isinstance(choices, list) and choices else {}
    if kind == "array":
        schema["items"] = _schema(written.get("items") or {"kind": "string"}, complain, is_strict)
    if kind == "object":
        schema |= _object(_named(written.get("properties"), complain), complain, is_strict)
        schema["additionalProperties"] = False
    if is_optional or written.get("nullable"):
        schema["type"] = [schema["type"], "null"]
        schema |= {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema
