"""What `replay` and `trace` share: the runs that the cache and the committed recordings hold."""

from __future__ import annotations

import argparse

from promptreg_action.change.change import Change
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import at_commit, empty, working_tree
from promptreg_action.cli import setup
from promptreg_action.comparison.lookup import find_case
from promptreg_action.comparison.planning import Planner
from promptreg_action.comparison.plans import Plan
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.recordings import read_recording, recording_path
from promptreg_action.engine.store import Store


class Recorded:
    def __init__(self, repo: Repository, store: Store, arguments: argparse.Namespace) -> None:
        self.cache = Cache(store)
        self._repo, self._only = repo, arguments.suite
        self._tree = working_tree(repo)
        self._config_path = setup.config_path(repo, arguments.config, self._tree)
        for name in self._planner(None).suites if arguments.offline else ():
            self.cache.take_in(read_recording(self._tree, recording_path(self._config_path, name)))

    def _planner(self, revision: str | None) -> Planner:
        repo = self._repo
        commit = repo.commit(revision) if revision else repo.find_commit("HEAD")
        baseline = at_commit(repo, commit, revision or "HEAD") if commit else empty(repo)
        return Planner(Change(baseline, self._tree), self._config_path, self.cache)

    def case(self, name: str, revision: str | None) -> tuple[Plan, int]:
        """A plan from that revision to the working tree, and the case's place in it."""
        planner = self._planner(revision)
        draft, index = find_case(name, planner.drafts(self._only))
        return planner.complete(draft), index
