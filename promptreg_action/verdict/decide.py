"""Decides a suite's verdict from its samples, or says which further samples that takes.

docs/noise.md explains the stages. Each call starts again from the samples, so nothing is kept between calls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from promptreg_action.verdict.acceptance import Acceptance, unexcused
from promptreg_action.verdict.collapse import weigh_collapse
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.disagreements import ROUNDS, could_block, weigh_disagreements
from promptreg_action.verdict.evidence import Evidence, MoreSamples, merged
from promptreg_action.verdict.policy import Limits, Policy
from promptreg_action.verdict.results import CaseResult, grouped
from promptreg_action.verdict.retired import weigh_without_baseline
from promptreg_action.verdict.scattered import cut_short, weigh_scattered
from promptreg_action.verdict.scores import Score, score
from promptreg_action.verdict.verdicts import OVERALL

# After a collapse, the share of the first samples that may be spent on settling the other groups.
SHARE_FOR_OTHER_GROUPS = Fraction(1, 10)
_Weighed = Iterator[tuple[int, Score | MoreSamples]]  # by the index of the score


def decide(
    results: Sequence[CaseResult],
    policy: Policy,
    acceptances: Sequence[Acceptance] = (),
    *,
    optional_samples: bool = True,
    baseline_is_retired: bool = False,
) -> Decision | MoreSamples:
    """Without `optional_samples`, it requests only those that it cannot give a verdict without."""
    originals, by_category, by_slice = grouped(results)
    groups = [*by_category.items(), *by_slice.items()]
    scores = [score(name, group, policy, critical=policy.is_critical(name)) for name, group in groups]
    scores.append(score(OVERALL, originals, policy, critical=True))

    confirms = policy.confirm and bool(results[0].baseline)
    if confirms:
        may_be_lifted = policy.require_significance or bool(acceptances and unexcused(results, acceptances))
        suspects = [index for index, group in enumerate(scores) if could_block(group.counted, group.limits)]
        answers_missing = any(result.is_open for group in scores for result in group.counted)
        start = _Stage(scores, suspects, answers_missing, optional_samples, baseline_is_retired)
        confirmed = _confirmed(start, one_block_suffices=not may_be_lifted)
        if isinstance(confirmed, MoreSamples):
            return confirmed
        scores = confirmed
    if policy.require_significance:
        scores = [group.if_significant() for group in scores]
    decision = Decision(
        policy, results, scores[-1], scores[: len(by_category)], scores[len(by_category) : -1]
    )
    if not (acceptances and decision.verdict.exit_code):
        return decision
    uncovered = _not_accepted(scores, acceptances, confirms)
    if isinstance(uncovered, MoreSamples):
        return uncovered
    return replace(decision, acceptances=acceptances, not_accepted=uncovered)


class _Stage(NamedTuple):
    """A stage holds the scores as the earlier stages left them."""

    scores: list[Score]
    suspects: list[int]  # the groups whose lost cases could block
    answers_missing: bool
    optional_samples: bool
    baseline_is_retired: bool
    is_blocked: bool = False  # for good, so that no further sample can change the exit code

    def disagreements(self, group: Score) -> Evidence | MoreSamples:
        found = weigh_disagreements(
            group.counted, group.limits, suspects=len(self.suspects), answers_missing=self.answers_missing
        )
        if self.baseline_is_retired and isinstance(found, Evidence):
            return weigh_without_baseline(group.counted, group.limits, found)
        return found

    def waiting(self) -> list[int]:
        return [index for index in self.suspects if self.scores[index].evidence is None]


def _confirmed(stage: _Stage, *, one_block_suffices: bool) -> list[Score] | MoreSamples:
    for weigh in (_collapses, _categories, _overall, _scattered_drops, _warnings):
        found = dict(weigh(stage))
        if needed := merged(each for each in found.values() if isinstance(each, MoreSamples)):
            return needed
        scores = [
            new if isinstance(new := found.get(n), Score) else old for n, old in enumerate(stage.scores)
        ]
        is_blocked = one_block_suffices and any(group.evidence and group.blocks for group in scores)
        stage = stage._replace(scores=scores, is_blocked=is_blocked)
    return stage.scores


def _with(group: Score, found: Evidence | MoreSamples) -> Score | MoreSamples:
    return group.with_evidence(found) if isinstance(found, Evidence) else found


def _collapses(stage: _Stage) -> _Weighed:
    for index in stage.suspects:
        group = stage.scores[index]
        if found := weigh_collapse(group.counted, group.limits, optional_samples=stage.optional_samples):
            yield index, _with(group, found)


def _categories(stage: _Stage) -> _Weighed:
    """Weigh categories and slices.

    After a collapse they only affect the table, so the cheapest few are settled.
    """
    costs = {
        index: ROUNDS[0] * sum(result.disagrees for result in stage.scores[index].counted)
        for index in stage.waiting()
        if index < len(stage.scores) - 1
    }
    budget = SHARE_FOR_OTHER_GROUPS * sum(result.first_samples for result in stage.scores[-1].results)
    for index in sorted(costs, key=lambda index: (costs[index], stage.scores[index].name)):
        budget -= costs[index]
        if stage.is_blocked and budget < 0:
            return
        found = stage.disagreements(stage.scores[index])
        if isinstance(found, Evidence) or not stage.is_blocked:
            yield index, _with(stage.scores[index], found)
        elif stage.optional_samples:
            yield index, found._replace(optional=True)


def _overall(stage: _Stage) -> _Weighed:
    """Weigh the overall score. This follows the categories, since it needs every changed case resampled."""
    index, overall = len(stage.scores) - 1, stage.scores[-1]
    if index in stage.waiting() and not stage.is_blocked:
        yield index, _with(overall, stage.disagreements(overall))


def _scattered_drops(stage: _Stage) -> _Weighed:
    for index in stage.suspects:
        group = stage.scores[index]
        if group.evidence:
            found = weigh_scattered(
                group.counted,
                group.limits,
                group.evidence,
                suspects=len(stage.suspects),
                optional_samples=stage.optional_samples and not stage.is_blocked,
            )
            if isinstance(found, MoreSamples) and stage.is_blocked:
                found = cut_short(group.counted, group.evidence)
            yield index, _with(group, found)


def _warnings(stage: _Stage) -> _Weighed:
    """A drop in a group that is not critical gets the same tests, with optional samples, before it warns."""
    fallen = {
        index: group
        for index, group in enumerate(stage.scores)
        if not group.limits.regression_blocks
        and group.regressed in ("yes", "doubtful")
        and group.too_low == "no"
    }
    for index, group in () if stage.is_blocked else fallen.items():
        limits, allowed = Limits(group.limits.allowed), stage.optional_samples
        found = weigh_collapse(group.counted, limits, optional_samples=allowed) or weigh_disagreements(
            group.counted, limits, suspects=len(fallen), answers_missing=False
        )
        if isinstance(found, Evidence):
            found = weigh_scattered(
                group.counted, limits, found, suspects=len(fallen), optional_samples=allowed
            )
        if isinstance(found, MoreSamples) and allowed:
            yield index, found._replace(optional=True)
        else:
            evidence = found if isinstance(found, Evidence) else cut_short(group.counted)
            regressed = replace(group, limits=limits).with_evidence(evidence).regressed
            yield index, replace(group, regressed=regressed, evidence=evidence)


def _not_accepted(
    scores: list[Score], acceptances: Sequence[Acceptance], confirms: bool
) -> list[CaseResult] | MoreSamples:
    # The threshold and any gains were spent on the accepted losses, so one more is too many.
    further = list(dict.fromkeys(r for s in scores if s.blocks for r in unexcused(s.counted, acceptances)))
    if further and confirms:
        answers_missing = any(result.is_open for result in further)
        found = weigh_disagreements(further, Limits(Fraction(0)), suspects=1, answers_missing=answers_missing)
        if isinstance(found, MoreSamples):
            return found
        if found.finding in ("dismissed", "unsettled"):
            further = []
    for group in scores:
        unknown = unexcused(group.counted, acceptances) if group.might_block else []
        if group.limits.blocks(len(unknown), sum(result.rate_after.least for result in group.counted)):
            further += unknown
    return list(dict.fromkeys(further))
