"""Prompty files. Its makers' library renders outside any sandbox, so only the tests use it."""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

from promptreg_action.change.paths import join_inside
from promptreg_action.errors import Place, UserError, at
from promptreg_action.suite.documents import as_text, parse_document, plain
from promptreg_action.suite.files import Files
from promptreg_action.suite.passages import Passage
from promptreg_action.suite.prompts import front_matter
from promptreg_action.suite.prompts.front_matter import params_in, section
from promptreg_action.suite.prompts.jinja import Jinja
from promptreg_action.suite.prompts.parts import Message, ModelHints, Part, Values
from promptreg_action.suite.prompts.prompty_schemas import response_format, tools_in

_ROLE_LINE = re.compile(r"^[ \t]*#?[ \t]*(system|developer|user|assistant)[ \t]*:[ \t]*$", re.I | re.M)
_REFERENCE = re.compile(r"\$\{(file|env):(.+)\}", re.IGNORECASE)


class _WithSample(Jinja):
    """A sample need not have the shape that its application passes. Prompty then sends a memory address."""

    _looped_object: str | None = None

    def items_of(self, value: Any, in_pairs: bool) -> Iterable[Any]:
        objects = (name for name, each in self.defaults.items() if each is value and isinstance(each, dict))
        self._looped_object = next(objects, None)
        return super().items_of(value, in_pairs)

    def printable(self, value: object) -> object:
        if (name := self._looped_object) and isinstance(getattr(value, "__self__", None), str):
            raise TypeError(f"the sample's '{name}' is one object; give a list for it under `vars`")
        return super().printable(value)


def prompty_part(files: Files, text: str, path: str, folders: list[str]) -> Part:
    found = front_matter.split(text, path)
    if found is None:
        raise UserError("the file has no front matter", "Start it with a --- block.", Place(path, 1))
    header, body, start = found
    for feature, is_used in (
        ("`base`", "base" in header),
        ("Mustache", "mustache" in str(header.get("template"))),
        ("an image", re.search(r"!\[[^\]\n]*\]\(", body)),
    ):
        if is_used:
            remedy = "Point `prompt` at a Python function that returns prompty.prepare(...)."
            raise UserError(f"the prompt uses {feature}, which promptreg does not read", remedy, start)
    settings = {key: _resolved(header.get(key), files, path) for key in ("model", "sample", "inputs")}
    defaults = {**_input_defaults(settings["inputs"]), **section(settings, "sample")}
    template = _WithSample(files, folders, defaults=defaults).compile_text(body, start)

    def render(values: Values) -> list[Message]:
        values.given.setdefault("history", list(values.case.history))
        return _messages(template(values))

    passages = [Passage(start, body, keeps_its_lines=True)]
    hints, complain = _hints(settings["model"]), at(Place(path, 1), "the prompt")
    outputs, tools = (_resolved(header.get(key), files, path) for key in ("outputs", "tools"))
    # In Prompty 1, `outputs` have a `type` and only describe the answer.
    if "'kind'" in str(outputs):
        hints = hints._replace(params={**hints.params, "response_format": response_format(outputs, complain)})
    return Part(render, passages, is_whole=True, tools=tools_in(tools, complain), hints=hints)


def _messages(rendered: str) -> list[Message]:
    pieces = ["system", *_ROLE_LINE.split(rendered)]
    turns = zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True)
    return [{"role": role.lower(), "content": content} for role, content in turns if content]


def _resolved(value: Any, files: Files, path: str) -> Any:
    """The environment is never read: a pull request could otherwise send a secret to the model."""
    if isinstance(value, dict):
        return {key: _resolved(item, files, path) for key, item in value.items()}
    if not (isinstance(value, str) and (match := _REFERENCE.fullmatch(value.strip()))):
        return plain(value)
    if match[1].lower() == "env":
        return match[2].partition(":")[2] or None  # its default
    target = join_inside(posixpath.dirname(path), match[2])
    if target is None:
        raise UserError(f"'{match[2]}' is outside the repository", "Move it inside.", Place(path))
    text = files.text(target, Place(path))
    return plain(parse_document(text, target)) if target.endswith((".json", ".yaml", ".yml")) else text


def _input_defaults(inputs: Any) -> dict[str, Any]:
    if isinstance(inputs, list):
        inputs = {str(each.get("name")): each for each in inputs if isinstance(each, dict)}
    described = section(inputs).items()
    return {name: each["default"] for name, each in described if isinstance(each, dict) and "default" in each}


def _hints(model: Any) -> ModelHints:
    connection = section(model, "configuration")
    names = (model, section(model).get("id"), connection.get("name"), connection.get("azure_deployment"))
    params = params_in({**section(model, "parameters"), **section(model, "options")})
    return ModelHints(next(filter(None, map(as_text, names)), None), params)
