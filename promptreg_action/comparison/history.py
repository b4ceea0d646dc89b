"""Follows a suite back through its commits, and judges each against the one before on today's cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import at_commit
from promptreg_action.comparison.baselines import Baseline, find_baseline
from promptreg_action.comparison.evaluation import evaluate
from promptreg_action.comparison.plans import Plan, Task, tasks_at
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.collect import Calls, Collector
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.report.model import History, Report, Revision


class Version(NamedTuple):
    commit: str
    side: Side | None  # None if it does not load
    tasks: Sequence[Task]
    error: UserError | None = None


def versions_of(today: Plan, start: str, most: int, cache: Cache) -> list[Version]:
    """The oldest first. Of commits that ask the same, the first stands for all."""
    kept: list[Version] = []
    for version in _going_back(today, start, cache):
        if kept and _asks_the_same(version, kept[-1], cache):
            kept[-1] = version
        elif len(kept) == most:
            break
        else:
            kept.append(version)
    return kept[::-1]


def _going_back(today: Plan, start: str, cache: Cache) -> Iterator[Version]:
    repo, later = today.candidate.snapshot.repo, today.candidate
    commit: str | None = start
    while commit:
        found = find_baseline(Change(at_commit(repo, commit), later.snapshot), later, ())
        if found is None:
            return
        side, error, tasks = found.side, found.error, []
        try:
            tasks = tasks_at(side, today, cache) if side and not error else []
        except UserError as caught:
            error = caught
        later = side or later
        paths = later.prompt_files() | later.code_files(cache) | {later.origin.config_path, later.prompt_path}
        pathspecs = [
            *(f":(literal){path}" for path in paths),
            *(f":(glob){pattern}" for pattern in later.watch),
        ]
        commit = repo.text("rev-list", "--first-parent", "--max-count=1", commit, "--", *pathspecs) or commit
        yield Version(commit, None if error else side, tasks, error)
        commit = repo.find_commit(f"{commit}^")


def _asks_the_same(first: Version, second: Version, cache: Cache) -> bool:
    if first.side is None or second.side is None:
        return first.side is second.side
    questions = ([task.question for task in version.tasks] for version in (first, second))
    return first.side.answers_like(second.side, cache) and next(questions) == next(questions)


def plan_for(today: Plan, version: Version, previous: Version | None) -> Plan:
    assert version.side
    return replace(
        today,
        candidate=version.side,
        candidate_tasks=version.tasks,
        baseline=Baseline(previous.side) if previous else None,
        baseline_tasks=previous.tasks if previous else (),
        frozen={},
        calls=Calls(most=today.calls.most),
    )


def history(today: Plan, versions: Sequence[Version], collector: Collector) -> History:
    repo = today.candidate.snapshot.repo
    reports, subjects, remarks = [], [], []
    previous, refusal = None, None
    for version in versions:
        error = version.error
        try:
            (suite,) = evaluate([plan_for(today, version, previous)], collector) if version.side else (None,)
        except UserError as caught:
            suite, error, refusal = None, caught, caught
        if suite is None or suite.decision is None:
            reason = error or (suite and suite.not_evaluated)
            remarks.append(
                Phrase("{} is left out, since it does not run: {}", version.commit[:7], str(reason))
            )
            continue
        before = Revision(previous.commit[:7], previous.commit) if previous else Revision("nothing")
        reports.append(Report([suite], before, Revision(version.commit[:7], version.commit)))
        subjects.append(
            repo.text("show", "--no-patch", "--no-show-signature", "--format=%cs %s", version.commit)
        )
        previous = version
    if not reports:
        raise refusal or UserError(
            f"suite '{today.suite.name}' has no committed version that runs",
            str(remarks[-1]) if remarks else "Commit its prompt first.",
        )
    return History(today.suite.name, reports, subjects, remarks)
