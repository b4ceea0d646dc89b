"""Reads `.env` files. Only those that git ignores count: any other could have come with a pull request."""

import io
import logging
import os
import posixpath
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from promptreg_action.api_keys import keys_in, secrets_in_dotenv
from promptreg_action.change.ignored import ignored_in, is_dotenv
from promptreg_action.change.paths import folders_above
from promptreg_action.change.repository import Repository


def dotenv_paths(repo: Repository, folder: str) -> list[str]:
    """List the `.env` files in that folder and those above it, the nearest first."""
    paths = (posixpath.join(each, ".env") for each in folders_above(folder))
    return [path for path in paths if (repo.root / path).is_file()]


def dotenv_files(repo: Repository, folder: str) -> list[dict[str, str]]:
    return [variables_in(repo, path) for path in dotenv_paths(repo, folder)]


def is_ignored(repo: Repository, path: str) -> bool:
    is_tracked = repo.run("ls-files", "--", f":(icase,literal){path}")  # the disk may not know case
    return not is_tracked and bool(repo.run("check-ignore", "--", path, success=(0, 1)))


@lru_cache(maxsize=32)
def variables_in(repo: Repository, path: str) -> dict[str, str]:
    return read_dotenv(repo.root / path) if is_ignored(repo, path) else {}


def read_dotenv(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    text = file.read_text(encoding="utf-8-sig", errors="replace")
    logging.getLogger("dotenv.main").disabled = True  # it would warn of each line of shell in an .envrc
    return {name: value.strip() for name, value in dotenv_values(stream=io.StringIO(text)).items() if value}


def known_secrets(repo: Repository) -> list[str]:
    """List the secrets in the environment and in every ignored `.env*` file. Code may load any of those."""
    return [*keys_in(os.environ), *_secrets_in_files(repo)]


@lru_cache(maxsize=8)
def _secrets_in_files(repo: Repository) -> list[str]:
    found: list[str] = []
    for path in ignored_in(repo):
        place = repo.root / path
        for file in place.glob(".env*") if place.is_dir() else [place] * is_dotenv(path):
            with suppress(OSError):  # a folder, or a file that the code cannot read either
                found += secrets_in_dotenv(read_dotenv(file)) if file.is_file() else []
    return found
