"""What workers and applications have in common: both are the repository's own code, run in a sandbox."""

import posixpath
import shlex
from collections.abc import Iterable
from functools import cached_property

from promptreg_action.change.paths import join_inside
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.providers.base import Answerer
from promptreg_action.records import Refusal
from promptreg_action.sandbox.packages import dependency_files, language_of
from promptreg_action.sandbox.sandbox import Sandbox
from promptreg_action.sandbox.script_imports import files_imported_by, paths_named_in


class OwnCode(Answerer):
    """This is the base of the answerers that run the repository's code."""

    default_concurrency = 4
    runs_repository_code = True
    _is_prepared = False
    _files_read: frozenset[str] = frozenset()

    @cached_property
    def sandbox(self) -> Sandbox:
        """Give an empty sandbox, which `prepare` replaces."""
        return Sandbox(self.snapshot, [self.origin.folder])

    def files_to_run(self) -> Snapshot:
        """Give the files that its copies are made from. Raises Refusal."""
        return self.snapshot

    def begin(self) -> None:
        """Prepare the sandbox. Raises Refusal if the code cannot run, and UserError if `setup` fails."""
        self.sandbox.prepare(self.settings.setup, {}, [])

    def identity(self) -> list[object]:
        return [*super().identity(), self.origin.folder, *filter(None, [self.settings.setup])]

    @cached_property
    def words(self) -> list[str]:
        try:
            words = shlex.split(self.settings.name)
        except ValueError as error:
            raise self.refusal(
                f"cannot read the command: {error}", "Quote it as for a POSIX shell."
            ) from error
        if not words:
            raise self.refusal("the command is empty", "Name the program to run.")
        return words

    def files_named_in(self, words: Iterable[str]) -> set[str]:
        paths = (join_inside(self.origin.folder, word.rpartition("=")[2]) for word in words)
        return {file for path in paths if path for file in files_imported_by(self.snapshot, path)}

    def settings_with_paths(self) -> list[str]:
        return [self.settings.name, self.settings.setup or ""]

    @cached_property
    def _named_paths(self) -> set[str]:
        return paths_named_in(self.snapshot, self.origin.folder, self.settings_with_paths())

    def named_paths(self) -> set[str]:
        return self._named_paths

    @cached_property
    def folders(self) -> list[str]:
        """Give the folders of the paths that the settings name, and then the config's."""
        named = (
            posixpath.dirname(p) if p in self.snapshot.entries else p for p in sorted(self.named_paths())
        )
        return list(dict.fromkeys([*("" if each == "." else each for each in named), self.origin.folder]))

    @cached_property
    def language(self) -> str | None:
        return "python" if self.settings.provider == "python" else language_of(self.words)

    @cached_property
    def _dependency_files(self) -> list[str]:
        return dependency_files(self.snapshot, self.folders, self.language)

    def dependency_files(self) -> list[str]:
        return self._dependency_files

    def files_read(self) -> frozenset[str]:
        if self._is_prepared and not (seen := self.sandbox.files_read()) <= self._files_read:
            self._files_read |= seen
        return self._files_read

    def prepare(self) -> None:
        if self._is_prepared:
            return
        self.sandbox = Sandbox(self.files_to_run(), [self.origin.folder, *self.folders])
        self._is_prepared = True
        try:
            self._files_read |= set(self.dependency_files())
            self.begin()
        except Refusal:
            self.close()
            raise
        except UserError as error:
            self.close()
            raise self.refusal(error.problem, error.remedy, "setup") from error

    def close(self) -> None:
        if self._is_prepared:
            self.sandbox.close()
            self.files_read()
            self._is_prepared = False
