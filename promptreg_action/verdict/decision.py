"""A suite's scores, and the verdict that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import SIGNIFICANCE, Score
from promptreg_action.verdict.statistics import sign_p
from promptreg_action.verdict.verdicts import Verdict


@dataclass(frozen=True)
class Decision:
    policy: Policy
    results: Sequence[CaseResult]
    overall: Score  # like the categories, without perturbed cases: they repeat a case, and add no evidence
    categories: Sequence[Score]
    slices: Sequence[Score]
    acceptances: Sequence[Acceptance] = ()  # only where the change would be stopped without them
    not_accepted: Sequence[CaseResult] = ()
    is_by_preference: bool = False  # of `no_worse`: a fixed case is a win, and a broken one a loss

    @property
    def groups(self) -> list[Score]:
        return [*self.categories, *self.slices]

    @property
    def scores(self) -> list[Score]:
        return [*self.groups, self.overall]

    @property
    def nothing_passes(self) -> bool:
        return not any(r.rate_before.least or r.rate_after.least for r in self.results if not r.case.disputed)

    @property
    def verdict(self) -> Verdict:
        return Verdict.ACCEPTED if self.acceptances and not self.not_accepted else self.measured_verdict

    @cached_property
    def measured_verdict(self) -> Verdict:
        undisputed = [result for result in self.overall.results if not result.case.disputed]
        fixed, broken = sum(r.fixed for r in undisputed), sum(r.broke for r in undisputed)
        rose = sign_p(fixed, broken) <= SIGNIFICANCE if self.is_by_preference else fixed > broken
        if rose and any(group.critical and group.regressed == "yes" for group in self.groups):
            return Verdict.FALSE_IMPROVEMENT
        if any(group.blocks for group in self.scores):
            return Verdict.REGRESSION
        if self.nothing_passes or any(group.might_block for group in self.scores):
            return Verdict.INCONCLUSIVE
        if any((group.regressed, group.too_low) != ("no", "no") for group in self.scores):
            return Verdict.WARNING
        if self.overall.baseline is None:
            return Verdict.NEW
        return Verdict.IMPROVED if rose else Verdict.PASS
