"""Judges the run and not its scores: whether the sides started alike, and whether the budget lasted."""

from collections.abc import Sequence

from promptreg_action.comparison.measurements import Measurements
from promptreg_action.comparison.own_inputs import observed
from promptreg_action.verdict.findings import Finding, note
from promptreg_action.verdict.verdicts import Verdict


def weigh(measured: Measurements) -> Sequence[Finding]:
    samples, clean = measured.samples, measured.comparison.redactor.text
    subject = measured.comparison.candidate.variant.subject
    reviews = (
        samples.verification,
        subject.review(observed(samples, measured.results()), samples.plan.models()),
    )
    found = [
        # The scores of such a run explain nothing, so its cause comes first.
        each._replace(summary=each.summary and each.summary.mapped(clean), leads=bool(each.verdict.exit_code))
        for review in reviews
        for each in review.findings
    ]
    found.append(note(*(line for review in reviews for line in review.notes)))
    return [*found, Finding(Verdict.INCONCLUSIVE)] if samples.plan.budget.capped else found
