"""Judges several versions against the first, on one golden set and one set of policy."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from promptreg_action.change.change import Change
from promptreg_action.change.repository import Repository
from promptreg_action.change.snapshot import Snapshot, at_commit, working_tree
from promptreg_action.comparison.baselines import Baseline, find_baseline
from promptreg_action.comparison.evaluation import evaluate
from promptreg_action.comparison.plans import Plan, plan_candidate, tasks_at
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.collect import Calls, Collector
from promptreg_action.errors import UserError
from promptreg_action.report.model import Report, Revision
from promptreg_action.suite.config import Suite, choose_suites, load_suites


class Comparison(NamedTuple):
    baseline: Revision
    candidates: list[Revision]
    columns: list[list[Plan]]  # for each candidate, a plan for each suite

    @property
    def plans(self) -> list[Plan]:
        return [plan for column in self.columns for plan in column]

    def reports(self, collector: Collector) -> list[Report]:
        suites = iter(evaluate(self.plans, collector))
        return [
            Report([next(suites) for _ in column], self.baseline, candidate)
            for candidate, column in zip(self.candidates, self.columns, strict=True)
        ]


def compare_revisions(
    repo: Repository, revisions: Sequence[str], config_path: str, collector: Collector, only: list[str]
) -> Comparison:
    first, *others = (at_commit(repo, repo.commit(revision), revision) for revision in revisions)
    # History from before the gate was set up is judged on today's policy.
    latest = others[-1] if others[-1].exists(config_path) else working_tree(repo)
    suites = load_suites(latest, config_path)
    columns: list[list[Plan]] = [[] for _ in others]
    for suite in choose_suites(suites, only):
        reference = plan_candidate(suite, Side(latest, suite.origin, suite.settings))
        reference.set_baseline(
            find_baseline(Change(first, latest), reference.candidate, suites), collector.cache
        )
        for snapshot, column in zip(others, columns, strict=True):
            column.append(
                reference if snapshot is latest else _plan_at(snapshot, reference, suites, collector)
            )
    return Comparison(Revision.of(first), list(map(Revision.of, others)), columns)


def _plan_at(snapshot: Snapshot, reference: Plan, suites: dict[str, Suite], collector: Collector) -> Plan:
    found = find_baseline(Change(snapshot, reference.candidate.snapshot), reference.candidate, suites)
    if found and found.error:
        raise found.error
    if found is None or found.side is None:
        raise UserError(
            f"suite '{reference.suite.name}' has no prompt at {snapshot.label}",
            "Leave that revision out, or choose another suite with --suite.",
        )
    tasks = tasks_at(found.side, reference, collector.cache)
    return replace(
        reference,
        candidate=found.side,
        candidate_tasks=tasks,
        frozen={},
        calls=Calls(most=reference.calls.most),
    )


def compare_prompts(
    repo: Repository, files: Sequence[str], config_path: str, collector: Collector, only: list[str]
) -> Comparison:
    snapshot = working_tree(repo)
    suites = choose_suites(load_suites(snapshot, config_path), only)
    if len(suites) > 1:
        choices = ", ".join(suite.name for suite in suites)
        raise UserError("--prompts works on one suite at a time", f"Choose one with --suite: {choices}.")
    first, *others = (
        plan_candidate(suites[0], _side_with(Path(file), snapshot, suites[0])) for file in files
    )
    for plan in others:
        plan.set_baseline(Baseline(first.candidate), collector.cache)
    short_forms = ([Path(file).stem for file in files], [Path(file).name for file in files])
    labels = list(
        map(Revision, next((names for names in short_forms if len(set(names)) == len(files)), files))
    )
    return Comparison(labels[0], labels[1:], [[plan] for plan in others])


def _side_with(file: Path, snapshot: Snapshot, suite: Suite) -> Side:
    path = snapshot.repo.relative(file)
    if path is None or not snapshot.exists(path):
        # A draft that git does not see is read as if it lay beside the suite's prompt.
        folder = posixpath.dirname(Side(snapshot, suite.origin, suite.settings).prompt_path)
        path = path or posixpath.join(folder, file.name)
        try:
            snapshot = snapshot.with_overlay({path: (snapshot.repo.start / file).read_bytes()})
        except OSError as error:
            raise UserError(f"cannot read '{file}': {error.strerror}", "Check the path.") from error
    return Side(snapshot, suite.origin, suite.settings, path)
