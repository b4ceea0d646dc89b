"""Reads text from a snapshot, and remembers every path that was asked for."""

from pathlib import Path

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import Place, UserError, nearest
from promptreg_action.suite.limits import MOST_FILE_BYTES

_REMEDY = 'Save it as UTF-8. From Excel, choose "CSV UTF-8" or .xlsx.'


class Files:
    """This reads one snapshot's files, and notes which were asked for."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.opened: set[str] = set()  # absent files too: creating one is a change

    def exists(self, path: str) -> bool:
        self.opened.add(path)
        return self.snapshot.exists(path)

    def text(self, path: str, named_at: Place | None = None) -> str:
        return decode(self.content(path, named_at), path)

    def content(self, path: str, named_at: Place | None = None) -> bytes:
        self.opened.add(path)
        data = self.snapshot.read(path, MOST_FILE_BYTES)
        if data is None:
            raise self.missing(path, named_at)
        return data

    def missing(self, path: str, named_at: Place | None) -> UserError:
        snapshot = self.snapshot
        on_disk = (snapshot.repo.root / path).is_file()
        if submodule := snapshot.submodule_of(path):
            remedy = f"It is inside the submodule {submodule}; run promptreg in that repository."
        elif on_disk and snapshot.kind == "index":
            remedy = "It is on disk but not staged: `git add` it."
        elif on_disk and snapshot.kind == "worktree":
            remedy = "It is on disk, but git ignores it or spells it differently. Track it under this name."
        elif match := nearest(path, snapshot.entries, cutoff=0.8):
            remedy = f"Did you mean '{match}'?"
        else:
            remedy = "Correct the path, or remove the suite if the file is gone for good."
        return UserError(f"'{path}' matches no file ({snapshot.label})", remedy, named_at)


def read_bytes(file: Path, folder: Path = Path()) -> bytes:
    """Read a file that the user names on the command line, from the disk."""
    try:
        return (folder / file).read_bytes()
    except OSError as error:
        raise UserError(f"cannot read '{file}': {error.strerror}", "Check the path.") from error


def read_text(file: Path, folder: Path = Path()) -> str:
    return decode(read_bytes(file, folder), str(file))


def decode(data: bytes, path: str) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError("the file is not UTF-8 text", _REMEDY, Place(path, line)) from error
    if "\0" in text:
        problem = "the file has NUL characters, so it is not UTF-8 text"
        raise UserError(problem, f"{_REMEDY} If it is UTF-8 already, remove them.", Place(path))
    return text.replace("\r\n", "\n").replace("\r", "\n")
