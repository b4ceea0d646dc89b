"""The YAML header of a Markdown or Prompty file, and the model settings that prompt files hold."""

import re
from typing import Any, NamedTuple

from promptreg_action.errors import Place, UserError
from promptreg_action.suite.documents import Mapping, as_text, parse_yaml, plain, plain_name
from promptreg_action.suite.prompts.parts import ModelHints

_HEADER = re.compile(r"\s*?^---[ \t]*$(.*?)^---[ \t]*(?:\n|\Z)(?:[ \t]*\n)*", re.DOTALL | re.MULTILINE)
_STARTS_WITH_KEY = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[\w.-]+:(?: |\n)")
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "stop", "seed")
_PARAMS = {
    **{plain_name(name): name for name in (*_SAMPLING, "frequency_penalty", "presence_penalty")},
    "maxoutputtokens": "max_tokens",
    "stopsequences": "stop",
}


class FrontMatter(NamedTuple):
    """This holds a file's header, and the body that follows it."""

    header: Mapping
    body: str
    start: Place


def split(text: str, path: str) -> FrontMatter | None:
    """Split off the header. Returns None if there is none: a prompt may well open with a rule."""
    match = _HEADER.match(text)
    if match is None or not (_STARTS_WITH_KEY.match(match[1]) or match[1].isspace()):
        return None
    header = parse_yaml("\n" * text.count("\n", 0, match.start(1)) + match[1], path) or Mapping()
    if not isinstance(header, Mapping):
        raise UserError("the front matter is not `key: value` pairs", "Correct it.", Place(path, 1))
    return FrontMatter(header, text[match.end() :], Place(path, text.count("\n", 0, match.end()) + 1))


def section(document: Any, *keys: str) -> dict[str, Any]:
    """Give the mapping under those keys; empty if there is none."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return dict(plain(document)) if isinstance(document, dict) else {}


def params_in(written: dict[str, Any]) -> dict[str, Any]:
    return {_PARAMS.get(plain_name(key), key): value for key, value in written.items() if value is not None}


def markdown_hints(header: Mapping) -> ModelHints:
    params = {key: plain(value) for key, value in header.items() if plain_name(key) in _PARAMS}
    for key in ("params", "parameters", "config"):
        params |= section(header, key)
    return ModelHints(as_text(header.get("model")), params_in(params))
