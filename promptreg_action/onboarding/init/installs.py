"""Finds the commands with which a workflow installs an application's dependencies."""

import posixpath
from collections.abc import Iterator, Sequence

from promptreg_action.change.paths import folders_above
from promptreg_action.change.snapshot import Snapshot

_PIP = "python3 -m venv .venv && .venv/bin/pip install"
# In each folder, the first file of a language counts. GitHub's runners have npm, corepack and pipx.
_INSTALLERS = {
    "python": {
        "uv.lock": "pipx run uv sync --locked",
        "poetry.lock": "POETRY_VIRTUALENVS_IN_PROJECT=true pipx run poetry install",
        "Pipfile.lock": "PIPENV_VENV_IN_PROJECT=1 pipx run pipenv sync",
        "requirements.txt": f"{_PIP} -r requirements.txt",
        "pyproject.toml": f"{_PIP} -e .",
    },
    "javascript": {
        "pnpm-lock.yaml": "corepack pnpm install --frozen-lockfile",
        "yarn.lock": "corepack yarn install --frozen-lockfile",
        "package-lock.json": "npm ci",
        "package.json": "npm install",
    },
}
_INSTALLED = {"python": (".venv", "venv"), "javascript": ("node_modules",)}


def install_steps(
    snapshot: Snapshot, folders: Sequence[str], language: str | None
) -> Iterator[dict[str, str]]:
    """The config's folder is the last of `folders`. One just below it counts if it has packages installed."""
    root, own = (
        snapshot.repo.root,
        list(dict.fromkeys(f for folder in folders for f in folders_above(folder))),
    )
    below = sorted(posixpath.join(folders[-1], each.name) for each in (root / folders[-1]).iterdir())
    for kind, installers in _INSTALLERS.items():
        with_files = [
            f for f in (*own, *below) if any(snapshot.exists(posixpath.join(f, n)) for n in installers)
        ]
        in_use = [f for f in with_files if any((root / f / name).is_dir() for name in _INSTALLED[kind])]
        nearest = [f for f in with_files if f in own][:1] if language in (kind, None) else []
        for folder in dict.fromkeys(in_use or nearest):
            command = next(
                text for name, text in installers.items() if snapshot.exists(posixpath.join(folder, name))
            )
            yield {"run": command, **({"working-directory": folder} if folder else {})}
