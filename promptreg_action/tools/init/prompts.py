"""Finds likely prompts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptreg_action.checks.json_values import leaves
from promptreg_action.errors import UserError
from promptreg_action.suite.documents import parse_document
from promptreg_action.suite.files import Files
from promptreg_action.suite.prompts.constants import Module
from promptreg_action.suite.prompts.sources import split_key
from promptreg_action.tools.init.candidates import files_mentioning, own_files

LEAST_WORDS = 4
_OWN_FORMATS = (".prompt.yml", ".prompt.yaml", ".prompty", ".prompt")
_TEXTS = (".md", ".txt", ".j2", ".jinja", ".jinja2")
_DOCUMENTS = (".yaml", ".yml", ".json", ".toml")
_PROMPT_NAME = re.compile("(?i)prompt(?!reg|foo)|system|instruction")
_USER_NAME = re.compile("(?i)user|human")


class FoundPrompt(NamedTuple):
    address: str  # FILE or FILE:KEY
    text: str
    user_address: str | None = None  # of the user message that goes with it

    @property
    def path(self) -> str:
        return split_key(self.address)[0]

    @property
    def has_own_format(self) -> bool:
        return self.path.lower().endswith(_OWN_FORMATS)

    @property
    def syntax(self) -> str:
        if self.has_own_format or re.search(r"\{\{-?\s*\w[^\"{}:]*\}\}|\{%", self.text):
            return "jinja"
        if re.search(r"(?<![{$])\{[^\W\d]\w*\}", self.text):
            return "format"
        return "none" if re.search(r"\{[{#]", self.text) else "jinja"

    @property
    def variables(self) -> list[str]:
        is_format = self.syntax == "format"
        pattern = r"(?<![{$])\{([^\W\d]\w*)\}" if is_format else r"\{\{-?\s*([^\W\d]\w*)\s*(?:\||-?\}\})"
        looped = re.findall(r"\{%-?\s*(?:for|set)\s+(\w+)", self.text)
        return [name for name in dict.fromkeys(re.findall(pattern, self.text)) if name not in looped]


def find_prompts(files: Files) -> list[FoundPrompt]:
    """The likeliest first."""
    snapshot, found = files.snapshot, list[FoundPrompt]()
    code = files_mentioning(snapshot, r"^\w*(prompt|system|instruction)\w*\s*[:=]", "*.py")
    named = filter(_PROMPT_NAME.search, own_files(snapshot, (*_TEXTS, *_DOCUMENTS)))
    for path in dict.fromkeys([*own_files(snapshot, _OWN_FORMATS), *code, *named]):
        with suppress(UserError):
            found += _prompts_in(files, path)
    return sorted(found, key=lambda prompt: bool(re.search(r"(^|/)(tests?|docs?)[/_]", prompt.path)))


def prompt_at(files: Files, address: str) -> FoundPrompt:
    path, key = split_key(address)
    text = files.text(path)
    if key is None:
        return next((p for p in _prompts_in(files, path) if p.address == path), FoundPrompt(path, text))
    return FoundPrompt(address, _text_of(dict(_values(files, path)).get(key)))


def _prompts_in(files: Files, path: str) -> list[FoundPrompt]:
    if path.lower().endswith((*_OWN_FORMATS, *_TEXTS)):
        is_partial = path.rpartition("/")[2].startswith("_")
        return [] if is_partial else [FoundPrompt(path, files.text(path))]
    values = dict(_values(files, path))
    if not path.endswith(".py") and values.keys() & {"", "system", "user", "messages"}:
        return [FoundPrompt(path, _text_of(values))]
    texts = {key: text for key, value in values.items() if (text := _text_of(value))}
    users = [key for key, text in texts.items() if _USER_NAME.search(key) and "{" in text]
    systems = [
        key
        for key, text in texts.items()
        if key not in users and len(text.split()) >= LEAST_WORDS
        if _PROMPT_NAME.search(key) or not path.endswith(".py")
    ]
    if len(systems) == len(users) == 1:
        text = f"{texts[systems[0]]}\n{texts[users[0]]}"
        return [FoundPrompt(f"{path}:{systems[0]}", text, f"{path}:{users[0]}")]
    return [FoundPrompt(f"{path}:{key}", texts[key]) for key in [*systems, *users]]


def _values(files: Files, path: str) -> Iterator[tuple[str, Any]]:
    """Each string or list of messages, under its key."""
    if path.endswith(".py"):
        module = Module(files, path)
        for name in module.names():
            with suppress(UserError):
                yield name, module.constant(name)[0]
    elif path.lower().endswith(_DOCUMENTS):
        yield from _leaves(parse_document(files.text(path), path), "")


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    is_messages = (
        isinstance(value, list) and value and all(isinstance(m, dict) and "role" in m for m in value)
    )
    if is_messages or (key and isinstance(value, dict) and value.keys() >= {"system", "user"}):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, f"{key}.{name}" if key else name)
    elif key and isinstance(value, str):
        yield key, value


def _text_of(value: Any) -> str:
    return "\n".join(leaves(value)) if isinstance(value, str | list | dict) else ""
