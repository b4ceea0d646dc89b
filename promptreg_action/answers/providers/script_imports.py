"""Finds the repository files that a command's script imports, without running it."""

from __future__ import annotations

import posixpath
import re

from promptreg_action.answers.providers.python_imports import files_named_by
from promptreg_action.snapshots.paths import join_inside
from promptreg_action.snapshots.snapshot import Snapshot

_SCRIPTS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_RELATIVE_PATH = re.compile(r"""["'`](\.\.?/[^"'`\n]+)["'`]""")


def files_imported_by(snapshot: Snapshot, entry: str) -> set[str]:
    """With the script itself. For JavaScript and TypeScript, those that it names by a relative path."""
    if entry.endswith(".py") and snapshot.exists(entry):
        return files_named_by(snapshot, entry)
    found, pending = {entry}, [entry]
    while pending:
        importer = pending.pop()
        source = snapshot.read(importer) if importer.endswith(_SCRIPTS) else None
        for name in _RELATIVE_PATH.findall((source or b"").decode(errors="replace")):
            path = join_inside(posixpath.dirname(importer), name) or ""
            stems = (path, f"{path}/index", posixpath.splitext(path)[0])  # TypeScript imports x.ts as x.js
            choices = {path, *(stem + suffix for stem in stems for suffix in _SCRIPTS)}
            pending += (new := {choice for choice in choices - found if choice in snapshot.entries})
            found |= new
    return found
