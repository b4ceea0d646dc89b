"""Parses YAML, JSON, JSON Lines and TOML into plain values that remember their lines."""

import json
import sys
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents.json_syntax import parse_json, parse_json_lines
from promptreg_action.suite.documents.syntax_errors import is_too_deep, too_deep
from promptreg_action.suite.documents.yaml_syntax import parse_yaml
from promptreg_action.values import Mapping, as_text, line_at, plain, plain_name

__all__ = [
    "Mapping",
    "as_text",
    "line_at",
    "parse_document",
    "parse_json",
    "parse_json_lines",
    "parse_yaml",
    "plain",
    "plain_name",
    "require_version",
]


def parse_document(text: str, path: str) -> Any:
    suffix = path.rpartition(".")[2].lower()
    return {"json": parse_json, "toml": _parse_toml}.get(suffix, parse_yaml)(text, path)


def _parse_toml(text: str, path: str) -> Any:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        document = tomllib.loads(text)
        if is_too_deep(document):
            raise too_deep(Place(path))
    except ValueError as error:
        raise UserError(f"invalid TOML: {error}", "Correct the file.", Place(path)) from error
    except RecursionError:
        raise too_deep(Place(path)) from None
    return json.loads(json.dumps(document, default=str), object_hook=Mapping)


def require_version(document: Mapping, path: str, supported: int) -> None:
    version = as_text(document.get("version", 1)) or ""
    if version.removesuffix(".0") not in map(str, range(1, supported + 1)):
        raise UserError(
            f"the file has format version '{version}', and this promptreg reads up to {supported}",
            "Upgrade promptreg, or correct `version`: it names the file's format, not its revision.",
            Place(path, document.line_of("version")),
        )
