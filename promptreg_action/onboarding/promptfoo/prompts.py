"""Finds a config's prompts. One that is a whole file stays where it is; any other gets a file."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import Any, NamedTuple

from promptreg_action.change.paths import join_inside, relative_to
from promptreg_action.errors import Place, UserError
from promptreg_action.onboarding.promptfoo.source import (
    CODE,
    DOCUMENTS,
    Located,
    NotConverted,
    PromptfooConfig,
    field,
    place_of,
    slug,
    unused,
)
from promptreg_action.suite.documents import as_text, parse_document
from promptreg_action.suite.prompts.formats import module_at
from promptreg_action.suite.prompts.nunjucks import FILE
from promptreg_action.text import readable_json
from promptreg_action.values import listed

_SUFFIXES = (".txt", ".md", ".j2", ".jsonl", *DOCUMENTS)
_SEPARATOR = re.compile(r"^[^\S\n]*---[^\S\n]*$", re.MULTILINE)


class ImportedPrompt(NamedTuple):
    """This is one of promptfoo's prompts, and the file that holds it or will."""

    name: str
    path: str
    place: Place
    text: str = ""
    is_new: bool = False
    origin: str | None = None  # the file that it was read from
    labels: Sequence[str] = ()  # by which tests and providers choose it
    config: Mapping[str, Any] = MappingProxyType({})
    function: str = ""  # as :NAME, if code builds it


def read_prompts(source: PromptfooConfig, config: Located, folder: str) -> list[ImportedPrompt]:
    near, written = place_of(config, Place(source.path), "prompts"), config.get("prompts") or "{{prompt}}"
    if isinstance(written, dict):
        written = [{"raw": raw, "label": label} for raw, label in written.items()]
    prompts: list[ImportedPrompt] = []
    names: set[str] = set()
    for number, entry in enumerate(listed(written), 1):
        place = place_of(entry, near)
        entry = entry if isinstance(entry, dict) else {"raw": entry}
        raw, label = entry.get("raw") or entry.get("id"), as_text(entry.get("label")) or ""
        with source.part(place, f"prompt {number}"):
            if not (isinstance(raw, str) and raw.strip()):
                remedy = "Write its text in quotes, or file://PATH. A list of messages belongs in a file."
                raise UserError("it is neither text nor a file", remedy, place)
            settings = field(entry, "config", dict, place)
            if not re.search(r"\s", raw) and (code := CODE.search(raw)) and not raw.startswith("exec:"):
                path, function = _function(source, raw, code, place)
                name = unused(slug(label or (code[2] or posixpath.basename(path).split(".")[0])), names)
                prompts.append(
                    ImportedPrompt(name, path, place, "", False, path, [label, raw], settings, function)
                )
                continue
            for origin, text, is_new in _texts(source, raw, place, folder):
                stem = posixpath.basename(origin or "prompt").split(".")[0]
                name = unused(slug(label) or slug(stem) or "prompt", names)
                # A .txt file is trimmed when it is read, so it can end as text files do.
                suffix, end = (".txt", "\n") if text == text.strip() else (".j2", "")
                path = f"{folder}/{name}{suffix}" if is_new or not origin else origin
                labels = [
                    label,
                    as_text(entry.get("id")) or "",
                    raw,
                    relative_to(source.folder, origin or ""),
                ]
                text += end * is_new
                prompts.append(ImportedPrompt(name, path, place, text, is_new, origin, labels, settings))
    return prompts


def _function(source: PromptfooConfig, raw: str, code: re.Match[str], place: Place) -> tuple[str, str]:
    path = source.paths(raw.removesuffix(code[2] or ""), place)[0]
    name = code[2] or ":default"
    signature = code[1] != "rb" and module_at(source.files, path, {}).function(name[1:])
    if not signature:
        raise NotConverted("it names no function in Python or JavaScript; see docs/prompts.md")
    if signature.takes != "context" and signature.parameters:
        source.differs(
            f"A function in {path} ignores context.vars, so it gets the variables that its parameters name."
        )
    return path, name


def _texts(
    source: PromptfooConfig, raw: str, place: Place, folder: str
) -> Iterator[tuple[str | None, str, bool]]:
    """Yield each prompt's file, its text, and whether that text needs a file of its own."""
    is_named = raw.startswith(FILE) or not re.search(r"\s", raw)
    if raw.startswith("exec:"):
        raise NotConverted("a script builds it; docs/prompts.md shows how to name a command")
    if re.match("(portkey|langfuse|helicone)://", raw):
        raise NotConverted("it is kept in a service, and not in git")
    is_there = "\n" not in raw and source.files.exists(join_inside(source.folder, raw) or "")
    if not (raw.startswith(FILE) or is_there or (is_named and raw.endswith((*_SUFFIXES, "/*")))):
        yield None, raw, True
        return
    for path in source.paths(raw, place):
        if not path.endswith(_SUFFIXES):
            source.omit(place, f"prompt {path}", f"only {', '.join(_SUFFIXES)} files are converted")
            continue
        text = source.files.text(path, place)
        if path.endswith(".jsonl") or (path.endswith(".txt") and _SEPARATOR.search(text)):
            pieces = text.split("\n") if path.endswith(".jsonl") else _SEPARATOR.split(text)
            yield from ((path, piece.strip(), True) for piece in pieces if piece.strip())
            continue
        document = None
        with suppress(UserError):  # it may become a document only once it is rendered
            document = parse_document(text, path) if path.endswith(DOCUMENTS) else None
        including = _with_includes(source, document, Place(path), folder)
        yield (path, text, False) if including == document else (path, readable_json(including, "  "), True)


def _with_includes(source: PromptfooConfig, value: Any, place: Place, folder: str) -> Any:
    """A message whose text is in a file includes it, so that the file's edits are judged."""
    if isinstance(value, dict):
        return {key: _with_includes(source, item, place, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_includes(source, item, place, folder) for item in value]
    if not (isinstance(value, str) and value.startswith(FILE)):
        return value
    if not isinstance(text := source.content(value, place), str):
        return text
    path = readable_json(relative_to(folder, source.paths(value, place)[0]))
    return f"{{% include {path} %}}" + "\n" * text.endswith("\n")
