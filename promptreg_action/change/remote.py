"""Fetches the commits that a CI job's shallow clone lacks. No ref is written."""

import os
import re
import time

from promptreg_action.change.repository import GitError, Repository
from promptreg_action.errors import UserError

SECONDS_BEFORE_LAST_TRY = 3
_DEEPER = ("--deepen=50", "--deepen=500", "--unshallow")


class Remote:
    """This fetches from `origin` only the commits that are asked for."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo

    def commit(self, sha: str) -> str:
        if not self._repo.find_commit(sha):
            self._fetch(*(["--depth=1"] if self._boundary() else []), "origin", sha)
        return self._repo.commit(sha)

    def branch(self, name: str) -> str | None:
        """Give the branch's tip as the remote has it now."""
        return self._tip(f"refs/heads/{name}")

    def revision(self, name: str) -> str:
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
            return self.commit(name)
        short = re.sub("^(origin|refs/heads|refs/tags)/", "", name)
        found = self._repo.find_commit(name) or self.branch(short) or self._tip(f"refs/tags/{short}")
        if found is None:
            raise UserError(
                f"neither the checkout nor origin has '{name}'", "Name a branch, a tag or a full commit id."
            )
        return found

    def merge_base(self, first: str, second: str) -> str | None:
        for deeper in _DEEPER:
            base = self._merge_base_so_far(first, second)
            boundary = self._boundary()
            if not boundary:
                return base
            # Where a line of history is cut off short of the base, a later base may lie behind the cut.
            if base and boundary.isdisjoint(self._repo.text("rev-list", first, second, f"^{base}").split()):
                return base
            self._fetch(deeper, "origin", first, second)
        return self._merge_base_so_far(first, second)

    def _merge_base_so_far(self, first: str, second: str) -> str | None:
        try:
            return self._repo.text("merge-base", first, second)
        except GitError:
            return None

    def _tip(self, ref: str) -> str | None:
        lines = (line.split("\t") for line in self._contact("ls-remote", "origin", ref).splitlines())
        return next((self.commit(sha) for sha, name in lines if name == ref), None)

    def _boundary(self) -> set[str]:
        listing = self._repo.common_folder / "shallow"
        return set(listing.read_text(encoding="ascii").split()) if listing.is_file() else set()

    def _fetch(self, *arguments: str) -> None:
        self._contact("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *arguments)

    def _contact(self, *arguments: str) -> str:
        for pause in (0, SECONDS_BEFORE_LAST_TRY):
            time.sleep(pause)
            try:
                return os.fsdecode(self._repo.run(*arguments, env={"GIT_TERMINAL_PROMPT": "0"}))
            except GitError as error:
                problem = error.problem
        raise GitError(problem, "Give the job `contents: read`, or check out with `fetch-depth: 0`.")
