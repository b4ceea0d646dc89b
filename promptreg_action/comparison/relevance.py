"""Decides whether a change touches a suite."""

from promptreg_action.change.change import Change
from promptreg_action.change.scope import INCOMPLETE
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.sandbox.dependencies import Dependencies
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import suite_origins, written_suite
from promptreg_action.suite.pins import pin_path


def code_dependencies(variant: Variant, record: FileRecord) -> Dependencies:
    """Give what the variant's provider, check functions and judge depend on."""
    responders = [variant.responder, *map(variant.function, (variant.host or variant).function_names)]
    paths = frozenset[str]().union(*map(record.code_files, responders))
    if judge := variant.judge:
        paths |= record.code_files(judge.responder) | judge.files.opened
    if variant.user:
        paths |= record.code_files(variant.user)
    may_read_more = INCOMPLETE in record.code_files(variant.responder)
    return Dependencies(
        paths, frozenset(variant.responder.watch), frozenset([variant.scope] if may_read_more else [])
    )


def dependencies_of(variant: Variant, record: FileRecord) -> Dependencies:
    """Give all that may matter to the suite. This is complete once the variant has rendered its cases."""
    paths = frozenset({*variant.prompt_files(), *variant.case_files.opened, pin_path(variant.origin)})
    scopes = frozenset([variant.scope] if variant.runs_code else [])
    return Dependencies(paths, frozenset(variant.golden_files), scopes).joined(
        code_dependencies(variant, record)
    )


def is_touched(variant: Variant, change: Change, record: FileRecord) -> bool:
    """Say whether something changed that the suite is known to read."""
    return not any(_same_in(parent, variant, record) for parent in (change.baseline, *change.merging))


def files_in_doubt(variant: Variant, change: Change) -> list[str]:
    """Give the changed files that the suite's code may read."""
    if not variant.runs_code:
        return []
    return min(
        (variant.scope.changed(parent, variant.snapshot) for parent in (change.baseline, *change.merging)),
        key=len,
    )


def _same_in(parent: Snapshot, variant: Variant, record: FileRecord) -> bool:
    try:
        earlier = suite_origins(parent, variant.origin.config_path).get(variant.origin.name)
    except UserError:
        return False
    is_same_suite = earlier is not None and written_suite(earlier) == written_suite(variant.origin)
    known = dependencies_of(variant, record)._replace(scopes=frozenset())
    return is_same_suite and known.are_same_in(parent, variant.snapshot)
