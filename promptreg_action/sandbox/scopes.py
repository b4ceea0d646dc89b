"""Works out which files a suite's own code may read."""

import posixpath
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from promptreg_action.change.paths import folders_above, is_within
from promptreg_action.change.scope import Scope
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.sandbox.packages import project_folder, workspace_packages

_ABOUT_THE_PROJECT = (
    *("**/CHANGELOG*", "**/CONTRIBUTING*", "**/LICENSE*"),
    *("**/.promptreg", ".github/workflows", ".pre-commit-config.yaml"),
)
_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|sh|rb|go)$")
_NAMES_DOCS = re.compile(rb"""(?:["'`](?:\.\.?/)*|\}/)docs["'`/]""")


def scope_of(
    snapshot: Snapshot,
    folder: str,
    code: Iterable[str],
    own: Iterable[str],
    ignored: Iterable[str],
    named: Collection[str] = (),
) -> Scope:
    """`code` is searched for signs that it reads the documentation. `own` are further files that count, and
    `named` are the paths that the config names."""
    texts = []
    for path in code:
        with suppress(UserError):
            texts.append(snapshot.read(path) or b"" if _CODE.search(path) else b"")
    documentation = [
        *(() if any(map(_NAMES_DOCS.search, texts)) else ("docs", posixpath.join(folder, "docs"))),
        *(() if any(re.search(rb"""["'`/]README""", text) for text in texts) else ["**/README*"]),
    ]
    # A suite that lives inside the documentation, or names a path there, is not left out with it.
    documentation = [
        pattern for pattern in documentation if not any(is_within(path, pattern) for path in (folder, *named))
    ]
    others = sorted({_surroundings(snapshot, path, folder) for path in named if not is_within(path, folder)})
    packages = dict.fromkeys(
        each for place in (folder, *others) for each in workspace_packages(snapshot, place)
    )
    included = (*(place or "." for place in (folder, *others)), *packages, *own)
    return Scope(included, (*_ABOUT_THE_PROJECT, *documentation, *ignored))


def _surroundings(snapshot: Snapshot, path: str, config_folder: str) -> str:
    """Find the folder from which a program outside the config's folder is likely to read.

    That is its project, if it has a manifest, and otherwise the top folder that the config is not in.
    """
    if path in snapshot.entries and not _CODE.search(path):
        return path
    folder = posixpath.dirname(path) if path in snapshot.entries else path
    if (project := project_folder(snapshot, folder)) is not None:
        return project
    return next((each for each in folders_above(folder)[::-1] if not is_within(config_folder, each)), folder)
