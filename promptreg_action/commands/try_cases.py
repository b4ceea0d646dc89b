"""`check --case`: runs a few cases on both sides, to try a fix."""

from collections.abc import Sequence
from contextlib import closing

from promptreg_action.commands.cases import locate_case
from promptreg_action.commands.check import Revisions, invocation_of
from promptreg_action.commands.suites import changed_suites
from promptreg_action.commands.workspace import Workspace
from promptreg_action.comparison.bases import costliest_basis
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.evaluation import redacting_errors
from promptreg_action.comparison.measurements import Measurements
from promptreg_action.comparison.own_inputs import with_own_inputs
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.rules import run_itself
from promptreg_action.comparison.samples import Samples
from promptreg_action.phrase import Phrase
from promptreg_action.report.tried_cases import TriedCases
from promptreg_action.verdict.findings import Finding
from promptreg_action.verdict.results import CaseResult


def try_cases(work: Workspace, revisions: Revisions, names: Sequence[str]) -> TriedCases:
    change, config_path = revisions.find(work)
    suites = changed_suites(work, change, config_path)
    candidates = suites.candidates(work.only)
    places = dict.fromkeys(locate_case(name, [each.reference for each in candidates]) for name in names)
    results: list[CaseResult] = []
    findings: list[Finding] = []
    for number, alone in enumerate(candidates):
        if indexes := [index for suite, index in places if suite == number]:
            own, found = _tried(suites.compared(alone).only(indexes), work)
            results, findings = [*results, *own], [*findings, *found]
    errors = dict.fromkeys(each.error for result in results for each in result.candidate if each.error)
    notes = [*(each.summary for each in findings if each.summary), *(Phrase("{}", error) for error in errors)]
    command = invocation_of(work, change, revisions, is_hook=False).command_on_the_change("check")
    return TriedCases(
        results, [*notes, *work.warnings()], command, not any(f.verdict.exit_code for f in findings)
    )


def _tried(comparison: Comparison, work: Workspace) -> tuple[list[CaseResult], Sequence[Finding]]:
    with redacting_errors(comparison), closing(comparison):
        samples = with_own_inputs(Samples(Plan.of(comparison, work.scheduler)).with_first())
        with closing(samples.comparison):
            measured = Measurements(samples)
            pairs = zip(measured.results(), measured.results(costliest_basis(comparison)), strict=True)
            results = [
                compared if checked.after == "pass" != compared.after else checked
                for checked, compared in pairs
            ]
            return results, run_itself.weigh(measured)
