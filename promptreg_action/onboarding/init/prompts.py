"""Finds likely prompts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from promptreg_action.checks.json_values import leaves
from promptreg_action.errors import UserError
from promptreg_action.onboarding.init.candidates import ASIDE, files_mentioning, own_files, source_files
from promptreg_action.suite.documents import parse_document
from promptreg_action.suite.files import Files
from promptreg_action.suite.prompts.formats import module_at
from promptreg_action.suite.prompts.literals import is_program
from promptreg_action.suite.prompts.sources import split_key

LEAST_WORDS = 4
_OWN_FORMATS = (".prompt.yml", ".prompt.yaml", ".prompty", ".prompt")
_TEXTS = (".md", ".txt", ".j2", ".jinja", ".jinja2")
_DOCUMENTS = (".yaml", ".yml", ".json", ".toml")
_PROMPT_NAME = re.compile("(?i)prompt(?!reg|foo)|system|instruction")
_ROLE_NAME = re.compile("(?i)(role|persona)$")
_PROGRAMS = ("*.py", "*.ts", "*.tsx", "*.js", "*.mjs")
_OTHER_CODE = re.compile(r"\.(go|rs|java|kt|cs|rb|php|swift|c|cpp|ipynb)$")
_USER_NAME = re.compile("(?i)user|human")


class FoundPrompt(NamedTuple):
    """This is a text that looks like a prompt, and its address in the repository."""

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
        if self.path.endswith("SKILL.md"):  # whose braces belong to its examples
            return "none"
        if self.has_own_format or re.search(r"\{\{-?\s*\w[^\"{}:]*\}\}|\{%", self.text):
            return "jinja"
        if re.search(r"(?<![{$])\{[^\W\d]\w*\}", self.text):
            return "format"
        return "none" if re.search(r"\{[{#]", self.text) else "jinja"

    @property
    def variables(self) -> list[str]:
        if self.syntax == "none":
            return []
        is_format = self.syntax == "format"
        pattern = r"(?<![{$])\{([^\W\d]\w*)\}" if is_format else r"\{\{-?\s*([^\W\d]\w*)\s*(?:\||-?\}\})"
        looped = re.findall(r"\{%-?\s*(?:for|set)\s+(\w+)", self.text)
        return [name for name in dict.fromkeys(re.findall(pattern, self.text)) if name not in looped]


class _AnyValue(dict[str, Any]):
    """This has every key, so that a constant with a date in it is found too. Loading asks for the value."""

    def __contains__(self, _: object) -> bool:
        return True

    def __missing__(self, _: str) -> str:
        return ""


def find_prompts(files: Files) -> list[FoundPrompt]:
    """Find prompts, the likeliest first."""
    snapshot, found = files.snapshot, list[FoundPrompt]()
    constant = r"^(export +)?((const|let|var) +)?\w*((prompt|system|instruction)\w*|role|persona)\s*[:=]"
    code = files_mentioning(snapshot, constant, *_PROGRAMS)
    named = filter(_PROMPT_NAME.search, own_files(snapshot, (*_TEXTS, *_DOCUMENTS)))
    skills = own_files(snapshot, ("/skill.md",))
    for path in dict.fromkeys([*own_files(snapshot, _OWN_FORMATS), *code, *named, *skills]):
        with suppress(UserError):
            found += _prompts_in(files, path)
    return [prompt for prompt in found if not ASIDE.search(prompt.path)] or found


def prompt_functions(files: Files) -> Iterator[str]:
    """Find functions that may build a prompt. Only running one would tell, so none is chosen unasked."""
    for path in source_files(files, r"^(export +)?(async +)?(def|function|const) +\w*prompt", *_PROGRAMS):
        with suppress(UserError):
            module = module_at(files, path, {})
            names = filter(_PROMPT_NAME.search, module.names())
            yield from (f"{path}:{name}" for name in names if module.function(name))


def prompt_at(files: Files, address: str) -> FoundPrompt:
    path, key = split_key(address)
    text = files.text(path)
    found = _prompts_in(files, path)
    if key is None and (is_program(path) or _OTHER_CODE.search(path)) and len(found) != 1:
        names = " or ".join(each.address for each in found[:8])
        remedy = (
            f"Name a constant in it: {names}."
            if names
            else "See docs/prompts.md for prompts that code builds."
        )
        raise UserError(f"{path} is source code, and not a prompt", remedy)
    if named := [each for each in found if each.address == address or (key is None and is_program(path))]:
        return named[0]
    return FoundPrompt(address, _text_of(dict(_values(files, path)).get(key)) if key else text)


def _prompts_in(files: Files, path: str) -> list[FoundPrompt]:
    if path.lower().endswith((*_OWN_FORMATS, *_TEXTS)):
        is_partial = path.rpartition("/")[2].startswith("_")
        return [] if is_partial else [FoundPrompt(path, files.text(path))]
    values = dict(_values(files, path))
    is_examples = "system" not in _text_of(values).split("\n") and "{{" not in _text_of(values)
    if not is_program(path) and values.keys() & {"", "system", "user", "messages"}:
        return [] if "" in values and is_examples else [FoundPrompt(path, _text_of(values))]
    texts = {key: text for key, value in values.items() if (text := _text_of(value))}
    users = [key for key, text in texts.items() if _USER_NAME.search(key) and "{" in text]
    systems = [
        key
        for key, text in texts.items()
        if key not in users and len(text.split()) >= LEAST_WORDS
        if _PROMPT_NAME.search(key) or _ROLE_NAME.search(key) or not is_program(path)
    ]
    if len(systems) == len(users) == 1:
        text = f"{texts[systems[0]]}\n{texts[users[0]]}"
        return [FoundPrompt(f"{path}:{systems[0]}", text, f"{path}:{users[0]}")]
    return [FoundPrompt(f"{path}:{key}", texts[key]) for key in [*systems, *users]]


def _values(files: Files, path: str) -> Iterator[tuple[str, Any]]:
    """Yield each string or list of messages in a file, with its key."""
    if is_program(path):
        module = module_at(files, path, _AnyValue())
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
