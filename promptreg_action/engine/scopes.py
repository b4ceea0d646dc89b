"""Works out which files a suite's own code may read."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress

from promptreg_action.change.scope import Scope
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.providers.packages import workspace_packages

_ABOUT_THE_PROJECT = (
    *("**/CHANGELOG*", "**/CONTRIBUTING*", "**/LICENSE*"),
    *("**/.promptreg", ".github/workflows", ".pre-commit-config.yaml"),
)
_NAMES_DOCS = re.compile(rb"""(?:["'`](?:\.\.?/)*|\}/)docs["'`/]""")


def scope_of(
    snapshot: Snapshot, folder: str, code: Iterable[str], own: Iterable[str], ignored: Iterable[str]
) -> Scope:
    """`own` are further files that count. `code` is searched for signs that it reads the documentation."""
    texts = []
    for path in code:
        with suppress(UserError):
            texts.append(
                snapshot.read(path) or b"" if re.search(r"\.(py|[cm]?[jt]sx?|sh|rb|go)$", path) else b""
            )
    documentation = [
        *(() if any(map(_NAMES_DOCS.search, texts)) else ("docs", posixpath.join(folder, "docs"))),
        *(() if any(re.search(rb"""["'`/]README""", text) for text in texts) else ["**/README*"]),
    ]
    # A suite that lives inside the documentation is not left out with it.
    documentation = [pattern for pattern in documentation if not f"{folder}/".startswith(f"{pattern}/")]
    included = (folder or ".", *workspace_packages(snapshot, folder), *own)
    return Scope(included, (*_ABOUT_THE_PROJECT, *documentation, *ignored))
