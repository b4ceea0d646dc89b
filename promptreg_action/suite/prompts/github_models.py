"""GitHub Models' .prompt.yml, as `gh models eval` reads it."""

import json
import re
from collections.abc import Callable
from typing import Any

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import Mapping, as_text, parse_json, parse_yaml, plain
from promptreg_action.suite.prompts.front_matter import params_in, section
from promptreg_action.suite.prompts.messages import messages_part
from promptreg_action.suite.prompts.parts import ModelHints, Part, Template, Values

_TOP_KEY = re.compile(r"^(\w+):", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\{\{([\w.-]+)\}\}")


def is_prompt_file(path: str, text: str = "") -> bool:
    """Recognise the file by its name or by its keys, since `gh models` takes any name."""
    name, keys = path.lower(), set(_TOP_KEY.findall(text))
    has_own_keys = "messages" in keys and not keys.isdisjoint(
        ("testData", "modelParameters", "responseFormat")
    )
    return name.endswith((".yml", ".yaml") if has_own_keys else (".prompt.yml", ".prompt.yaml"))


def filled(text: str, value_of: Callable[[str], Any]) -> str:
    def fill(match: re.Match[str]) -> str:
        value = value_of(match[1])
        return json.dumps(value, ensure_ascii=False) if (text := as_text(value)) is None else text

    return _PLACEHOLDER.sub(fill, text)


def _compile(text: str, start: Place) -> Template:
    def render(values: Values) -> str:
        try:
            return filled(text, values.take)
        except KeyError as error:
            raise values.undefined(error.args[0], start) from error

    return render


def prompt_part(text: str, path: str) -> Part:
    document = parse_yaml(text, path)
    if not isinstance(document, Mapping) or not isinstance(document.get("messages"), list):
        raise UserError("the prompt has no `messages`", "A .prompt.yml file lists them.", Place(path, 1))
    for message in document["messages"]:
        if isinstance(message, dict) and isinstance(message.get("role"), str):
            message["role"] = message["role"].lower()
    params = params_in(section(document, "modelParameters"))
    if kind := as_text(document.get("responseFormat")):
        params["response_format"] = {"type": kind}
    if kind and (schema := document.get("jsonSchema")):
        if isinstance(schema, str):
            schema = parse_json("\n" * ((document.line_of("jsonSchema") or 1) - 1) + schema, path)
        params["response_format"]["json_schema"] = plain(schema)
    part = messages_part(_compile, document["messages"], Place(path, 1))
    return part._replace(is_whole=True, hints=ModelHints(as_text(document.get("model")), params))
