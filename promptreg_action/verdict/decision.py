"""A suite's scores, and the verdict that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import Score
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

    @property
    def measured_verdict(self) -> Verdict:
        rose = sum(r.fixed - r.broke for r in self.overall.results if not r.case.disputed) > 0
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
