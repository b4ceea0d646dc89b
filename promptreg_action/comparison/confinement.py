"""Judges a stranger's change. Its prompts and cases are data; the model and code are a trusted revision's.

The merge base will not do as that revision: any commit of a merged branch can be one, reviewed or not.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.plans import Plan
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.dependencies import Dependencies
from promptreg_action.errors import UserError
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite.config import Origin, Suite, load_suite, suite_origins

_REMEDY = (
    "Review the change, then push it to a branch of this repository and open the pull request from there."
)


def trusted_suite(trusted: Snapshot, origin: Origin) -> Suite | None:
    try:
        own = suite_origins(trusted, origin.config_path).get(origin.name)
        return load_suite(own) if own else None
    except UserError:
        return None


def run_confined(
    plans: Sequence[Plan], run: Callable[[Sequence[Plan]], list[SuiteReport]], cache: Cache
) -> list[SuiteReport]:
    reports = run([plan for plan in plans if not objection(plan, cache)])
    judged = {report.name: report for report in reports}
    # Asked again, since running shows further files that the code reads.
    return [
        plan.not_evaluated(reason) if (reason := objection(plan, cache)) else judged[plan.suite.name]
        for plan in plans
    ]


def objection(plan: Plan, cache: Cache) -> UserError | None:
    """Why the trusted provider's answers would not speak for this change."""
    candidate, baseline = plan.candidate, plan.baseline
    if candidate.host is None or baseline is None or baseline.side is None:
        what = "a suite with no working baseline"
    elif candidate.builders or baseline.side.builders:
        what = "a prompt that code builds"
    elif baseline.side.model != candidate.model:
        what = "a change to model settings"
    elif not (candidate.function_names | baseline.side.function_names) <= candidate.host.function_names:
        what = "a check function that the base branch does not use"
    else:
        code = Dependencies(
            frozenset(candidate.code_files(cache) | candidate.function_files()),
            frozenset(candidate.responder.watch),
        )
        if code.state(baseline.side.snapshot) == code.state(candidate.snapshot):
            return None
        what = "a change to provider code or watched files"
    return UserError(f"{what} is never run under pull_request_target", _REMEDY)
