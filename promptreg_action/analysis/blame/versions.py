"""Builds the variants that lie between a baseline and a candidate."""

import posixpath
from collections.abc import Set
from contextlib import suppress
from dataclasses import replace

from promptreg_action.analysis.blame.pieces import FileChange, Piece
from promptreg_action.change.entries import SUBMODULE
from promptreg_action.change.paths import relative_to
from promptreg_action.change.scope import INCOMPLETE
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import suite_origins, variant_settings
from promptreg_action.suite.prompts.literals import DATA_SUFFIXES, differ_only_in_strings, is_program


class Versions:
    """This builds the candidate with any of its change's pieces undone."""

    def __init__(self, baseline: Variant, candidate: Variant, record: FileRecord) -> None:
        self.baseline, self.candidate = baseline, candidate
        self._code = set()
        if candidate.answerer.runs_repository_code and candidate.host is None:
            watched = (
                variant.snapshot.match(p)
                for variant in (baseline, candidate)
                for p in variant.responder.watch
            )
            self._code = record.code_files(baseline.responder).union(
                record.code_files(candidate.responder), *watched
            )
        self._code |= baseline.builders.files() | candidate.builders.files()
        if INCOMPLETE in self._code:
            self._code.update(candidate.scope.changed(baseline.snapshot, candidate.snapshot))
        self.changes = [change for change in self._changes() if change.pieces]
        self.pieces = [piece for change in self.changes for piece in change.pieces]

    def _changes(self) -> list[FileChange]:
        baseline, candidate = self.baseline, self.candidate
        paths = (baseline.files.opened | candidate.files.opened | self._code) - {baseline.prompt_path}
        earlier = {path: self._earlier(path) for path in paths if not path.endswith("/")}
        if candidate.sources:
            earlier[candidate.prompt_path] = baseline.prompt_path
        if _shaping(baseline) != _shaping(candidate):
            earlier[candidate.origin.config_path] = baseline.origin.config_path
        changes = {}
        for path, was in sorted(earlier.items()):
            if baseline.snapshot.fingerprint(was) != candidate.snapshot.fingerprint(path):
                with suppress(UserError):  # a link that leaves the repository has no versions
                    real = candidate.snapshot.resolve(path) or path
                    old, new = baseline.snapshot.read(was) or b"", candidate.snapshot.read(path)
                    is_template = path in baseline.files.opened | candidate.files.opened
                    is_template &= path not in baseline.builders.files() | candidate.builders.files()
                    is_text = (
                        _is_only_text(path, old, new or b"")
                        and path not in candidate.answerer.dependency_files()
                    )
                    may_split = is_template or path not in self._code or is_text
                    changes[real] = FileChange(real, old, new, may_split=may_split)
        return list(changes.values())

    @property
    def submodules(self) -> list[str]:
        """List the submodules that changed. They have no pieces."""
        old, new = self.baseline.snapshot.entries, self.candidate.snapshot.entries
        return [path for path in new.with_mode(SUBMODULE) if self._code and old.get(path) != new[path]]

    def _earlier(self, path: str) -> str:
        """Give the file's path in the baseline, even if the whole project has moved."""
        if self.baseline.snapshot.exists(path):
            return path
        within = relative_to(self.candidate.origin.folder, path)
        return posixpath.normpath(posixpath.join(self.baseline.origin.folder, within))

    def files(self, undone: Set[Piece]) -> dict[str, bytes]:
        return {c.path: c.without(undone) for c in self.changes if not undone.isdisjoint(c.pieces)}

    def variant(self, undone: Set[Piece]) -> Variant:
        """Build the candidate without these pieces. Raises UserError if that version does not load."""
        candidate, files = self.candidate, self.files(undone)
        programs = (c for c in self.changes if c.path in files.keys() & self._code and is_program(c.path))
        # An undone piece may have held a quotation mark.
        if any(files[c.path] != c.old and not _is_only_text(c.path, c.old, files[c.path]) for c in programs):
            raise UserError("the code is neither side's", "")
        snapshot, watched = candidate.snapshot.with_overlay(files), tuple(candidate.responder.watch)
        variant = replace(candidate, snapshot=snapshot, prompt_file=candidate.prompt_path, watched=watched)
        variant = replace(variant, shared_stubs=candidate.stubs)  # which undoing the config must not remove
        variant.check_stubs_against(candidate)
        if candidate.origin.config_path in files:
            origins = suite_origins(snapshot, candidate.origin.config_path)
            if origin := origins.get(candidate.origin.name) or origins.get(self.baseline.origin.name):
                settings = variant_settings(origin).with_limits_of(candidate.settings)
                variant = replace(variant, origin=origin, settings=settings)
            # A mixture could send one server's key to the other, or run a command that nobody wrote.
            if not origin or _destination(variant) not in map(_destination, (self.baseline, candidate)):
                raise UserError("the settings are neither side's", "")
        # A host spares starting the same workers again.
        is_same_subject = variant.model == candidate.model and _destination(variant) == _destination(
            candidate
        )
        is_same_provider = is_same_subject and self._code.isdisjoint(files)
        return replace(variant, host=candidate.host or candidate) if is_same_provider else variant


def _shaping(variant: Variant) -> tuple[object, ...]:
    return variant.settings.model, variant.settings.code, variant.settings.template, variant.settings.vars


def _destination(variant: Variant) -> tuple[str | None, ...]:
    model, settings = variant.settings.model, variant.settings
    return (
        model.provider,
        model.name,
        model.base_url,
        model.api_key_env,
        repr([settings.prompt, settings.code]),
    )


def _is_only_text(path: str, old: bytes, new: bytes) -> bool:
    """Half an edit to a program is a program that nobody wrote, and is never run."""
    return (
        differ_only_in_strings(path, old, new) if is_program(path) else path.lower().endswith(DATA_SUFFIXES)
    )
