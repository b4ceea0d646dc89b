"""Replaces one of the user's files whole, or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from promptreg_action.errors import UserError


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """As git does it: the new content is written to a lock file, which then takes the file's place."""
    lock = file.with_name(f"{file.name}.lock")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        target = lock.open("xb")
    except FileExistsError:
        raise UserError(f"{lock} exists", "Wait for the other promptreg; if none runs, delete it.") from None
    except OSError as error:
        raise UserError(f"cannot write beside {file}: {error.strerror}", "Nothing was changed.") from error
    try:
        with target:
            yield target
            target.flush()
            os.fsync(target.fileno())
        if file.exists():
            shutil.copymode(file, lock)
        lock.replace(file)
    except BaseException as error:
        lock.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise UserError(f"cannot write {file}: {error.strerror}", "Nothing was changed.") from error
        raise
