"""Rewrites the config's JSON Schema, from the settings' types and the tables of docs/configuration.md."""

from __future__ import annotations

import json
import re
from pathlib import Path

from promptreg_action.suite.settings import ConfigFile

CHECKOUT = Path(__file__).resolve().parents[1]
TARGET = CHECKOUT / "promptreg_action" / "promptreg.schema.json"


def schema_text() -> str:
    schema = ConfigFile.model_json_schema()
    sections = {
        "The top level": schema,
        "A suite": schema["$defs"]["SuiteSettings"],
        "`model`": schema["$defs"]["ModelSettings"],
        "`judge`": schema["$defs"]["JudgeSettings"],
        "`app`": schema["$defs"]["AppSettings"],
    }
    manual = (CHECKOUT / "docs" / "configuration.md").read_text(encoding="utf-8")
    meanings: dict[str, str] = {}  # a judge and an application have a model's keys too
    for heading, section in sections.items():
        table = manual.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        meanings |= {
            key: re.sub(r"\[(.*?)\]\(.*?\)", r"\1", meaning)
            for keys, meaning in re.findall(r"(?m)^\| (`.*?) \|.*?\| (.*) \|$", table)
            for key in re.findall(r"\w+", keys)
        }
        for key, described in section["properties"].items():
            described.pop("title", None)
            described["description"] = meanings[key]
    sections["A suite"]["oneOf"] = [{"required": ["prompt", "model"]}, {"required": ["app"]}]
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **schema, "title": "promptreg.yaml"}, indent=1) + "\n"


if __name__ == "__main__":
    TARGET.write_text(schema_text(), encoding="utf-8")
