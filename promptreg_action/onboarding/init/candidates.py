"""The files of a repository that are worth a look."""

import re
from collections.abc import Iterator
from contextlib import suppress

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.suite.files import Files

# Other people's code, and prompts that are for a coding assistant.
_NOT_THEIRS = re.compile(
    r"(?i)(^|/)(\.[^/]+|node_modules|vendor|third_party|site-packages|venv|dist|build)/|(^|/)(readme|~\$)"
)
ASIDE = re.compile(r"(?i)(^|/)(tests?|__tests__|docs?|evals?|scripts|template)[/_]|\.(test|spec|mock|d)\.")
QUERY_NAME = re.compile("(?i)(user_?)?(query|question|input|message|msg|text|prompt|content|q)(_?text)?")
_COMMON_WORD = re.compile(
    "(prompt|system|user|template|instruction|golden|case|test|eval|data|dataset|example|message)s?"
    "|src|app|main|sheet|ya?ml|jsonl?|txt|[ct]sv|xlsx|toml|jinja|prompty|skills?|lib|backend"
)


def own_files(snapshot: Snapshot, suffixes: tuple[str, ...]) -> Iterator[str]:
    for path in sorted(snapshot.entries, key=lambda path: (path.count("/"), path)):
        if path.lower().endswith(suffixes) and not _NOT_THEIRS.search(path):
            yield path


def files_mentioning(snapshot: Snapshot, pattern: str, *globs: str) -> list[str]:
    """git reads 20,000 files faster than we could."""
    options = ("-z", "-l", "-I", "-i", "-E", "--untracked")
    listed = snapshot.repo.run("grep", *options, "-e", pattern, "--", *globs, success=(0, 1))
    found = set(listed.decode(errors="surrogateescape").split("\0"))
    return [path for path in own_files(snapshot, ("",)) if path in found]


def source_files(files: Files, pattern: str, *globs: str) -> list[str]:
    """Find the application's own files that match, without its tests and tools."""
    return [path for path in files_mentioning(files.snapshot, pattern, *globs) if not ASIDE.search(path)]


def text_of(files: Files, path: str) -> str:
    with suppress(UserError):
        return files.text(path)
    return ""


def telling_words(name: str) -> list[str]:
    """List the words of a path or a key that say what it is for, the most particular first."""
    parts = reversed(re.split("[/:]", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    words = (word for part in parts for word in re.findall(r"[^\W\d_]{3,}", part))
    return [word for word in words if not _COMMON_WORD.fullmatch(word)]
