"""Follows a suite back through its commits, and judges each against the one before on today's cases."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.scope import INCOMPLETE
from promptreg_action.change.snapshot import at_commit
from promptreg_action.comparison.baselines import Baseline, find_baseline
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.sides import Side, earlier_side
from promptreg_action.engine.file_record import FileRecord
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.report.model import History, Report, Revision, SuiteReport
from promptreg_action.suite.pins import read_pin
from promptreg_action.verdict.falls import PIN_SAMPLES


class Version(NamedTuple):
    """A version is the suite at one past commit."""

    commit: str
    side: Side | None  # None if it does not load
    error: UserError | None = None


def versions_of(today: Comparison, start: str, most: int, record: FileRecord) -> list[Version]:
    """List the versions, oldest first. Of commits that send the same requests, the first stands for all."""
    kept: list[Version] = []
    for version in _going_back(today, start, record):
        later = kept[-1].side if kept else None
        if kept and (
            _against(today, later, version.side, record).sends_the_same(record) if later else not version.side
        ):
            kept[-1] = version
        elif len(kept) == most:
            break
        else:
            kept.append(version)
    return kept[::-1]


def _going_back(today: Comparison, start: str, record: FileRecord) -> Iterator[Version]:
    repo, later = today.reference.snapshot.repo, today.reference
    commit: str | None = start
    while commit and (found := find_baseline(Change(at_commit(repo, commit), later.snapshot), later, ())):
        side, error, later = None, found.error, found.variant or later
        try:
            later = later.guarded_like(today.reference)
            side = None if error else earlier_side(later, today.candidate, today.reference, record)
        except UserError as unloadable:
            error = unloadable
        paths = {later.origin.config_path, later.prompt_path, *later.prompt_files()}
        pathspecs = [f":(literal){path}" for path in paths | record.code_files(later.responder)]
        pathspecs += [f":(glob){pattern}" for pattern in later.watch]
        if INCOMPLETE in record.code_files(later.responder):
            pathspecs += [f":(literal){path}" for path in later.scope.included]
        commit = repo.text("rev-list", "--first-parent", "--max-count=1", commit, "--", *pathspecs) or commit
        yield Version(commit, side, error)
        commit = repo.find_commit(f"{commit}^")


def _against(today: Comparison, side: Side, previous: Side | None, record: FileRecord) -> Comparison:
    candidate = Side.of(side.variant, [task.case for task in side.tasks])
    comparison = replace(today, candidate=candidate).against(previous and Baseline(previous.variant), record)
    if baseline := comparison.baseline:  # only today's checks count, and not those of its own time
        tasks = [task._replace(earlier=None) for task in baseline.tasks]
        return replace(comparison, baseline=baseline._replace(tasks=tasks))
    return comparison


def history(
    today: Comparison,
    versions: Sequence[Version],
    record: FileRecord,
    evaluate: Callable[[Comparison], SuiteReport],
) -> History:
    reports, subjects, remarks = [], [], []
    previous, refusal, pin = None, None, read_pin(today.reference.snapshot, today.reference.origin)
    for version in versions:
        suite, error = None, version.error
        try:
            suite = version.side and evaluate(
                _against(today, version.side, previous and previous.side, record)
            )
        except UserError as refused:
            error = refusal = refused
        if suite is None or suite.decision is None:
            reason = error or (suite and suite.not_evaluated)
            remarks.append(
                Phrase("{} is left out, since it does not run: {}", version.commit[:7], str(reason))
            )
            continue
        before = Revision(previous.commit[:7], previous.commit) if previous else Revision("nothing")
        reports.append(Report([suite], before, Revision(version.commit[:7], version.commit)))
        show = ("show", "--no-patch", "--no-show-signature", "--format=%cs %s", version.commit)
        subjects.append(today.reference.snapshot.repo.text(*show))
        previous = version
    if not reports:
        remedy = str(remarks[-1]) if remarks else "Commit its prompt first."
        raise refusal or UserError(f"suite '{today.suite.name}' has no committed version that runs", remedy)
    pinned = {
        today.cases[n].address: passes / PIN_SAMPLES
        for n, passes in (pin.passes_of(today.cases) if pin else {}).items()
    }
    return History(today.suite.name, reports, subjects, remarks, pinned)
