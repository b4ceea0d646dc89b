"""`accept`: records that the losses of a blocked change are intended."""

import os
import secrets
import shlex
from collections.abc import Iterator

from promptreg_action.commands.check import Revisions
from promptreg_action.commands.suites import changed_suites, judge_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import create_all, replacing
from promptreg_action.comparison.pinning import passes_in_a_pin
from promptreg_action.comparison.rules import RULES, acceptable_losses
from promptreg_action.comparison.selection import ChangedSuites
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite import acceptances
from promptreg_action.suite.pins import fingerprint_of, pin_path, pin_text, read_pin
from promptreg_action.verdict.acceptance import Acceptance, CaseName
from promptreg_action.verdict.findings import Excuse
from promptreg_action.verdict.verdicts import Verdict, worst


def accept(work: Workspace, revisions: Revisions, reason: str) -> Iterator[Phrase]:
    change, config_path = revisions.find(work)
    changed = changed_suites(work, change, config_path)
    suites = judge_suites(work, changed, work.only, rules=(*RULES, acceptable_losses.weigh), full=True)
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
    pins = dict(
        pin for suite in suites if suite.verdict.exit_code for pin in _lowered_pin(work, changed, suite)
    )
    create_all(work.repo.root, files)
    for path, text in pins.items():
        with replacing(work.repo.root / path) as target:
            target.write(text.encode())
    for record in records:
        yield Phrase("Accepted for {}.", record.suite)
        for what, names in (("lost", record.lost), ("with no answer", record.unanswered)):
            if ids := sorted(name.id for name in names):
                yield Phrase(f"  {{}} {what}: {{}}", count(len(ids), "case"), listed(ids, 20))
        for measure, share in record.increases.items():
            yield Phrase(f"  {measure} up by {share:.0%}")
        yield from (Phrase("  not tested: {}", Quoted(text)) for text in record.instructions)
    if pins:
        yield Phrase("The pin was lowered for the cases that were lost.")
    yield Phrase(f"Commit the record{' and the pin' * bool(pins)} with the change:")
    yield Phrase(
        "  {}",
        shlex.join(["git", "add", *(os.path.relpath(work.repo.root / path) for path in (*files, *pins))]),
    )


def _record(suite: SuiteReport, reason: str) -> Acceptance:
    if suite.decision is None or suite.cap_reached is not None:
        remedy = suite.not_evaluated.remedy if suite.not_evaluated else "Raise max_calls."
        raise UserError(f"suite '{suite.name}' was not measured, so its losses are not known", remedy)
    if finding := suite.unacceptable_finding:
        raise UserError(f"suite '{suite.name}' was not measured: {finding.summary}", str(finding.advice))
    excuses = _excuses(suite)
    increases = {measure: rise for each in excuses for measure, rise in each.increases.items()}
    instructions = tuple(text for each in excuses for text in each.instructions)
    lost = frozenset(CaseName(r.case.id, r.case.query) for each in excuses for r in each.lost)
    at_risk = frozenset(CaseName(r.case.id, r.case.query) for each in excuses for r in each.at_risk)
    return Acceptance(secrets.token_hex(6), suite.name, reason, lost, at_risk - lost, increases, instructions)


def _excuses(suite: SuiteReport) -> list[Excuse]:
    """Untested instructions stop a change only if nothing else does, so no loss is accepted along with
    them."""
    excuses = [each.excuse for each in suite.findings if each.excuse]
    return [each for each in excuses if each.instructions] or excuses


def _lowered_pin(work: Workspace, changed: ChangedSuites, suite: SuiteReport) -> Iterator[tuple[str, str]]:
    """Give the pin's path and new text. Left as it is, it would hold the loss against the next change."""
    own = changed.suites.get(suite.name)
    if not (own and (pin := read_pin(work.tree, own.origin))):
        return
    cases = {case.address: case for case in changed.candidates([suite.name])[0].cases}
    lost = sorted((r for each in _excuses(suite) for r in each.lost), key=lambda r: len(r.candidate))
    passes = {
        fingerprint_of(cases[result.case.address]): now
        for result in lost
        if result.case.address in cases and (now := passes_in_a_pin(result)) is not None
    }
    if (lowered := pin.lowered(passes)) != pin:
        yield pin_path(own.origin), pin_text(lowered)
