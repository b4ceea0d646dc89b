"""Decides whether a change touches a suite."""

from __future__ import annotations

from contextlib import closing, suppress

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.dependencies import Dependencies
from promptreg_action.errors import UserError
from promptreg_action.suite.config import suite_origins, written_suite


def footprint_of(side: Side, cache: Cache) -> Dependencies:
    """Complete once the side has rendered its cases."""
    paths = side.prompt_files() | side.case_files.opened | side.code_files(cache) | side.function_files()
    return Dependencies(frozenset(paths), frozenset([*side.golden_files, *side.responder.watch]))


def is_touched(side: Side, change: Change, cache: Cache, *, may_run_code: bool) -> bool:
    def differs_from_every_parent() -> bool:
        return not any(_same_in(parent, side, cache) for parent in (change.baseline, *change.merging))

    if differs_from_every_parent():
        return True
    if (
        may_run_code
        and side.provider.settings.provider == "python"
        and not cache.has_seen_code_of(side.responder)
    ):
        # Code can choose its imports and files as it loads. If it will not load, what it read so far counts.
        with closing(side.provider), suppress(UserError):
            side.provider.prepare()
        return differs_from_every_parent()
    return False


def _same_in(parent: Snapshot, side: Side, cache: Cache) -> bool:
    try:
        earlier = suite_origins(parent, side.origin.config_path).get(side.origin.name)
    except UserError:
        return False
    if earlier is None or written_suite(earlier) != written_suite(side.origin):
        return False
    dependencies = footprint_of(side, cache)
    return dependencies.state(parent) == dependencies.state(side.snapshot)
