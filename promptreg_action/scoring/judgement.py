"""Turns a suite's trials into scores and a verdict."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from promptreg_action.scoring.acceptance import Acceptance, unexcused
from promptreg_action.scoring.confirmation import Resample, Suspect, could_block, weigh
from promptreg_action.scoring.limits import Limits
from promptreg_action.scoring.scores import Score, score
from promptreg_action.scoring.trials import Terms, Trial
from promptreg_action.scoring.verdicts import OVERALL, Verdict


@dataclass(frozen=True)
class Judgement:
    terms: Terms
    trials: Sequence[Trial]
    overall: Score  # like the categories, without the twins: they repeat a case, and are no further evidence
    categories: Sequence[Score]
    slices: Sequence[Score]
    acceptances: Sequence[Acceptance] = ()  # only where the change would be stopped without them
    not_accepted: Sequence[Trial] = ()

    @property
    def groups(self) -> list[Score]:
        return [*self.categories, *self.slices]

    @property
    def scores(self) -> list[Score]:
        return [*self.groups, self.overall]

    @property
    def nothing_passes(self) -> bool:
        return not any(t.rate_before.least or t.rate_after.least for t in self.trials if not t.case.disputed)

    @property
    def verdict(self) -> Verdict:
        return Verdict.ACCEPTED if self.acceptances and not self.not_accepted else self.measured_verdict

    @property
    def measured_verdict(self) -> Verdict:
        rose = sum(t.fixed - t.broke for t in self.overall.trials if not t.case.disputed) > 0
        if rose and any(group.critical and group.regressed == "yes" for group in self.groups):
            return Verdict.FALSE_IMPROVEMENT
        if any(group.blocks for group in self.scores):
            return Verdict.REGRESSION
        if self.nothing_passes or any(group.might_block for group in self.scores):
            return Verdict.INCONCLUSIVE
        if any((group.regressed, group.below_floor) != ("no", "no") for group in self.scores):
            return Verdict.WARNING
        if self.overall.baseline is None:
            return Verdict.NEW
        return Verdict.IMPROVED if rose else Verdict.PASS


def judge(
    trials: Sequence[Trial],
    terms: Terms,
    resample: Resample | None = None,
    acceptances: Sequence[Acceptance] = (),
) -> Judgement:
    """Without `resample`, the first samples decide."""
    originals = [trial for trial in trials if not trial.case.twin_of]
    by_category, by_slice = defaultdict(list), defaultdict(list)
    for trial in originals:
        by_category[trial.case.category].append(trial)
    for trial in trials:
        for label in trial.case.slices:
            by_slice[label].append(trial)
    groups = [*by_category.items(), *sorted(by_slice.items())]
    scores = [score(name, group, terms, critical=terms.is_critical(name)) for name, group in groups]
    scores.append(score(OVERALL, originals, terms, critical=True))
    if not (terms.confirm and trials[0].baseline):
        resample = None
    if resample:
        may_be_lifted = terms.require_significance or (acceptances and unexcused(trials, acceptances))
        scores = _confirmed(scores, resample, one_block_suffices=not may_be_lifted)
    if terms.require_significance:
        scores = [group.if_significant() for group in scores]
    judgement = Judgement(
        terms, trials, scores[-1], scores[: len(by_category)], scores[len(by_category) : -1]
    )
    if acceptances and judgement.verdict.exit_code:
        return replace(
            judgement, acceptances=acceptances, not_accepted=_uncovered(scores, acceptances, resample)
        )
    return judgement


def _confirmed(scores: list[Score], resample: Resample, *, one_block_suffices: bool) -> list[Score]:
    suspects = {
        index: Suspect(group.counted, group.limits)
        for index, group in enumerate(scores)
        if could_block(group.counted, group.limits)
    }
    groups, answers_missing = len(suspects), any(trial.is_open for group in scores for trial in group.counted)
    # The overall score comes last, since it needs every changed case asked again.
    overall = {len(scores) - 1: suspects.pop(len(scores) - 1)} if len(scores) - 1 in suspects else {}
    for stage in (suspects, overall):
        weigh(list(stage.values()), resample, groups=groups, answers_missing=answers_missing)
        for index, suspect in stage.items():
            assert suspect.evidence
            scores[index] = scores[index].with_evidence(suspect.evidence)
        if one_block_suffices and any(scores[index].blocks for index in stage):
            break
    return scores


def _uncovered(
    scores: list[Score], acceptances: Sequence[Acceptance], resample: Resample | None
) -> list[Trial]:
    # The threshold and any gains were spent on the accepted losses, so one more is too many.
    further = list(dict.fromkeys(t for s in scores if s.blocks for t in unexcused(s.counted, acceptances)))
    if further and resample:
        suspect = Suspect(further, Limits(Fraction(0)))
        weigh([suspect], resample, groups=1, answers_missing=any(trial.is_open for trial in further))
        if suspect.evidence and suspect.evidence.finding in ("dismissed", "unsettled"):
            further = []
    for group in scores:
        unknown = unexcused(group.counted, acceptances) if group.might_block else []
        if group.limits.blocks(len(unknown), sum(trial.rate_after.least for trial in group.counted)):
            further += unknown
    return list(dict.fromkeys(further))
