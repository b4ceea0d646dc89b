"""Writes the user's files whole, or not at all."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from promptreg_action.errors import UserError


@contextmanager
def replacing(file: Path) -> Iterator[BinaryIO]:
    """Write to a lock file, which then takes the file's place, as git does."""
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


def create_all(root: Path, files: Mapping[str, str]) -> None:
    """Create all of the files or none, and never in place of anything."""
    created: list[Path] = []
    for path in files:
        if os.path.lexists(root / path):
            raise UserError(f"{path} exists already", "Move it away: nothing is overwritten.")
        if not (root / path).resolve().is_relative_to(root.resolve()):
            raise UserError(f"{path} is outside the repository", "Remove the symlink that leads there.")
    try:
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            with (root / path).open("xb") as target:
                created.append(root / path)
                target.write(text.encode())
    except BaseException as error:
        for file in created:
            file.unlink()
        if isinstance(error, OSError):
            raise UserError(f"cannot write {path}: {error.strerror}", "Nothing was written.") from error
        raise
