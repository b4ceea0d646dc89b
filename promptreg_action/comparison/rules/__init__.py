"""The rules that give a verdict. Each is one module, and sees the findings of those before it."""

from promptreg_action.comparison.measurements import Rule
from promptreg_action.comparison.rules import (
    categories,
    edited_expectations,
    gains,
    judge_slips,
    max_increase,
    must_pass,
    no_worse,
    pinned,
    run_itself,
    shared_checks,
    worse_baseline,
)

RULES: tuple[Rule, ...] = (
    categories.weigh,
    shared_checks.weigh,
    must_pass.weigh,
    pinned.weigh,
    no_worse.weigh,
    max_increase.weigh,
    gains.weigh,
    edited_expectations.weigh,
    worse_baseline.weigh,
    judge_slips.weigh,
    run_itself.weigh,
)
