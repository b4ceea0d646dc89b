"""The files that a copy needs besides its revision's: those that git ignores, and those that `setup` made."""

import os
import posixpath
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from promptreg_action.change.ignored import is_dotenv, link
from promptreg_action.change.paths import folders_above, is_within, relative_to
from promptreg_action.sandbox.disposable import is_worth_copying

MOST_BYTES = 500 * 10**6
MOST_FILES = 10_000
LARGEST_SETTINGS_FILE = 100_000
_SETTINGS_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")


class Extra(NamedTuple):
    """An extra is one file, folder or link that is placed in a copy."""

    path: str
    # "settings" is a file that may name the checkout. "packages" is a folder of hard links.
    kind: Literal["folder", "file", "settings", "link", "packages"]
    source: Path  # for a link, its target
    size: int = 0
    modified: int = 0  # in nanoseconds; 0 for a build of this revision, which must not look out of date

    def place(self, tree: Path, relocated: Callable[[str], str], now: int) -> None:
        target = tree / self.path
        if self.kind == "folder":
            target.mkdir(exist_ok=True)
        elif self.kind == "link":
            link(self.source, target)
        elif self.kind == "packages":
            shutil.copytree(self.source, target, symlinks=True, copy_function=_hard_link)
        else:
            with suppress(FileNotFoundError, PermissionError):  # the application could not read it either
                shutil.copy(self.source, target)
                if (
                    self.kind == "settings"
                    and (new := relocated(old := os.fsdecode(target.read_bytes()))) != old
                ):
                    target.write_bytes(os.fsencode(new))
                os.utime(target, ns=(self.modified or now, self.modified or now))


class Extras(NamedTuple):
    """This lists what a copy gets besides its revision, and what was too large to copy."""

    entries: list[Extra]
    too_large: list[str]  # these are linked, and not copied

    @property
    def shared(self) -> list[str]:
        """List the folders that are not copied: virtual environments, and what is too large."""
        links = (each for each in self.entries if each.kind == "link" and "node_modules/" not in each.path)
        return [each.path for each in links if each.source.is_absolute()]

    def without(self, is_unwanted: Callable[[str], bool]) -> "Extras":
        entries = [each for each in self.entries if not is_unwanted(each.path)]
        return Extras(entries, [path for path in self.too_large if not is_unwanted(path)])


def extras_in(root: Path, paths: Iterable[str], *, is_from_setup: bool = False) -> Extras:
    """Plan how these paths under `root` get into a copy. The largest are linked until the rest fit."""
    paths = dict.fromkeys(_whole_folder(root, path) for path in paths)
    plans = {path: _within_limits(_Walk(root, is_from_setup).entries(path, root / path)) for path in paths}
    entries: list[Extra] = []
    too_large, size, files = [], 0.0, 0.0
    for path, plan in sorted(plans.items(), key=lambda item: max(_weight(item[1]))):
        own_size, own_files = _weight(plan)
        if max(size + own_size, files + own_files) <= 1:
            entries, size, files = entries + plan, size + own_size, files + own_files
        else:
            entries.append(Extra(path, "link", root / path))
            too_large.append(path)
    return Extras(entries, too_large)


def _whole_folder(root: Path, path: str) -> str:
    """Git lists a folder's contents one by one if the rule that ignores them lies inside it."""
    folders = folders_above(posixpath.dirname(path))[:-1]
    whole = (f for f in reversed(folders) if f.endswith("node_modules") or is_environment(root / f))
    return next(whole, path)


def _weight(entries: list[Extra]) -> tuple[float, float]:
    """Measure the bytes and the files to be copied, each as a share of its limit."""
    copied = [each for each in entries if each.kind != "link"]
    return sum(each.size for each in copied) / MOST_BYTES, len(copied) / MOST_FILES


def _within_limits(entries: Iterator[Extra]) -> list[Extra]:
    """Stop listing once the limit is passed, since a data folder may hold millions of files."""
    found, copied = [], 0
    for each in entries:
        found.append(each)
        if (copied := copied + (each.kind != "link")) > MOST_FILES:
            break
    return found


class _Walk:
    def __init__(self, root: Path, is_from_setup: bool) -> None:
        self._root, self._is_from_setup = root, is_from_setup

    def entries(self, path: str, source: Path, *, is_top: bool = True) -> Iterator[Extra]:
        if not (is_worth_copying(path) and source.exists()):
            return
        real = source.resolve() if source.is_symlink() else source
        if real != source and real.is_relative_to(self._root):
            yield self._inner_link(path, real)
        elif (real != source and not is_top) or is_environment(real):
            yield Extra(path, "link", real)
        elif real.is_dir() and source.name == "node_modules":
            is_own = self._is_from_setup and real == source
            yield from [Extra(path, "packages", real)] if is_own else self._mirror(path, real)
        elif real.is_dir():
            yield Extra(path, "folder", real)
            for child in _children(real):
                yield from self.entries(f"{path}/{child.name}", child, is_top=False)
        elif real.is_file():
            status = real.stat()
            is_settings = is_dotenv(path) or path.endswith(_SETTINGS_SUFFIXES)
            kind: Literal["file", "settings"] = (
                "settings" if is_settings and status.st_size < LARGEST_SETTINGS_FILE else "file"
            )
            yield Extra(path, kind, real, status.st_size, 0 if self._is_from_setup else status.st_mtime_ns)

    def _mirror(self, path: str, folder: Path) -> Iterator[Extra]:
        """Link each package. A workspace's own packages must lead into the copy, and not the checkout."""
        yield Extra(path, "folder", folder)
        for package in _children(folder):
            own, real = f"{path}/{package.name}", package.resolve()
            if real == package and package.is_dir() and package.name.startswith(("@", ".bin")):
                yield from self._mirror(own, package)
            elif real.is_relative_to(self._root) and "node_modules" not in real.relative_to(self._root).parts:
                yield self._inner_link(own, real)
            elif real == package and package.is_file():
                yield from self.entries(own, package)
            elif real.exists() and is_worth_copying(own):
                yield Extra(own, "link", package)

    def _inner_link(self, path: str, real: Path) -> Extra:
        target = relative_to(posixpath.dirname(path), real.relative_to(self._root).as_posix())
        return Extra(path, "link", Path(target))


def is_environment(folder: Path) -> bool:
    """Say whether this is a Python environment, which only works at the place where it was made."""
    return folder.is_dir() and any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta"))


def is_under(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def _children(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _hard_link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # another disk, or one that has no hard links
        shutil.copy2(source, target)
