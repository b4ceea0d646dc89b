"""Finds what a suite was before the change."""

import posixpath
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot, at_commit
from promptreg_action.errors import UserError
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import Origin, suite_origins, variant_settings
from promptreg_action.suite.prompts.sources import first_path
from promptreg_action.suite.provider_registry import HOSTED

COMMITS_SEARCHED_FOR_A_WORKING_CONFIG = 20


class Baseline(NamedTuple):
    """A baseline is the suite's earlier variant, or the reason why it does not load."""

    variant: Variant | None
    error: UserError | None = None  # it cannot run, so only its cached answers count
    is_adopted: bool = False  # the prompt is older than the suite, and borrows the suite's settings


def earlier_suites(change: Change, config_path: str) -> dict[str, Origin]:
    path = change.path_before(config_path)
    return suite_origins(change.baseline, path) if path else {}


def earlier_origin(change: Change, candidate: Variant, current_names: Collection[str]) -> Origin | None:
    """Find the earlier suite by name, or else by prompt, which is how a renamed suite is known."""
    earlier = earlier_suites(change, candidate.origin.config_path)
    if candidate.origin.name in earlier:
        return earlier[candidate.origin.name]
    prompt = change.path_before(candidate.prompt_path)
    gone = (origin for name, origin in earlier.items() if name not in current_names)
    return next((origin for origin in gone if prompt and first_path(origin) == prompt), None)


def find_baseline(change: Change, candidate: Variant, current_names: Collection[str]) -> Baseline | None:
    """Find what the candidate is compared with. Returns None if the prompt is new."""
    try:
        origin = earlier_origin(change, candidate, current_names)
        if origin is not None:
            is_alike = origin.name == candidate.origin.name and change.keeps(candidate.origin.config_path)
            now = candidate.settings
            own = now if is_alike else variant_settings(origin)
            snapshot = _with_new_scripts(change, candidate.origin.folder, own.commands_borrowed_from(now))
            return Baseline(Variant(snapshot, origin, own if is_alike else own.with_limits_of(now)))
    except UserError as error:
        if change.path_before(candidate.prompt_path) is None:
            return None
        return Baseline(_last_working_variant(change, candidate), error)
    prompt_path = change.path_before(candidate.prompt_path)
    if any(map(change.baseline.exists, candidate.subject.entry_files())):
        prompt_path = candidate.prompt_path  # the code is older than its config
    if prompt_path is None:
        return None
    snapshot = change.baseline
    if candidate.settings.model.provider not in HOSTED:
        # The adapter or model folder usually arrives together with the suite.
        snapshot = snapshot.with_additions_of(change.candidate)
    return Baseline(Variant(snapshot, candidate.origin, candidate.settings, prompt_path), is_adopted=True)


def _with_new_scripts(change: Change, folder: str, commands: list[str]) -> Snapshot:
    """Give the baseline the new files that a command needs, if it is given that command."""
    snapshot, pending = change.baseline, [(folder, text) for text in commands]
    while pending:
        from promptreg_action.sandbox.script_imports import paths_named_in

        place, text = pending.pop()
        named = {path for each in {folder, place} for path in paths_named_in(change.candidate, each, [text])}
        new = change.candidate.entries.at(path for path in named if path not in snapshot.entries)
        snapshot = replace(snapshot, entries=snapshot.entries | new)
        pending += [(posixpath.dirname(p), (snapshot.read(p) or b"").decode(errors="replace")) for p in new]
    return snapshot


def _last_working_variant(change: Change, candidate: Variant) -> Variant | None:
    """Load the baseline's files under the last settings that loaded, which made any cached answers."""
    baseline: Snapshot = change.baseline
    path = change.path_before(candidate.origin.config_path)
    limit = f"--max-count={COMMITS_SEARCHED_FOR_A_WORKING_CONFIG}"
    for commit in baseline.repo.text(
        "rev-list", limit, str(baseline.commit), "--", f":(literal){path}"
    ).split():
        with suppress(UserError, KeyError):
            origin = suite_origins(at_commit(baseline.repo, commit), str(path))[candidate.origin.name]
            return Variant(baseline, origin, variant_settings(origin))
    return None
