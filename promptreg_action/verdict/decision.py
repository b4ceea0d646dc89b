"""A suite's scores, and the verdict that follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import SIGNIFICANCE, Mark, Score
from promptreg_action.verdict.statistics import sign_p
from promptreg_action.verdict.verdicts import Verdict


@dataclass(frozen=True)
class Decision:
    """A decision holds the score of each category and slice, and the overall score."""

    policy: Policy
    results: Sequence[CaseResult]
    overall: Score  # like the categories, without perturbed cases: they repeat a case, and add no evidence
    categories: Sequence[Score]
    slices: Sequence[Score]
    acceptances: Sequence[Acceptance] = ()  # only where the change would be stopped without them
    not_accepted: Sequence[CaseResult] = ()
    is_gain_dismissed: bool = False  # the overall score rose, but not on further samples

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
        rose = self._is_a_rise(fixed, broken)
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
        return Verdict.IMPROVED if rose and not self.is_gain_dismissed else Verdict.PASS

    def _is_a_rise(self, fixed: int, broken: int) -> bool:
        return fixed > broken

    def with_marks(self, marks: Mapping[str, Mark]) -> "Decision":
        def marked(scores: Sequence[Score]) -> list[Score]:
            return [replace(each, mark=marks[each.name]) if each.name in marks else each for each in scores]

        return (
            replace(self, categories=marked(self.categories), slices=marked(self.slices)) if marks else self
        )


class PreferenceDecision(Decision):
    """This is the decision of `no_worse`, in which a fixed case is a win and a broken one a loss."""

    def _is_a_rise(self, fixed: int, broken: int) -> bool:
        return sign_p(fixed, broken) <= SIGNIFICANCE
