"""Reads cases as evaluation platforms export them: with nested objects, and with lists of messages."""

from typing import Any

from promptreg_action.suite.documents import Mapping, plain_name

ABSENT = object()
_ROLES = {"human": "user", "ai": "assistant"}  # LangChain's names


def at_path(value: Any, path: str) -> Any:
    """`path` has dots between keys and indexes, as in inputs.messages.0.content. May give ABSENT."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = next((item for key, item in value.items() if plain_name(key) == plain_name(step)), ABSENT)
        elif isinstance(value, list) and step.removeprefix("-").isdecimal():
            value = value[int(step)] if -len(value) <= int(step) < len(value) else ABSENT
        else:
            return ABSENT
    return value


def turns_in(value: Any) -> list[dict[str, Any]] | None:
    """Read a list of messages, or an object that holds only that. Anything else gives None."""
    if isinstance(value, dict) and list(value) == ["messages"]:
        value = value["messages"]
    if not (isinstance(value, list) and value and all(isinstance(each, dict) for each in value)):
        return None
    turns = [each if "role" in each else _from_langchain(each) for each in value]
    return turns if all(isinstance(turn["role"], str) for turn in turns) else None


def _from_langchain(message: dict[str, Any]) -> dict[str, Any]:
    kind, fields = message.get("type"), message["data"] if isinstance(message.get("data"), dict) else message
    role = _ROLES.get(str(kind), kind) if "content" in fields else None
    return {"role": role, "content": fields.get("content")}


def with_inputs_unpacked(row: Mapping) -> Mapping:
    """A conversation's last message is the query. So is the only text in an object."""
    key = "query" if "query" in row else "history"
    written = row.get(key)
    if (
        (turns := turns_in(written))
        and turns[-1]["role"] == "user"
        and (key == "history" or "history" not in row)
    ):
        row["query"], row["history"] = turns[-1].get("content"), turns[:-1]
    elif key == "query" and isinstance(written, dict) and len(written) == 1:
        (only,) = written.values()
        row["query"] = only if isinstance(only, str) else written
    return row
