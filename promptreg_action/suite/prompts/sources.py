"""Reads a suite's `prompt` key: where each part of the prompt is kept."""

import re
import shlex
from typing import Any, NamedTuple

from promptreg_action.change.paths import join_inside
from promptreg_action.suite.config import Origin, written_suite

_KEYED = re.compile(r"(.+?\.(?:ya?ml|json|toml|py|[cm]?[jt]sx?)):(.+)", re.IGNORECASE)
_FILE = re.compile(r"^[^-].*\.[a-z]+$")  # neither an option nor python3.12


class Source(NamedTuple):
    """A source is a file, a key in a file, or a command that gives part of a prompt."""

    path: str  # for a command, the script that it seems to run
    key: str | None = None
    role: str | None = None
    command: str | None = None


def split_key(written: str) -> tuple[str, str | None]:
    match = _KEYED.fullmatch(written)
    return (match[1], match[2]) if match else (written, None)


def _source(entry: Any, origin: Origin) -> Source:
    kind, written = next(iter(entry.items())) if isinstance(entry, dict) and entry else (None, entry)
    if kind == "command":
        words = (join_inside(origin.folder, word) for word in shlex.split(str(written)) if _FILE.search(word))
        return Source(next(filter(None, words), origin.config_path), command=written)
    path, key = split_key(str(written))
    return Source(origin.path(path, "prompt"), key, kind)


def sources_of(prompt: list[Any], origin: Origin) -> list[Source]:
    return [_source(entry, origin) for entry in prompt]


def first_path(origin: Origin) -> str | None:
    """Give the first prompt file of a suite that need not be valid. An application is known by its config."""
    if written_suite(origin).get("app"):
        return origin.config_path
    written = written_suite(origin).get("prompt")
    entry = written[0] if isinstance(written, list) and written else written
    entry = next(iter(entry.values()), None) if isinstance(entry, dict) else entry
    return join_inside(origin.folder, split_key(str(entry))[0])
