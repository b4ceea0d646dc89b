"""`trace` and `replay`: work from the runs that the cache or the committed recordings hold."""

import re
from dataclasses import replace
from pathlib import Path

from promptreg_action.analysis.replay import Replay
from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import at_commit, empty
from promptreg_action.commands.cases import locate_case
from promptreg_action.commands.suites import changed_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.selection import ChangedSuites
from promptreg_action.engine.models import Models
from promptreg_action.engine.scheduler import Budget
from promptreg_action.engine.traces.format import Trace, shape_problem
from promptreg_action.errors import Place, UserError
from promptreg_action.records import Answer
from promptreg_action.subjects.base import Run
from promptreg_action.suite.documents import parse_json, plain
from promptreg_action.suite.files import read_text


def replay(work: Workspace, case: str, revision: str) -> Replay:
    return Replay(*_recorded(work, _suites(work, revision), case, of_baseline=True))


def trace(work: Workspace, name: str) -> Trace:
    """`name` is CASE, CASE@REV, a run's id or a .json file."""
    if name.endswith(".json"):
        written = plain(parse_json(read_text(Path(name)), name))
        if problem := shape_problem(written):
            raise UserError(problem, "Write one with `promptreg trace show CASE --format json`.", Place(name))
        return dict(written)
    case, _, revision = name.partition("@")
    suites = _suites(work, revision or None)
    by_id = work.scheduler.cache.trace(name) if re.fullmatch("[0-9a-f]{16}", name) else None
    return by_id or _recorded(work, suites, case, of_baseline=bool(revision))[2].trace()


def _suites(work: Workspace, revision: str | None) -> ChangedSuites:
    """Load the suites for the change from that revision to the working tree."""
    commit = work.repo.commit(revision) if revision else work.repo.find_commit("HEAD")
    baseline = at_commit(work.repo, commit, revision or "HEAD") if commit else empty(work.repo)
    return changed_suites(work, Change(baseline, work.tree), work.config_path(work.tree))


def _recorded(
    work: Workspace, suites: ChangedSuites, case: str, *, of_baseline: bool
) -> tuple[Samples, int, Answer]:
    candidates = suites.candidates(work.only)
    number, index = locate_case(case, [each.reference for each in candidates])
    samples = Samples(Plan.of(comparison := suites.compared(candidates[number]), work.scheduler))
    side = comparison.baseline if of_baseline else comparison.candidate
    if side is None:
        raise UserError(f"suite '{comparison.suite.name}' does not load at that revision", "Name another.")
    models = Models(work.scheduler, Budget())
    for plan in (samples.with_frozen_inputs([index], from_cache=True).plan, samples.plan):
        run = plan.runs([(index, 0)])[not of_baseline][index, 0]
        if isinstance(run, Run) and (episode := run.subject.stored(replace(run.job, oldest=0), models)):
            return samples, index, episode.answer
    raise UserError(
        f"no run of case '{comparison.cases[index].name}' is recorded for {side.variant.snapshot.label}",
        "Run `promptreg check --all` first, or `promptreg compare` for an earlier revision.",
    )
