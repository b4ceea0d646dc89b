"""Turns a suite's trials into scores and a verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from promptreg_action.scoring.scores import Score, score
from promptreg_action.scoring.trials import OVERALL, Terms, Trial
from promptreg_action.scoring.verdicts import Verdict


@dataclass(frozen=True)
class Judgement:
    terms: Terms
    overall: Score
    categories: Sequence[Score]

    @property
    def scores(self) -> list[Score]:
        return [*self.categories, self.overall]

    @property
    def trials(self) -> Sequence[Trial]:
        return self.overall.trials

    @property
    def nothing_passes(self) -> bool:
        return not self.overall.baseline and not self.overall.candidate

    @property
    def verdict(self) -> Verdict:
        rose = self.overall.change > 0
        if rose and any(category.critical and category.regressed == "yes" for category in self.categories):
            return Verdict.FALSE_IMPROVEMENT
        if any(group.blocks for group in self.scores):
            return Verdict.REGRESSION
        if self.nothing_passes or any(group.might_block for group in self.scores):
            return Verdict.INCONCLUSIVE
        if any(category.regressed != "no" for category in self.categories):
            return Verdict.WARNING
        if self.overall.baseline is None:
            return Verdict.NEW
        return Verdict.IMPROVED if rose else Verdict.PASS


def judge(trials: Sequence[Trial], terms: Terms) -> Judgement:
    by_category = defaultdict(list)
    for trial in trials:
        by_category[trial.case.category].append(trial)
    return Judgement(
        terms,
        score(OVERALL, trials, terms, critical=True),
        [
            score(name, members, terms, critical=terms.is_critical(name))
            for name, members in by_category.items()
        ],
    )
