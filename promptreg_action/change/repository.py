"""Runs git. Only commands are used: GitPython's object API misreads hooks' temporary indexes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from promptreg_action.errors import UserError


class GitError(UserError):
    pass


class Repository:
    def __init__(self, start: Path) -> None:
        try:
            import git
        except ImportError as error:
            raise UserError("the git program was not found", "Install git and put it on PATH.") from error

        self.start = start.resolve()
        self.blobs: dict[tuple[str, str], bytes] = {}  # by path and id; most are the same on both sides
        self.login: Mapping[str, str] = {}  # variables that sign git in, for a clone that kept no credentials
        self._git = git.Git(start)
        try:
            places = self.text("rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir").splitlines()
        except GitError as error:
            raise UserError(error.problem, "Run promptreg inside a git working tree.") from error
        # All linked worktrees share the common folder.
        self.root, self._own_folder, self.common_folder = ((self.start / each).resolve() for each in places)
        self._git = git.Git(self.root)

    def run(self, *arguments: str, success: tuple[int, ...] = (0,), **options: Any) -> bytes:
        """Under LFS or in a partial clone, any command may fetch. One that fails is tried again signed in."""
        environment = {"GIT_TERMINAL_PROMPT": "0"} if self.login else {}
        environment |= options.pop("env", {})
        for login in ({}, self.login) if self.login else ({},):
            if "istream" in options:
                options["istream"].seek(0)
            status, output, complaint = self._git.execute(
                ["git", *arguments],
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                env={**environment, **login},
                **options,
            )
            if status in success:
                return bytes(output)
        raise GitError(
            f"git {arguments[0]} failed: {complaint.strip()}", "Fix what git reports, and run again."
        )

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).rstrip("\r\n")

    def records(self, *arguments: str, **options: Any) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.run(*arguments, **options)).split("\0")[:-1]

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
        """From the commit itself: to every other command, a shallow clone's oldest commit has none."""
        header = self.text("cat-file", "commit", commit).partition("\n\n")[0]
        return [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]

    def merging_commits(self) -> list[str]:
        """The other parents of a merge in progress."""
        merge_head = self._own_folder / "MERGE_HEAD"
        return merge_head.read_text(encoding="ascii").split() if merge_head.is_file() else []

    def tracks_a_virtualenv(self) -> bool:
        return bool(
            self.run(
                "ls-files",
                "--",
                *(f":(glob,icase)**/{n}{end}" for n in ("venv", ".venv") for end in ("", "/bin/python*")),
            )
        )

    def unpushed(self, remote: str, pushed: str) -> list[str]:
        """The local branches and tags that hold commits which neither the remote nor that revision has."""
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
        """The repository path of a file named from the starting folder, or None if it is outside."""
        absolute = (self.start / path).parent.resolve() / path.name
        return absolute.relative_to(self.root).as_posix() if absolute.is_relative_to(self.root) else None
