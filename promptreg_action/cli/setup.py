"""Assembles what the commands share: the config's path, the cache and the progress bar."""

from __future__ import annotations

import argparse
import posixpath
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING

from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot, working_tree
from promptreg_action.engine.store import Store, cache_path
from promptreg_action.errors import UserError

if TYPE_CHECKING:
    from promptreg_action.change.change import Change
    from promptreg_action.comparison.sides import Side
    from promptreg_action.engine.collect import Collector
    from promptreg_action.phrase import Phrase

CONFIG_NAME = "promptreg.yaml"


def config_path(repo: Repository, given: str | None, *snapshots: Snapshot) -> str:
    """The one given; else the one at the root; else the nearest above the current folder."""
    if given is not None:
        path = repo.relative(Path(given))
        if path is None:
            raise UserError(
                f"the config '{given}' is outside the repository", "Run promptreg in its repository."
            )
        return posixpath.join(path, CONFIG_NAME).removeprefix("./") if (repo.root / path).is_dir() else path
    nearby = (repo.relative(folder / CONFIG_NAME) for folder in (repo.start, *repo.start.parents))
    for path in filter(None, (CONFIG_NAME, *nearby)):
        if (repo.root / path).is_file() or any(snapshot.exists(path) for snapshot in snapshots):
            return path
    misspelt = (repo.root / "promptreg.yml").is_file()
    raise UserError(
        f"there is no {CONFIG_NAME} at the root of {repo.root}",
        f"Rename promptreg.yml to {CONFIG_NAME}."
        if misspelt
        else "Run `promptreg init` to write one, or name yours with --config.",
    )


def open_store(repo: Repository, arguments: argparse.Namespace) -> AbstractContextManager[Store]:
    return closing(Store(None if arguments.no_cache or arguments.offline else cache_path(repo)))


def collector(store: Store, *, offline: bool = False) -> Collector:
    from promptreg_action.cli.progress import progress
    from promptreg_action.engine.cache import Cache
    from promptreg_action.engine.collect import Collector

    return Collector(Cache(store), progress, offline=offline)


def take_in_answers(collector: Collector, change: Change, arguments: argparse.Namespace) -> list[Phrase]:
    if not arguments.answers:
        return []
    from promptreg_action.cli.shards import take_in

    return take_in(arguments.answers, collector.cache, change.candidate)


def only_side(repo: Repository, arguments: argparse.Namespace) -> Side:
    """For a command that works on one suite, as the working tree has it."""
    from promptreg_action.comparison.sides import Side
    from promptreg_action.suite.config import choose_suites, load_suites

    snapshot = working_tree(repo)
    suite, *others = choose_suites(
        load_suites(snapshot, config_path(repo, arguments.config)), arguments.suite
    )
    if others:
        choices = ", ".join(each.name for each in (suite, *others))
        raise UserError("this works on one suite at a time", f"Choose one with --suite: {choices}.")
    return Side(snapshot, suite.origin, suite.settings)
