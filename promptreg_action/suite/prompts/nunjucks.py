"""promptfoo's prompts: Nunjucks, which is Jinja with JavaScript's values."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable
from typing import Any

import jinja2
import jinja2.meta

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError
from promptreg_action.suite.attachments import is_attachment
from promptreg_action.suite.documents import parse_document, parse_yaml, plain
from promptreg_action.suite.files import Files
from promptreg_action.suite.passages import Passage
from promptreg_action.suite.prompts.jinja import Jinja
from promptreg_action.suite.prompts.messages import messages_part
from promptreg_action.suite.prompts.parts import Compiler, Message, Part, Template, Values

FILE = "file://"
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}", re.ASCII)
_MOST_PLACEHOLDERS = 5
# promptfoo takes a text literally if one of its tags is not closed on the line that opens it.
_OPEN_TAG = re.compile(r"\{%[^%\n]*$|\{\{[^}\n]*$|\{#[^#\n]*$", re.MULTILINE)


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
    whole = json.loads(json.dumps(value), parse_float=lambda n: int(n[:-2]) if n.endswith(".0") else float(n))
    return json.dumps(whole, ensure_ascii=False, indent=indent, separators=(",", ": " if indent else ":"))


def _truncate(text: str, length: int = 255, killwords: bool = False, end: str = "...") -> str:
    if len(text) <= length:
        return text
    space = -1 if killwords else text.rfind(" ", 0, length + 1)
    return text[: length if space < 0 else space] + end


def _round(number: float, precision: int = 0, method: str = "") -> float:
    scale, rounding = 10.0**precision, {"ceil": math.ceil, "floor": math.floor}.get(method)
    return (rounding(number * scale) if rounding else math.floor(number * scale + 0.5)) / scale


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True


def _js_value(value: Any) -> Any:
    """To JavaScript, an empty list or object is true."""
    if isinstance(value, dict):
        return _Object({key: _js_value(item) for key, item in value.items()})
    return _Array(map(_js_value, value)) if isinstance(value, list) else value


def _is_literal(text: str) -> bool:
    return bool(_OPEN_TAG.search(text)) and not re.search(r"\{%\s*endraw\s*%\}", text)


class _InJson(Values):
    """In a list of messages, promptfoo fills a variable's plain placeholders and renders it no further."""


class _Resolved(Values):
    """A variable may use others, or name a file, which is read from its own side as an include is."""

    def __init__(self, values: Values, engine: Nunjucks) -> None:
        super().__init__(values.case, values.shared, values.used, values.unknown)
        self._engine, self._is_in_json = engine, isinstance(values, _InJson)
        self._known: dict[str, Any] = {}

    def take(self, name: str) -> Any:
        if name not in self._known:
            value = self._known[name] = _js_value(super().take(name))  # as written, for one that uses itself
            if isinstance(value, str):
                self._known[name] = self._filled(self._loaded(value).removesuffix("\n"))
        return self._known[name]

    def _loaded(self, value: str) -> str:
        if not value.startswith(FILE) or is_attachment(value):
            return value
        if (path := join_inside(self._engine.config_folder, value.removeprefix(FILE))) is None:
            raise UserError(f"'{value}' is outside the repository", "Move it inside.", self.case.place)
        text = self._engine.files.text(path, self.case.place)
        return dump(parse_yaml(text, path)) if path.endswith((".yaml", ".yml")) else text.strip()

    def _filled(self, text: str) -> str:
        for _ in range(_MOST_PLACEHOLDERS):
            if not (match := _PLACEHOLDER.search(text)) or match[1] not in self.given:
                break
            text = text.replace(match[0], js_text(self.take(match[1])), 1)
            self._engine.count_printed(text)
        if self._is_in_json or _is_literal(text) or not re.search(r"\{[{%#]", text):
            return text
        engine = self._engine
        try:
            names = jinja2.meta.find_undeclared_variables(engine.parse(text))
        except jinja2.TemplateSyntaxError:
            return text
        if names - self.given.keys() - {"env"}:
            return text
        return engine.compile_text(text, self.case.place)(self)


class Nunjucks(Jinja):
    """This renders a template as Nunjucks would."""

    def __init__(self, files: Files, folders: list[str]) -> None:
        """`folders` ends with the config's and the repository's root."""
        super().__init__(files, folders, defaults={"null": None})
        self.config_folder = folders[-2]
        self.filters.update(
            dump=dump,
            load=json.loads,
            string=js_text,
            truncate=_truncate,
            round=_round,
            join=lambda items, separator="", key=None: separator.join(
                js_text(item if key is None else item.get(key)) for item in items
            ),
        )

    def compile_text(self, text: str, start: Place) -> Template:
        template = super().compile_text(text, start)
        return lambda values: template(values if isinstance(values, _Resolved) else _Resolved(values, self))

    def printable(self, value: object) -> object:
        return js_text(super().printable(value))

    def items_of(self, value: Any, in_pairs: bool) -> Iterable[Any]:
        return value.items() if in_pairs and isinstance(value, dict) else value or ()

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        is_length = attribute == "length" and isinstance(obj, str | list)
        return len(obj) if is_length else super().getattr(obj, attribute)


def nunjucks_part(compile_text: Compiler, text: str, path: str) -> Part:
    """Read one user message, unless the text is a list of messages, before or after it is rendered."""
    part = _listed_messages(compile_text, text, path) or _rendered_messages(compile_text, text, path)

    def render(values: Values) -> list[Message]:
        if not values.given["query"]:  # there is nothing to send after the prompt
            values.used.add("query")
        return part.render(values)

    return part._replace(render=render, is_whole=True)


def nunjucks_function_part(part: Part, files: Files, folders: list[str], path: str) -> Part:
    """The function gets the text of each file, and what it returns is a template in turn."""
    engine = Nunjucks(files, folders)

    def render(values: Values) -> list[Message]:
        built = part.render(_Resolved(values, engine))
        text = dump(built) if "role" in built[0] else built[0]["content"]
        return nunjucks_part(engine.compile_text, text, f"{path} (its result)").render(values)

    return part._replace(render=render)


def _is_document(path: str) -> bool:
    return path.lower().endswith((".json", ".yaml", ".yml"))


def _listed_messages(compile_text: Compiler, text: str, path: str) -> Part | None:
    try:
        document = parse_document(text, path if _is_document(path) else f"{path}.json")
    except UserError:
        return None
    if not isinstance(document, list):
        return None
    part = messages_part(compile_text, document, Place(path, 1))
    return part._replace(render=lambda v: part.render(_InJson(v.case, v.shared, v.used, v.unknown)))


def _rendered_messages(compile_text: Compiler, text: str, path: str) -> Part:
    start, source = Place(path, 1), text.strip() if path.lower().endswith(".txt") else text
    template: Template = (lambda _: source) if _is_literal(source) else compile_text(source, start)

    def render(values: Values) -> list[Message]:
        rendered = template(values)
        is_json = re.fullmatch(r'\[\s*\{\s*".*\]', rendered.strip(), re.DOTALL)
        if not (is_json or _is_document(path) or rendered.lstrip().startswith("- role:")):
            return [{"role": "user", "content": rendered}]
        try:
            written = parse_document(rendered, ".json") if is_json else parse_yaml(rendered, path)
            return list(plain(messages_part(lambda text, _: lambda _: text, written, start).render(values)))
        except UserError as error:
            problem = f"for case '{values.case.name}', it renders no list of messages ({error.problem})"
            raise UserError(problem, "Insert each value as {{ name | dump }}.", Place(path)) from error

    return Part(render, [Passage(start, text, keeps_its_lines=True)])
