"""The main rule: no critical category may drop by more than its threshold."""

from collections.abc import Sequence

from promptreg_action.comparison.bases import CHECKS, Basis
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.verdict.acceptance import at_stake
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.findings import Excuse, Finding
from promptreg_action.verdict.verdicts import Verdict

TOPIC = "categories"


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    if isinstance(finding := finding_on(measured, CHECKS), Request):
        return finding
    comparison = measured.comparison
    is_golden_only = comparison.sends_the_same(measured.samples.plan.scheduler.files) and any(
        task.earlier != task.case for task in (comparison.baseline.tasks if comparison.baseline else ())
    )
    return [for_new_tests(finding) if is_golden_only else finding]


def for_new_tests(finding: Finding) -> Finding:
    """Only warn if nothing passes because of new checks or cases. Writing tests first must be possible."""
    decision = finding.decision
    is_all_failing = decision and decision.nothing_passes and not decision.overall.unanswered
    return finding._replace(verdict=Verdict.WARNING) if is_all_failing else finding


def finding_on(measured: Measurements, basis: Basis) -> Finding | Request:
    comparison = measured.comparison
    decision = decide(
        measured.results(basis),
        measured.policy,
        comparison.acceptances,
        optional_samples=measured.optional_samples and not measured.is_blocked,
        baseline_is_retired=measured.samples.baseline_is_retired,
    )
    if isinstance(decision, MoreSamples):
        return measured.request(decision, basis)
    # Without checks, an answer can fail only by being empty or refused.
    has_news = (
        any(case.checks for case in comparison.cases) or decision.verdict.exit_code or decision.acceptances
    )
    blocking = [score for score in decision.scores if score.blocks]
    is_resampled = any(score.evidence and score.evidence.cases for score in blocking)
    return Finding(
        decision.verdict,
        excuse=excuse_for(decision),
        is_excused=bool(decision.acceptances),
        topic=TOPIC,
        decision=decision,
        basis=basis.name,
        is_table_shown=bool(has_news) or not (comparison.compares_answers and measured.has_baseline),
        rests_on=[] if is_resampled else [r for score in blocking for r in score.counted if r.loss.least],
    )


def excuse_for(decision: Decision) -> Excuse:
    at_risk = at_stake([result for result in decision.results if decision.policy.counts(result.case)])
    # Scattered failures hit other cases in each run, so a list of today's would not cover tomorrow's.
    scattered = [result for score in decision.scores if score.is_scattered for result in score.counted]
    return Excuse([*scattered, *(result for result in at_risk if result.rate_after.most < 1)], at_risk)
