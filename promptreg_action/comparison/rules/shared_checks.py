"""A new check that the baseline fails must not hide a drop on the checks that both revisions share."""

from collections.abc import Iterator, Sequence

from promptreg_action.comparison.bases import SHARED_CHECKS
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.rules import categories
from promptreg_action.phrase import Phrase, listed
from promptreg_action.verdict.findings import Finding, note
from promptreg_action.verdict.verdicts import worst

_WHICH_SCORES = (
    "These scores leave out the checks that this change adds, and use the check functions and criteria as "
    "they were. With all of its checks, the baseline passes {} cases and the candidate {}."
)


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    """The report keeps the scores on the cases as they are now, unless these show something worse."""
    if not (
        measured.has_baseline and not measured.is_blocked and measured.samples.plan.grading.checks_changed()
    ):
        return []
    if isinstance(shared := categories.finding_on(measured, SHARED_CHECKS), Request):
        return shared
    shown = measured.finding_on(categories.TOPIC)
    assert shared.decision and shown.decision
    overall = shown.decision.overall
    if not shared.verdict.exit_code:
        shown = categories.for_new_tests(shown)
    is_stopped = (shared.verdict.exit_code or shared.is_excused) and not shared.decision.nothing_passes
    if is_stopped and worst([shown.verdict, shared.verdict]) != shown.verdict:
        shown = shared._replace(notes=[Phrase(_WHICH_SCORES, overall.baseline or 0, overall.candidate)])
    return [shown, note()._replace(loosenings=list(_weakened(measured)))]


def _weakened(measured: Measurements) -> Iterator[Phrase]:
    pairs = enumerate(zip(measured.results(), measured.results(SHARED_CHECKS), strict=True))
    may_be_weakened = measured.samples.plan.grading.may_be_weakened
    cases = [
        new.case
        for n, (new, old) in pairs
        if (new.after, old.after) == ("pass", "fail") and may_be_weakened(n)
    ]
    if names := [case.name for case in cases if case.must_pass]:
        yield Phrase("The checks of a must_pass case now pass an answer that they failed: {}.", listed(names))
    if names := [case.name for case in cases if not case.must_pass]:
        yield Phrase("A check function or criterion now passes answers that it failed: {}.", listed(names))
