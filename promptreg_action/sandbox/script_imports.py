"""Finds the repository files that a command's script imports, without running it."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from promptreg_action.change.paths import folders_above, join_inside
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.sandbox.python_imports import files_named_by

_SCRIPTS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_QUOTED = re.compile(r"""(?<=["'`])[^"'`\n]{1,200}(?=["'`])""")
_IN_PATHS = re.compile("[./]")
_ALIAS = re.compile(r"^(?:[@~#$]\w*)?/")


def files_imported_by(snapshot: Snapshot, entry: str) -> set[str]:
    """List the script and what it imports.

    A wrong guess only runs a suite needlessly, so it errs towards more.
    """
    if entry.endswith(".py") and snapshot.exists(entry):
        return files_named_by(snapshot, entry)
    found, pending = {entry}, [entry]
    while pending:
        importer = pending.pop()
        source = snapshot.read(importer) if importer.endswith(_SCRIPTS) else None
        for name in filter(_IN_PATHS.search, _QUOTED.findall((source or b"").decode(errors="replace"))):
            choices = {choice for path in _places(name, importer) for choice in _spellings(path)}
            pending += (new := {choice for choice in choices - found if choice in snapshot.entries})
            found |= new
    return found


def _places(name: str, importer: str) -> Iterator[str]:
    """A file may be opened from any folder above. An alias such as @/ tends to mean one, or its src."""
    parts = importer.split("/")
    for folder in ("/".join(parts[:depth]) for depth in range(len(parts))):
        paths = (join_inside(folder, _ALIAS.sub(root, name)) for root in ("", "src/"))
        yield from filter(None, paths)


def _spellings(path: str) -> set[str]:
    stems = (path, posixpath.normpath(f"{path}/index"), path.rpartition(".")[0])  # x.ts is imported as x.js
    return {path, *(stem + suffix for stem in stems for suffix in _SCRIPTS)}


def paths_named_in(snapshot: Snapshot, folder: str, texts: Iterable[str]) -> set[str]:
    """Find the files and folders that commands or settings name, as seen from `folder`.

    For a path that git does not hold, such as a build's, the nearest folder that it does hold counts.
    """
    words = {word for text in texts for word in re.findall(r"[\w.@+~/\\-]+", text)}
    modules = {f"{word.replace('.', '/')}{end}" for word in words if word[0].isalpha() for end in (".py", "")}
    paths = {path for word in words | modules if (path := join_inside(folder, word))}
    parents = {posixpath.dirname(path) for path in snapshot.entries}
    folders = {"."} | {each for parent in parents for each in folders_above(parent) if each}
    found = {path for path in paths if path in snapshot.entries or path in folders}
    for path in (path for word in words if "/" in word and (path := join_inside(folder, word))):
        found.update([each for each in folders_above(path) if each in folders or each in found][:1])
    return found
