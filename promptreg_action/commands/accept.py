"""`accept`: records that the losses of a blocked change are intended."""

import os
import secrets
import shlex
from collections.abc import Iterator

from promptreg_action.commands.check import Revisions
from promptreg_action.commands.suites import changed_suites, judge_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import create_all
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite import acceptances
from promptreg_action.verdict.acceptance import Acceptance, CaseName, at_stake
from promptreg_action.verdict.verdicts import Verdict, worst


def accept(work: Workspace, revisions: Revisions, reason: str) -> Iterator[Phrase]:
    change, config_path = revisions.find(work)
    suites = judge_suites(work, changed_suites(work, change, config_path), work.only)
    if not (verdict := worst(suite.verdict for suite in suites)).exit_code:
        if any(suite.verdict is Verdict.ACCEPTED for suite in suites):
            yield Phrase("It is already accepted.")
            return
        raise UserError(
            f"there is nothing to accept: against {change.baseline.label}, the verdict is '{verdict.value}'",
            "If the edit is already committed, name the branch that it will be merged into: --base main.",
        )
    records = [_record(suite, reason) for suite in suites if suite.verdict.exit_code]
    files = {acceptances.path_for(record, config_path): acceptances.to_text(record) for record in records}
    create_all(work.repo.root, files)
    for record in records:
        yield Phrase("Accepted for {}.", record.suite)
        for what, names in (("lost", record.lost), ("with no answer", record.unanswered)):
            if ids := sorted(name.id for name in names):
                yield Phrase(f"  {{}} {what}: {{}}", count(len(ids), "case"), listed(ids, 20))
        for measure, share in record.increases.items():
            yield Phrase(f"  {measure} up by {share:.0%}")
        yield from (Phrase("  not tested: {}", Quoted(text)) for text in record.instructions)
    yield Phrase("Commit the record with the change:")
    yield Phrase(
        "  {}", shlex.join(["git", "add", *(os.path.relpath(work.repo.root / path) for path in files)])
    )


def _record(suite: SuiteReport, reason: str) -> Acceptance:
    if suite.decision is None or suite.cap_reached is not None:
        remedy = suite.not_evaluated.remedy if suite.not_evaluated else "Raise max_calls."
        raise UserError(f"suite '{suite.name}' was not measured, so its losses are not known", remedy)
    if alert := suite.unacceptable_alert:
        raise UserError(f"suite '{suite.name}' was not measured: {alert.finding}", str(alert.advice))
    lost, at_risk = set(), set()
    for decision in suite.decisions:
        counted = [result for result in decision.results if decision.policy.counts(result.case)]
        if decision.is_by_preference and not decision.verdict.exit_code:
            continue
        # Scattered failures hit other cases in each run, so a list of today's would not cover tomorrow's.
        failing = [result for score in decision.scores if score.is_scattered for result in score.counted]
        failing += [result for result in at_stake(counted) if result.rate_after.most < 1]
        if decision.is_by_preference:  # every sample counts there, and not the first alone
            failing += [r for r in counted if any(outcome.status == "fail" for outcome in r.candidate)]
        lost |= {CaseName(result.case.id, result.case.query) for result in failing}
        at_risk |= {CaseName(result.case.id, result.case.query) for result in at_stake(counted)}
    increases = {each.measure: round(each.share, 2) for each in suite.increases if each.finding == "exceeded"}
    instructions = tuple(each.text for each in suite.unproven_instructions)
    cases = (frozenset(), frozenset()) if instructions else (frozenset(lost), frozenset(at_risk - lost))
    return Acceptance(secrets.token_hex(6), suite.name, reason, *cases, increases, instructions)
