"""promptfoo's prompts: Nunjucks, which is Jinja with JavaScript's values."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

import jinja2

from promptreg_action.errors import Place, UserError
from promptreg_action.inputs.documents import parse_document, parse_yaml, plain
from promptreg_action.inputs.files import Files
from promptreg_action.inputs.passages import Passage
from promptreg_action.inputs.prompts.jinja import Jinja
from promptreg_action.inputs.prompts.messages import messages_part
from promptreg_action.inputs.prompts.parts import Compiler, Message, Part, Values


def js_text(value: Any) -> str:
    if value is None or isinstance(value, jinja2.Undefined):
        return ""
    if isinstance(value, bool | float):
        return json.dumps(value).removesuffix(".0")
    if isinstance(value, list):
        return ",".join(map(js_text, value))
    return "[object Object]" if isinstance(value, dict) else str(value)


def dump(value: Any, indent: int | None = None) -> str:
    if isinstance(value, jinja2.Undefined):
        return str(jinja2.StrictUndefined(name=value._undefined_name))  # raises: it would break the JSON
    return json.dumps(value, ensure_ascii=False, indent=indent, separators=(",", ": " if indent else ":"))


class Nunjucks(Jinja):
    def __init__(self, files: Files, folders: list[str]) -> None:
        super().__init__(files, folders, defaults={"null": None})
        self.filters.update(dump=dump, load=json.loads)

    def printable(self, value: object) -> object:
        return js_text(super().printable(value))

    def items_of(self, value: Any, in_pairs: bool) -> Iterable[Any]:
        return value.items() if in_pairs and isinstance(value, dict) else value or ()

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        is_length = attribute == "length" and isinstance(obj, str | list)
        return len(obj) if is_length else super().getattr(obj, attribute)


def promptfoo_part(compile_text: Compiler, text: str, path: str) -> Part:
    """One user message, unless the text is a list of messages, before or after it is rendered."""
    start = Place(path, 1)
    is_document = path.lower().endswith((".json", ".yaml", ".yml"))
    if is_document or text.lstrip().startswith("["):
        try:
            document = parse_document(text, path if is_document else f"{path}.json")
        except UserError:
            document = None
        if isinstance(document, list):
            return messages_part(compile_text, document, start)._replace(is_whole=True)
    template = compile_text(text.strip() if path.lower().endswith(".txt") else text, start)
    is_list = is_document or text.lstrip().startswith(("- role:", "[\n", "[{"))

    def render(values: Values) -> list[Message]:
        rendered = template(values)
        if not is_list:
            return [{"role": "user", "content": rendered}]
        try:
            is_json = rendered.lstrip().startswith("[")
            written = parse_document(rendered, ".json") if is_json else parse_yaml(rendered, path)
            return list(plain(messages_part(lambda text, _: lambda _: text, written, start).render(values)))
        except UserError as error:
            problem = f"for case '{values.case.name}', it renders no list of messages ({error.problem})"
            raise UserError(problem, "Insert each value as {{ name | dump }}.", Place(path)) from error

    return Part(render, [Passage(start, text, keeps_its_lines=True)], is_whole=True)
