"""Repository paths: relative to the root, with forward slashes, on every system."""

import posixpath
import re
from functools import cache

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def join_inside(folder: str, path: str) -> str | None:
    """Resolve `path` from `folder`. Returns None if it leaves the repository."""
    joined = posixpath.normpath(posixpath.join(folder, path.replace("\\", "/")))
    outside = joined == ".." or joined.startswith(("/", "../")) or re.match(r"[A-Za-z]:/", path)
    return None if outside else joined


def relative_to(folder: str, path: str) -> str:
    return posixpath.relpath(f"/{path}", f"/{folder}")


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


@cache
def glob_regex(pattern: str) -> re.Pattern[str]:
    """Match the files that `pattern` names, and all files in the folders that it names."""
    pieces = re.split(r"(\*\*/|\*\*|\*|\?)", "**" if pattern == "." else pattern)
    body = "".join(_WILDCARDS.get(piece) or re.escape(piece) for piece in pieces)
    return re.compile(body if is_glob(posixpath.basename(pattern)) else f"{body}(?:/.*)?", re.DOTALL)


def folders_above(folder: str) -> list[str]:
    """List a folder and those that hold it, the nearest first. The root is the empty string."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]


def is_within(path: str, folder: str) -> bool:
    return folder in ("", ".") or f"{path}/".startswith(f"{folder}/")
