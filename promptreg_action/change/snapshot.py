"""A read-only view of the files at a commit, in the index or in the working tree."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from promptreg_action.change.entries import CONFLICT, FILE, SUBMODULE, SYMLINK, Entries, Entry
from promptreg_action.change.paths import glob_regex, is_glob, join_inside
from promptreg_action.change.repository import GitError, Repository
from promptreg_action.digest import digest
from promptreg_action.errors import Place, UserError

MAX_LINKS = 40
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_EMPTY_BLOBS = ("e69de29bb2d1d6434b8b29ae775ad8c2", "473a0f4c3be8a93681a267e3b1e9a7dc")  # SHA-1, SHA-256


@dataclass(frozen=True)
class Snapshot:
    """A snapshot holds the files of one revision. Snapshots are equal by content, whatever their labels."""

    repo: Repository
    kind: Literal["commit", "index", "worktree", "empty"] = field(compare=False)
    label: str = field(compare=False)
    entries: Entries = field(hash=False)
    commit: str | None = field(default=None, compare=False)
    overlay: Mapping[str, bytes] = field(default_factory=dict, hash=False)
    is_untrusted: bool = False  # then its code must not build a prompt
    _disk_contents: dict[tuple[str, str], bytes] = field(default_factory=dict, compare=False)
    _disk_blobs: dict[str, str] = field(default_factory=dict, compare=False)

    def with_overlay(self, files: Mapping[str, bytes]) -> Snapshot:
        added = {path: Entry(FILE, None) for path in files}
        return replace(self, entries=self.entries.updated(added), overlay={**self.overlay, **files})

    def with_additions_of(self, other: Snapshot) -> Snapshot:
        """Add the files that only `other` has."""
        return replace(self, entries=other.entries | self.entries)

    def read(self, path: str, most_bytes: int | None = None) -> bytes | None:
        """Give the file as a checkout would hold it, through symlinks; None if there is none."""
        real = self.resolve(path)
        if real is None:
            raise UserError(
                "a symlink here leaves the repository or never ends",
                "Point it at a file in the repository: only those have a committed version.",
                Place(path),
            )
        if real in self.overlay:
            return self.overlay[real]
        entry = self.entries.get(real)
        if entry is None or entry.mode == SUBMODULE:
            return None
        if entry.mode == CONFLICT:
            raise UserError("the file has merge conflicts", "Resolve them and `git add` it.", Place(real))
        held = self.repo.blobs if entry.blob else self._disk_contents
        name = real, entry.blob or ""
        if name not in held:
            if most_bytes and self._size(real, entry) > most_bytes:
                problem = f"the file is larger than the limit of {most_bytes // 10**6} MB"
                raise UserError(problem, "Split it into several.", Place(path))
            held[name] = (
                # --filters gives the real content of files under Git LFS or git-crypt.
                self.repo.run("cat-file", "--filters", f"--path={real}", entry.blob)
                if entry.blob
                else (self.repo.root / real).read_bytes()
            )
        if len(held[name]) < 1024 and held[name].startswith(_LFS_POINTER):
            held[name] = self._from_lfs(real, held[name])
        return held[name]

    def _from_lfs(self, path: str, pointer: bytes) -> bytes:
        """Fetch a file's content in a clone that was made without its LFS content."""
        try:
            content = self.repo.run(
                "lfs", "smudge", "--", path, stdin=pointer, env={"GIT_LFS_SKIP_SMUDGE": "0"}
            )
            why = "git lfs left it as it is"
        except GitError as error:
            content, why = pointer, error.problem.splitlines()[0]
        if content.startswith(_LFS_POINTER):
            problem = f"the file is a Git LFS pointer ({self.label}), and its content cannot be had: {why}"
            raise UserError(problem, "Install git-lfs, and run `git lfs fetch --all`.", Place(path))
        return content

    def _size(self, path: str, entry: Entry) -> int:
        if entry.blob:
            return int(self.repo.text("cat-file", "-s", entry.blob))
        return (self.repo.root / path).stat().st_size

    def exists(self, path: str) -> bool:
        real = self.resolve(path)
        return real is None or real in self.entries

    def fingerprint(self, path: str) -> str | None:
        """Name the file's content. A path that ends in a slash stands for a folder's listing."""
        real = self.resolve(path.rstrip("/"))
        if real is None:
            return "outside"
        if path.endswith("/"):
            prefix = "" if real == "." else f"{real}/"
            names = {name[len(prefix) :].split("/")[0] for name in self.entries if name.startswith(prefix)}
            return digest(sorted(names))
        if real in self.overlay:
            return digest(self.overlay[real].hex())
        entry = self.entries.get(real)
        if entry is None:
            submodule = self.submodule_of(real)
            return self.entries[submodule].blob if submodule else None
        if entry.blob:
            return entry.blob
        if real not in self._disk_blobs:
            # git hashes it, so that line endings and filters count as they would in a commit.
            self._disk_blobs[real] = self.repo.text("hash-object", "--", real)
        return self._disk_blobs[real]

    def contents_of(self, entries: Entries) -> Entries:
        """Give each of these entries a name for its content."""
        unnamed = entries.outside_git()
        plain = [p for p in unnamed if entries[p].mode == FILE and p not in self.overlay and p.isprintable()]
        if batch := [path for path in plain if path not in self._disk_blobs and path[0] != '"']:
            hashes = self.repo.run("hash-object", "--stdin-paths", stdin=os.fsencode("\n".join(batch)))
            self._disk_blobs.update(zip(batch, hashes.decode().split(), strict=True))
        return entries.updated({p: Entry(entries[p].mode, self.fingerprint(p) or "none") for p in unnamed})

    def match(self, pattern: str) -> list[str]:
        if pattern in self.entries and not is_glob(pattern):
            return [pattern]
        regex = glob_regex(pattern)
        return sorted(filter(regex.fullmatch, self.entries)) or self._match_through_link(pattern)

    def _match_through_link(self, pattern: str) -> list[str]:
        real = self.resolve(pattern)
        return self.match(real) if real and real != pattern else []

    def submodule_of(self, path: str) -> str | None:
        while path := posixpath.dirname(path):
            if path in self.entries and self.entries[path].mode == SUBMODULE:
                return path
        return None

    def resolve(self, path: str) -> str | None:
        """Follow every symlink in `path`. Returns None if one leads outside or round in a circle."""
        for _ in range(MAX_LINKS):
            parts = path.split("/")
            prefixes = ("/".join(parts[:length]) for length in range(1, len(parts) + 1))
            link = next((p for p in prefixes if p in self.entries and self.entries[p].mode == SYMLINK), None)
            if link is None:
                return path
            followed = join_inside(posixpath.dirname(link), self._link_target(link) + path[len(link) :])
            if followed is None:
                return None
            path = followed
        return None

    def _link_target(self, link: str) -> str:
        blob = self.entries[link].blob
        if blob is None:
            return os.readlink(self.repo.root / link)
        if (link, blob) not in self.repo.blobs:
            self.repo.blobs[link, blob] = self.repo.run("cat-file", "blob", blob)
        return os.fsdecode(self.repo.blobs[link, blob])


def empty(repo: Repository) -> Snapshot:
    return Snapshot(repo, "empty", "no commit", Entries({}))


def at_commit(repo: Repository, commit: str, label: str | None = None) -> Snapshot:
    return Snapshot(repo, "commit", label or commit[:7], Entries.of_commit(repo, commit), commit)


def head_and_staged(repo: Repository, head: str | None, index: Entries) -> tuple[Snapshot, Snapshot]:
    """HEAD is worked out from the index, which is much quicker to list than a tree."""
    tree = head or repo.text("hash-object", "-t", "tree", os.devnull)

    def differences(option: str) -> dict[str, list[str]]:
        """Give each path's old and new mode, its old and new blob, and the kind of change."""
        plain = ("-z", "--cached", "--no-renames", "--ignore-submodules=none")
        fields = repo.records("diff-index", *plain, option, tree)
        return {path: details[1:].split() for details, path in zip(fields[::2], fields[1::2], strict=True)}

    changed, left_out = differences("--ita-visible-in-index"), set()
    if any(fields[3].startswith(_EMPTY_BLOBS) for fields in changed.values()):
        # `git add -N` leaves an empty entry that will not be committed.
        committed = differences("--ita-invisible-in-index")
        left_out = {path for path in changed if path not in committed or committed[path][4] == "D"}
    undone = {path: Entry(mode, blob) if int(mode) else None for path, (mode, _, blob, *_) in changed.items()}
    candidate = Snapshot(repo, "index", "staged", index.updated(dict.fromkeys(left_out)))
    return Snapshot(repo, "commit", "HEAD", index.updated(undone), head) if head else empty(repo), candidate


def head_and_working_tree(repo: Repository, head: str | None) -> tuple[Snapshot, Snapshot]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor() as pool:
        unstaged = pool.submit(_unstaged_paths, repo)
        baseline, _ = head_and_staged(repo, head, index := Entries.of_index(repo))
        return baseline, _working_tree(repo, index, unstaged.result())


def working_tree(repo: Repository) -> Snapshot:
    return _working_tree(repo, Entries.of_index(repo), _unstaged_paths(repo))


def _unstaged_paths(repo: Repository) -> list[str]:
    # Unlike `git diff` and `git status`, ls-files never rewrites the index.
    return repo.records("ls-files", "-z", "--modified", "--others", "--exclude-standard")


def _working_tree(repo: Repository, index: Entries, unstaged: list[str]) -> Snapshot:
    changes: dict[str, Entry | None] = {}
    for path in unstaged:
        on_disk = repo.root / path
        if on_disk.is_symlink():
            changes[path] = Entry(SYMLINK, None)
        elif on_disk.is_file():
            changes[path] = Entry(FILE, None)
        elif path in index and index[path].mode != SUBMODULE:
            changes[path] = None
        elif path in index and (inner := repo.submodule(path)):
            changes[path] = Entry(SUBMODULE, inner.find_commit("HEAD") or index[path].blob)
    return Snapshot(repo, "worktree", "working tree", index.updated(changes))
