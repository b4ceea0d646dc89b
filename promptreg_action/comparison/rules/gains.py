"""`improved` needs a gain that holds up. A smaller one is a plain pass."""

from collections.abc import Sequence
from dataclasses import replace

from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.rules import categories
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.findings import Finding, combine
from promptreg_action.verdict.gains import gain_holds
from promptreg_action.verdict.verdicts import Verdict


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    scores = measured.finding_on(categories.TOPIC)
    if not (
        scores.decision
        and measured.policy.confirm
        and combine(measured.findings) is scores.verdict is Verdict.IMPROVED
    ):
        return []
    holds = gain_holds(measured.results())
    if isinstance(holds, MoreSamples):
        return measured.request(holds) if measured.optional_samples else []
    if holds is not False:
        return []
    decision = replace(scores.decision, is_gain_dismissed=True)
    return [scores._replace(verdict=decision.verdict, decision=decision)]
