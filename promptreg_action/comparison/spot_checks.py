"""Runs a few of the baseline's cases again, where its cached answers look too bad to be true."""

from dataclasses import replace

from promptreg_action.comparison import stale_answers
from promptreg_action.comparison.plan import SPOT_CHECK_SAMPLE
from promptreg_action.comparison.samples import Samples
from promptreg_action.subjects.base import answer_of


def spot_check_refutes_cache(samples: Samples, *, again: bool = False) -> bool:
    """When the candidate's answers are cached too, an earlier run has made this check. So it is not made
    `again` unless that run gave no verdict."""
    plan, comparison, baseline = samples.plan, samples.comparison, samples.comparison.baseline
    if not baseline or samples.baseline_error or plan.distrusts_cache or plan.scheduler.offline:
        return False
    doubted = stale_answers.doubted(samples.first, comparison.cases, plan.scheduler.began, again=again)
    slots = [(index, SPOT_CHECK_SAMPLE) for index in doubted if not comparison.is_deterministic]
    runs = {s: plan.run_of(baseline.variant, baseline.tasks[s[0]].case, s, is_frozen=False) for s in slots}
    grades = sum(len(comparison.cases[index].judged_checks) for index, _ in runs)
    if not (runs and plan.budget.allows(len(runs) * samples.needs(slots[:1]).calls_each + grades)):
        return False
    _, played, _ = samples.after_running(plan.afresh(dict(runs)), {}, "checking the cached baseline")
    fresh = plan.grading.grade({slot: answer_of(each) for slot, each in played.items()}, "baseline")
    return stale_answers.refute(samples.first, list(fresh.values()))


def distrusting_the_cache(samples: Samples) -> Samples:
    return replace(samples, plan=replace(samples.plan, distrusts_cache=True))
