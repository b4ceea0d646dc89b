"""Finds, from the files alone, packages and builds that exist once and that both sides would use."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, listed
from promptreg_action.sandbox.packages import changed_packages, dependency_files, language_of
from promptreg_action.sandbox.reads import looks_built
from promptreg_action.subjects.base import Sides
from promptreg_action.verdict.findings import Finding
from promptreg_action.verdict.verdicts import Verdict

_SOURCE = re.compile(r".*\.(?:[cm]?[jt]sx?|go|rs|java|kt|cs|c|cpp)")
BUILD_IT = Phrase("Give the suite a `setup` command that builds it.")


def shared_packages_problem(old: Snapshot, new: Snapshot, manifests: Iterable[str]) -> UserError | None:
    """The checkout holds one version of each package, which is taken to be the later one's."""
    for path in manifests:
        if names := changed_packages(old, new, path):
            problem = (
                f"{path} changes the version of {listed(names, 3)}, and only one is installed; "
                "give the suite a `setup` command, so that each side installs its own"
            )
            return UserError(problem, "See docs/isolation.md.")
    return None


def shared_code_findings(sides: Sides, files_read: Iterable[str]) -> Iterator[Finding]:
    """`files_read` are the candidate's, without those that it rebuilt."""
    new, files_read = sides.candidate.definition, sorted(files_read)
    if new.model.setup or not sides.changed:
        return
    ignored = (p for p in files_read if not new.snapshot.exists(p) and (new.snapshot.repo.root / p).is_file())
    if any(map(_SOURCE.fullmatch, sides.changed)) and (path := next(filter(looks_built, ignored), None)):
        finding = Phrase("Both sides ran the same {}, which git ignores, so the change was not tested.", path)
        yield Finding(Verdict.INCONCLUSIVE, finding, BUILD_IT)
    if not sides.baseline or sides.baseline.definition.model.setup:
        return
    # A command such as `make dev` does not show where the code is. The files that it read do.
    read = sides.candidate.subject.responder.answerer.files_read()
    programs = {(posixpath.dirname(p), language_of([p])) for p in read if p in new.snapshot.entries}
    for language in {language for _, language in programs if language}:
        manifests = dependency_files(new.snapshot, (f for f, own in programs if own == language), language)
        if error := shared_packages_problem(sides.baseline.definition.snapshot, new.snapshot, manifests):
            yield Finding(Verdict.INCONCLUSIVE, Phrase("{}.", error.problem), Phrase(error.remedy))
