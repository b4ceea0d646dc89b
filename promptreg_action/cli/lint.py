"""`promptreg lint`."""

from __future__ import annotations

import argparse
from pathlib import Path

from promptreg_action.change.change import Change, uncommitted
from promptreg_action.change.repository import Repository
from promptreg_action.cli import setup
from promptreg_action.comparison.plans import Plan, plan_candidate
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.dependencies import Dependencies
from promptreg_action.phrase import count
from promptreg_action.report import json_report
from promptreg_action.suite.config import choose_suites, load_suites
from promptreg_action.text import clip, visible
from promptreg_action.tools.lint.suites import Finding, lint


def run(arguments: argparse.Namespace) -> int:
    repo = Repository(Path.cwd())
    change = uncommitted(repo, staged=arguments.staged)
    snapshot = change.candidate
    config_path = setup.config_path(repo, arguments.config, snapshot, change.baseline)
    is_removed = change.baseline.exists(config_path) and not snapshot.exists(config_path)
    suites = choose_suites({} if is_removed else load_suites(snapshot, config_path), arguments.suite)
    plans = [plan_candidate(suite, Side(snapshot, suite.origin, suite.settings)) for suite in suites]
    plans = [plan for plan in plans if not arguments.staged or _is_touched(plan, change)]
    findings = [(plan.suite.name, finding) for plan in plans for finding in lint(plan)]
    errors = sum(finding.level == "error" for _, finding in findings)
    if arguments.format == "json":
        print(
            json_report.dump({"schema": json_report.SCHEMA, "findings": [_as_json(*f) for f in findings]}),
            end="",
        )
    else:
        for _, (place, level, rule, message, _) in findings:
            print(visible(f"{place}: {level}: {message.render(lambda text: clip(text, 200))} [{rule}]"))
        totals = f"{count(errors, 'error')} and {count(len(findings) - errors, 'warning')}"
        print(f"{totals} in {count(len(plans), 'suite')}.")
    return 1 if errors else 0


def _is_touched(plan: Plan, change: Change) -> bool:
    side = plan.candidate
    training = [side.origin.path(pattern, "training") for pattern in plan.suite.settings.training]
    paths = frozenset([*side.prompt_files(), *side.case_files.opened, side.origin.config_path])
    dependencies = Dependencies(paths, frozenset([*side.golden_files, *training]))
    return dependencies.state(change.baseline) != dependencies.state(change.candidate)


def _as_json(suite: str, finding: Finding) -> dict[str, object]:
    place, level, rule, message, case = finding
    return {
        "suite": suite,
        **place._asdict(),
        "case": case,
        "level": level,
        "rule": rule,
        "message": str(message),
    }
