"""For `accept` only: finds the losses that the first samples missed, and that another run would block."""

from collections.abc import Sequence

from promptreg_action.comparison.bases import BASES
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.rules import categories
from promptreg_action.verdict.evidence import missing_samples
from promptreg_action.verdict.findings import Excuse, Finding, note
from promptreg_action.verdict.results import CaseResult, pass_rate

MOST_FRESH_SAMPLES = 4
SAMPLES_IN_ALL = 400  # on each side; every case gets at least one


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    scores = measured.finding_on(categories.TOPIC)
    if not (scores.decision and measured.is_blocked and measured.has_baseline and measured.policy.confirm):
        return []
    marked = {name for each in measured.findings for name, mark in each.marks.items() if mark.blocks}
    groups = (score for score in scores.decision.scores if score.blocks or score.name in marked)
    addresses, basis = (
        {result.case.address for score in groups for result in score.counted},
        BASES[scores.basis],
    )
    others = [
        r for r in measured.results(basis) if r.case.address in addresses and not (r.tied or r.loss.most > 0)
    ]
    fresh = max(1, min(MOST_FRESH_SAMPLES, SAMPLES_IN_ALL // max(1, len(others))))
    if measured.optional_samples and (needed := missing_samples(dict.fromkeys(others, fresh), optional=True)):
        return measured.request(needed, basis)
    return [note()._replace(excuse=Excuse(list(filter(_does_worse, others))))]


def _does_worse(result: CaseResult) -> bool:
    return pass_rate(result.baseline).least > pass_rate(result.candidate).most
