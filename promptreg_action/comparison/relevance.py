"""Decides whether a change touches a suite."""

from contextlib import closing, suppress

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.dependencies import Dependencies
from promptreg_action.engine.variants import Variant
from promptreg_action.errors import UserError
from promptreg_action.suite.config import suite_origins, written_suite


def code_dependencies(variant: Variant, cache: Cache) -> Dependencies:
    """Of its provider, its check functions and its judge."""
    responders = [variant.responder, *map(variant.function, (variant.host or variant).function_names)]
    paths = frozenset[str]().union(*map(cache.code_files, responders))
    if judge := variant.judge:
        paths |= cache.code_files(judge.responder) | judge.files.opened
    return Dependencies(paths, frozenset(variant.responder.watch))


def dependencies_of(variant: Variant, cache: Cache) -> Dependencies:
    """Complete once the variant has rendered its cases."""
    paths = frozenset(variant.prompt_files() | variant.case_files.opened)
    return Dependencies(paths, frozenset(variant.golden_files)).joined(code_dependencies(variant, cache))


def is_touched(variant: Variant, change: Change, cache: Cache, *, may_run_code: bool) -> bool:
    def differs_from_every_parent() -> bool:
        return not any(_same_in(parent, variant, cache) for parent in (change.baseline, *change.merging))

    if differs_from_every_parent():
        return True
    is_python = variant.provider.settings.provider == "python"
    if not (may_run_code and is_python) or cache.has_seen_code_of(variant.responder):
        return False
    # Code can choose its imports and files as it loads. If it will not load, what it read so far counts.
    with closing(variant.provider), suppress(UserError):
        variant.provider.prepare()
    return differs_from_every_parent()


def _same_in(parent: Snapshot, variant: Variant, cache: Cache) -> bool:
    try:
        earlier = suite_origins(parent, variant.origin.config_path).get(variant.origin.name)
    except UserError:
        return False
    is_same_suite = earlier is not None and written_suite(earlier) == written_suite(variant.origin)
    return is_same_suite and dependencies_of(variant, cache).are_same_in(parent, variant.snapshot)
