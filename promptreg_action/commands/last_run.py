"""Keeps the page of the last run beside the cache, for `promptreg view`."""

import os
from contextlib import suppress
from pathlib import Path

from promptreg_action.commands.workspace import Workspace
from promptreg_action.engine.store import cache_path
from promptreg_action.errors import UserError


def _path(work: Workspace) -> Path:
    return cache_path(work.repo).with_name("last-run.html")


def keep_page(work: Workspace, page: str) -> bool:
    """Write the page, and say whether that worked. A read-only or full disk must not cost the verdict."""
    path = _path(work)
    unfinished = path.with_suffix(f".{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished.write_bytes(page.encode())
        unfinished.replace(path)
    except OSError:
        for file in (unfinished, path):  # an earlier run's page would mislead
            with suppress(OSError):
                file.unlink()
        return False
    return True


def last_page(work: Workspace) -> Path:
    if not (path := _path(work)).is_file():
        raise UserError("there is no run to show", "Run `promptreg check --all`, and then this again.")
    return path.resolve()
