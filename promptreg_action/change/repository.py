"""Runs git. Only commands are used: GitPython's object API misreads hooks' temporary indexes."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from promptreg_action.errors import UserError


class GitError(UserError):
    """A git command failed."""


class Repository:
    """This runs git's commands in one repository."""

    def __init__(self, start: Path, *, is_submodule: bool = False) -> None:
        try:
            import git
        except ImportError as error:
            raise UserError("the git program was not found", "Install git and put it on PATH.") from error

        self.start = start.resolve()
        self.blobs: dict[tuple[str, str], bytes] = {}  # by path and id; most are the same on both sides
        self.login: Mapping[str, str] = {}  # variables that sign git in, for a clone that kept no credentials
        self.on_close = ExitStack()
        # A hook's variables are about the outer repository.
        own = {"GIT_DIR": str(self.start / ".git"), "GIT_WORK_TREE": str(self.start)}
        self._environment = own if is_submodule else {}
        self._submodules: dict[str, Repository | None] = {}
        self._git = git.Git(start)
        try:
            places = self.text("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir").splitlines()
        except GitError as error:
            raise UserError(error.problem, "Run promptreg inside a git working tree.") from error
        # All linked worktrees share the common folder.
        self.root, self.git_folder, self.common_folder = ((self.start / each).resolve() for each in places)
        self._git = git.Git(self.root)
        self._environment |= {"GIT_INDEX_FILE": str(self.git_folder / "index")} if is_submodule else {}

    def run(
        self,
        *arguments: str,
        success: tuple[int, ...] = (0,),
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
    ) -> bytes:
        """Run git. Any command may fetch under LFS or in a partial clone, so a failure is retried."""
        environment = {
            **self._environment,
            **({"GIT_TERMINAL_PROMPT": "0"} if self.login else {}),
            **(env or {}),
        }
        for login in ({}, self.login) if self.login else ({},):
            with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as stream:
                if stdin:
                    stream.write(stdin)
                    stream.seek(0)
                status, output, complaint = self._git.execute(
                    ["git", *arguments],
                    istream=stream,
                    with_extended_output=True,
                    with_exceptions=False,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                    env={**environment, **login},
                )
            if status in success:
                return bytes(output)
        command = next(
            word for n, word in enumerate(arguments) if not {word, arguments[n - 1]} & {"-c", "-C"}
        )
        raise GitError(f"git {command} failed: {complaint.strip()}", "Fix what git reports, and run again.")

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).rstrip("\r\n")

    def records(self, *arguments: str, **options: Any) -> list[str]:
        """Give the output of a command that was given -z."""
        return os.fsdecode(self.run(*arguments, **options)).split("\0")[:-1]

    def submodule(self, path: str) -> "Repository | None":
        """Open a submodule. Returns None if it is not checked out."""
        if path not in self._submodules:
            is_there = (self.root / path / ".git").exists()
            self._submodules[path] = inner = (
                Repository(self.root / path, is_submodule=True) if is_there else None
            )
            if inner:
                inner.login = self.login
        return self._submodules[path]

    def prefetch(self, blobs: set[str]) -> None:
        """Fetch missing blobs together. In a partial clone, git would fetch each by itself."""
        if self._promisor and len(blobs) > 1:
            held = self.text("cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objectname)")
            if missing := blobs.difference(held.split()):
                options = (
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--recurse-submodules=no",
                    "--stdin",
                )
                fetch = (
                    "-c",
                    "fetch.negotiationAlgorithm=noop",
                    "fetch",
                    self._promisor,
                    "--filter=blob:none",
                )
                with suppress(GitError):  # whoever needs one will report it
                    self.run(*fetch, *options, stdin="\n".join(missing).encode())

    @cached_property
    def _promisor(self) -> str:
        key = os.fsdecode(
            self.run("config", "--get-regexp", r"^remote\..*\.promisor$", "true", success=(0, 1))
        )
        return key.partition(".")[2].partition(".promisor")[0]

    def find_commit(self, revision: str) -> str | None:
        try:
            return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def commit(self, revision: str) -> str:
        if found := self.find_commit(revision):
            return found
        raise UserError(
            f"git knows no commit called '{revision}'",
            "Check the name; in a fresh or shallow clone, fetch it first.",
        )

    def merge_base(self, first: str, second: str) -> str:
        commits = self.commit(first), self.commit(second)
        try:
            return self.text("merge-base", *commits)
        except GitError as error:
            raise UserError(
                f"'{first}' and '{second}' have no common ancestor here",
                "In a shallow clone, run `git fetch --unshallow`. "
                "To compare two commits as they are, use `promptreg compare`.",
            ) from error

    def parents(self, commit: str) -> list[str]:
        """Read the parents from the commit itself.

        Other commands say that a shallow clone's oldest has none.
        """
        header = self.text("cat-file", "commit", commit).partition("\n\n")[0]
        return [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]

    def merging_commits(self) -> list[str]:
        """Give the other parents of a merge in progress."""
        merge_head = self.git_folder / "MERGE_HEAD"
        return merge_head.read_text(encoding="ascii").split() if merge_head.is_file() else []

    @cached_property
    def tracks_a_virtualenv(self) -> bool:
        paths = (f":(glob,icase)**/{n}{end}" for n in ("venv", ".venv") for end in ("", "/bin/python*"))
        return bool(self.run("ls-files", "--", *paths))

    def unpushed(self, remote: str, pushed: str) -> list[str]:
        """List the local refs with commits that neither the remote nor that revision has."""
        ahead = set(
            self.text("rev-list", "--branches", "--tags", "--not", f"--remotes={remote}", pushed).split()
        )
        refs = self.text(
            "for-each-ref",
            "--format=%(refname:short) %(objectname) %(*objectname)",
            "refs/heads",
            "refs/tags",
        )
        return [name for name, *commits in map(str.split, refs.splitlines()) if ahead.intersection(commits)]

    def relative(self, path: Path) -> str | None:
        """Give the repository path of a file named from the starting folder, or None if it is outside."""
        absolute = (self.start / path).parent.resolve() / path.name
        return absolute.relative_to(self.root).as_posix() if absolute.is_relative_to(self.root) else None
