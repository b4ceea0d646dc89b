"""Reads `.env` files. Only those that git ignores count: any other could have come with a pull request."""

import io
import posixpath
from functools import lru_cache

from promptreg_action.change.repository import Repository


def dotenv_paths(repo: Repository, folder: str) -> list[str]:
    """In that folder and those above it, the nearest first."""
    parts = folder.split("/") if folder else []
    paths = (posixpath.join(*parts[:length], ".env") for length in range(len(parts), -1, -1))
    return [path for path in paths if (repo.root / path).is_file()]


def dotenv_files(repo: Repository, folder: str) -> list[dict[str, str]]:
    return [_variables(repo, path) for path in dotenv_paths(repo, folder)]


def is_ignored(repo: Repository, path: str) -> bool:
    is_tracked = repo.run("ls-files", "--", f":(icase,literal){path}")  # the disk may not know case
    return not is_tracked and bool(repo.run("check-ignore", "--", path, success=(0, 1)))


@lru_cache(maxsize=32)
def _variables(repo: Repository, path: str) -> dict[str, str]:
    if not is_ignored(repo, path):
        return {}
    from dotenv import dotenv_values

    text = (repo.root / path).read_text(encoding="utf-8-sig", errors="replace")
    return {name: value.strip() for name, value in dotenv_values(stream=io.StringIO(text)).items() if value}
