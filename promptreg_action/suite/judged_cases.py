"""Checks that a suite has what its judged checks need, before any call is made."""

from collections.abc import Sequence

from promptreg_action.checks.cases import Case
from promptreg_action.checks.judged import GroundedIn
from promptreg_action.errors import UserError, suggest
from promptreg_action.suite.config import Suite, written_suite

NAME_A_JUDGE = "Name a model under the suite: `judge: {provider: openai, name: MODEL}`. See docs/judge.md."


def check_judged_cases(suite: Suite, cases: Sequence[Case]) -> None:
    # As it is written: for a fork, the settings hold the base branch's judge.
    settings, has_judge = suite.settings, bool(written_suite(suite.origin).get("judge"))
    if settings.no_worse and not has_judge:
        raise UserError("`no_worse` needs a judge", NAME_A_JUDGE, suite.origin.place("no_worse"))
    for case in cases:
        for check in case.judged_checks:
            if not has_judge:
                problem = f"case '{case.name}' has a `{check.key}` check, and the suite has no judge"
                raise UserError(problem, NAME_A_JUDGE, case.place)
            names = {*settings.vars, *case.variables}
            if isinstance(check, GroundedIn) and check.value is not True and check.value not in names:
                problem = f"`grounded_in` names '{check.value}', and case '{case.name}' has no such variable"
                raise UserError(problem, suggest(check.value, names), case.place)
