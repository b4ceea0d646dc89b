"""`promptreg accept`."""

from __future__ import annotations

import argparse
import os
import secrets
import shlex
from pathlib import Path

from promptreg_action.change.change import since_merge_base, uncommitted
from promptreg_action.change.repository import Repository
from promptreg_action.cli import setup
from promptreg_action.comparison.check import check
from promptreg_action.comparison.planning import Planner
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite import acceptances
from promptreg_action.text import visible
from promptreg_action.verdict.acceptance import Acceptance, CaseName, at_stake
from promptreg_action.verdict.verdicts import Verdict, worst


def run(arguments: argparse.Namespace) -> int:
    repo, base = Repository(Path.cwd()), arguments.base
    change = (
        uncommitted(repo, staged=arguments.staged) if base is None else since_merge_base(repo, base, None)
    )
    config_path = setup.config_path(repo, arguments.config, change.candidate, change.baseline)
    with setup.open_store(repo, arguments) as store:
        collector = setup.collector(store)
        suites = check(Planner(change, config_path, collector.cache), collector, only=arguments.suite)
    verdict = worst(suite.verdict for suite in suites)
    if not verdict.exit_code:
        if any(suite.verdict is Verdict.ACCEPTED for suite in suites):
            print("It is already accepted.")
            return 0
        raise UserError(
            f"there is nothing to accept: against {change.baseline.label}, the verdict is '{verdict.value}'",
            "If the edit is already committed, name the branch that it will be merged into: --base main.",
        )
    records = [_record(suite, arguments.reason.strip()) for suite in suites if suite.verdict.exit_code]
    written = [_write(record, repo.root / acceptances.path_for(record, config_path)) for record in records]
    print(f"Commit the record with the change:\n  {visible(shlex.join(['git', 'add', *written]))}")
    return 0


def _record(suite: SuiteReport, reason: str) -> Acceptance:
    if suite.decision is None or suite.cap_reached is not None:
        remedy = suite.not_evaluated.remedy if suite.not_evaluated else "Raise max_calls."
        raise UserError(f"suite '{suite.name}' was not measured, so its losses are not known", remedy)
    decision = suite.decision
    results = at_stake([result for result in decision.results if decision.policy.counts(result.case)])
    # Scattered failures hit other cases in each run, so a list of today's would not cover tomorrow's.
    scattered = [result for score in decision.scores if score.is_scattered for result in score.counted]
    names = {result: CaseName(result.case.id, result.case.query) for result in (*results, *scattered)}
    lost = frozenset(names[r] for r in (*scattered, *(r for r in results if r.rate_after.most < 1)))
    return Acceptance(secrets.token_hex(6), suite.name, reason, lost, frozenset(names.values()) - lost)


def _write(record: Acceptance, file: Path) -> str:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(acceptances.to_text(record), encoding="utf-8", newline="\n")
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}", "Fix that, and run again.") from error
    print(Phrase("Accepted for {}.", record.suite).render(visible))
    for what, names in (("lost", record.lost), ("with no answer", record.unanswered)):
        if names:
            line = Phrase(
                f"  {{}} {what}: {{}}", count(len(names), "case"), listed(sorted(n.id for n in names), 20)
            )
            print(line.render(visible))
    return os.path.relpath(file)
