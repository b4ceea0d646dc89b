"""The record of which repository files code has read, in this run and in earlier ones."""

from promptreg_action.digest import digest
from promptreg_action.engine.jobs import Responder
from promptreg_action.engine.store import FileSet, Store


class FileRecord:
    """The record holds each set of files from which a responder's code has answered, with fingerprints."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sets: dict[str, dict[str, FileSet]] = {}
        self._named: dict[tuple[Responder, frozenset[str]], tuple[str, FileSet]] = {}

    def sets_of(self, responder: str) -> dict[str, FileSet]:
        if responder not in self._sets:
            self._sets[responder] = self._store.file_sets(responder)
        return self._sets[responder]

    def add(self, responder: str, name: str, files: FileSet, *, keep: bool) -> None:
        self.sets_of(responder)[name] = files
        if keep:
            self._store.put_file_set(responder, name, files)

    def note(self, responder: Responder, paths: frozenset[str]) -> tuple[str, FileSet]:
        """Record that the code read these paths. Returns the set's name and its fingerprints."""
        if (responder, paths) not in self._named:
            files = responder.fingerprints(paths)
            self._named[responder, paths] = digest(files), files
            self.add(responder.name, digest(files), files, keep=True)
        return self._named[responder, paths]

    def read_by_any_revision(self, responder: Responder) -> set[str]:
        return {path for files in self.sets_of(responder.name).values() for path in files}

    def code_files(self, responder: Responder) -> set[str]:
        """List every file that the responder's code is known or likely to read."""
        answerer = responder.answerer
        return answerer.named_files() | answerer.files_read() | self.read_by_any_revision(responder)

    def are_alike(self, first: Responder, second: Responder) -> bool:
        """Say whether the same request would meet the same model and the same code in both."""
        if first.name != second.name:
            return False
        paths = self.code_files(first) | self.code_files(second)
        return first.fingerprints(paths) == second.fingerprints(paths)
