"""Rewrites the config's JSON Schema from the settings' types, and its reference page from that schema."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

import yaml

from promptreg_action.suite.settings import ConfigFile

CHECKOUT = Path(__file__).resolve().parents[1]
TARGET = CHECKOUT / "promptreg_action" / "promptreg.schema.json"
REFERENCE = CHECKOUT / "docs" / "configuration.md"
MEANINGS = yaml.safe_load(Path(__file__).with_name("config_keys.yaml").read_bytes())
_TABLE = re.compile(r"(<!-- Generated from the schema: (\w+) -->\n)(?:\n(?:\|.*\n)+)?")


def _sections(schema: dict[str, Any]) -> dict[str, Any]:
    return {name: schema["$defs"].get(name, schema) for name in MEANINGS}


def _meaning(section: str, key: str) -> list[str]:
    """A judge has a model's keys too. Raises KeyError for a key that nobody has described."""
    written = {**MEANINGS["ModelSettings"], **MEANINGS[section]}[key]
    return written if isinstance(written, list) else [written]


def schema_text() -> str:
    schema = ConfigFile.model_json_schema()
    for name, section in _sections(schema).items():
        for key, described in section["properties"].items():
            described.pop("title", None)
            described["description"] = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", _meaning(name, key)[0])
    schema["$defs"]["SuiteSettings"]["oneOf"] = [{"required": ["prompt", "model"]}, {"required": ["app"]}]
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **schema, "title": "promptreg.yaml"}, indent=1) + "\n"


def reference_text() -> str:
    sections = _sections(json.loads(schema_text()))

    def row(name: str, key: str) -> str:
        meaning, *described = _meaning(name, key)
        default = sections[name]["properties"][key].get("default")
        shown = "none" if default in (None, [], {}, "") else f"`{json.dumps(default).strip(chr(34))}`"
        shown = "required" if key in sections[name].get("required", ()) else shown
        return f"| `{key}` | {next(iter(described), shown)} | {meaning} |\n"

    def table(match: re.Match[str]) -> str:
        rows = (row(match[2], key) for key in MEANINGS[match[2]])
        return f"{match[1]}\n| Key | Default | Meaning |\n|---|---|---|\n{''.join(rows)}"

    return _TABLE.sub(table, REFERENCE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    TARGET.write_text(schema_text(), encoding="utf-8")
    REFERENCE.write_text(reference_text(), encoding="utf-8")
