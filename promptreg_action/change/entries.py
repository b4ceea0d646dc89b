"""A snapshot's list of files. Entries stay as git printed them until they are looked up, for speed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from promptreg_action.change.repository import Repository
from promptreg_action.digest import digest

FILE, SYMLINK, SUBMODULE, CONFLICT = "100644", "120000", "160000", "conflict"


class Entry(NamedTuple):
    """An entry is a file's mode and content, as git lists them."""

    mode: str
    blob: str | None  # None: git does not hold this content; it is on disk or in an overlay


class Entries(Mapping[str, Entry]):
    """This maps a snapshot's paths to their entries."""

    def __init__(self, lines: dict[str, str]) -> None:
        """`lines` gives each path's mode, blob and stage in a merge."""
        self._lines = lines

    @staticmethod
    def of_index(repo: Repository) -> Entries:
        return Entries.parsed(repo.records("ls-files", "-z", "--stage"))

    @staticmethod
    def parsed(records: list[str]) -> Entries:
        tab = records[0].index("\t") if records else 0
        return Entries({record[tab + 1 :]: record[:tab] for record in records})

    @staticmethod
    def of_commit(repo: Repository, commit: str) -> Entries:
        records = (r.partition("\t") for r in repo.records("ls-tree", "-r", "-z", "--full-tree", commit))
        return Entries({path: f"{details[:6]} {details[-len(commit) :]} 0" for details, _, path in records})

    def __getitem__(self, path: str) -> Entry:
        mode, blob, stage = self._lines[path].split(" ")
        return Entry(mode if stage == "0" else CONFLICT, blob or None)

    def __contains__(self, path: object) -> bool:
        return path in self._lines

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entries) and self._lines == other._lines

    def __or__(self, other: Entries) -> Entries:
        return Entries(self._lines | other._lines)

    def updated(self, changes: Mapping[str, Entry | None]) -> Entries:
        """Apply the changes to a copy. An entry of None removes its path."""
        lines = self._lines.copy()
        for path, entry in changes.items():
            if entry:
                lines[path] = f"{entry.mode} {entry.blob or ''} 0"
            else:
                lines.pop(path, None)
        return Entries(lines)

    def only(self, is_wanted: Callable[[str], object]) -> Entries:
        return self.at(filter(is_wanted, self._lines))

    def at(self, paths: Iterable[str]) -> Entries:
        """Keep only the entries at these paths."""
        return Entries({path: line for path in paths if (line := self._lines.get(path))})

    def digest(self) -> str:
        """Hash the paths and contents. A file on disk has no mode of its own here, so modes are left out."""
        return digest("\0".join(sorted(f"{path} {line[7:]}" for path, line in self._lines.items())))

    def outside_git(self) -> list[str]:
        return [path for path, line in self._lines.items() if "  " in line]

    def with_mode(self, mode: str) -> list[str]:
        return [path for path, line in self._lines.items() if line[:6] == mode]

    def differing(self, other: Entries) -> set[str]:
        """Give the paths whose content may differ. What git does not hold always may."""
        return {path for path, _ in self._lines.items() ^ other._lines.items()}.union(self.outside_git())
