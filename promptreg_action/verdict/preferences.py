"""Decides `no_worse`: whether losses exceed wins by more than the threshold, and by more than chance.

Between two equally good answers a judge still prefers one, and may do so every time. So resampling a case
cannot confirm a loss, and the test is over the cases. Resampling only sharpens each case's lead.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count
from math import ceil, log2

from promptreg_action.verdict.acceptance import Acceptance, at_stake
from promptreg_action.verdict.decision import Decision, PreferenceDecision
from promptreg_action.verdict.evidence import Conclusion, Evidence, MoreSamples, missing_samples
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult, grouped
from promptreg_action.verdict.scores import Breach, Score, score
from promptreg_action.verdict.statistics import sign_flip_p
from promptreg_action.verdict.verdicts import OVERALL

ERROR_RATE = 1 / 128  # of blocking equally good sides; seven losses and no win reach it
FEWEST_CASES = ceil(-log2(ERROR_RATE))
ROUNDS = (0, 1, 3, 7)  # fresh samples of each case, after each round
EARLY_SHARE = 1 / 8  # of a group's error rate, for each round before the last
WORTH_A_WARNING = 0.25  # a p-value
MOST_CASES_RESAMPLED = 100  # a larger group has evidence enough
_BREACHES: dict[Conclusion, Breach] = {
    "confirmed": "yes",
    "incomplete": "maybe",
    "unsettled": "doubtful",
    "dismissed": "no",
}


def decide_preferences(
    results: Sequence[CaseResult],
    policy: Policy,
    acceptances: Sequence[Acceptance] = (),
    *,
    optional_samples: bool = True,
) -> Decision | MoreSamples:
    policy = replace(policy, min_scores={})  # a comparison gives no score of its own
    originals, by_category, by_slice = grouped(results)
    groups = [*by_category.items(), *by_slice.items()]
    scores = [score(name, group, policy, critical=policy.is_critical(name)) for name, group in groups]
    scores.append(score(OVERALL, originals, policy, critical=True))
    levels, weighed, needed = error_rates(scores), [], dict[CaseResult, int]()
    for group, level in zip(scores, levels, strict=True):
        found = _weigh(group, group.counted, level, resamples=policy.confirm, affordable=optional_samples)
        if isinstance(found, MoreSamples):
            needed |= {r: max(number, needed.get(r, 0)) for r, number in found.counts.items()}
            found = Evidence("unsettled", 0, 0)
        weighed.append(replace(group, regressed=_BREACHES[found.finding], evidence=found))
    if needed and (acceptances or not any(group.regressed == "yes" and group.blocks for group in weighed)):
        return MoreSamples(needed, optional=True)
    if needed and optional_samples:  # already blocked, so the other groups keep the samples that they have
        return decide_preferences(results, policy, optional_samples=False)
    categories, slices = weighed[: len(by_category)], weighed[len(by_category) : -1]
    decision = PreferenceDecision(policy, results, weighed[-1], categories, slices)
    if not (acceptances and decision.verdict.exit_code):
        return decision
    uncovered: list[CaseResult] = []
    for group, level in zip(weighed, levels, strict=True):
        rest = [r for r in group.counted if not any(each.excuses(r) for each in acceptances)]
        found = _weigh(group, rest, level, resamples=False, affordable=False)
        is_stopping = isinstance(found, Evidence) and found.finding in ("confirmed", "incomplete")
        uncovered += at_stake(rest) if is_stopping and (group.blocks or group.might_block) else []
    return replace(decision, acceptances=acceptances, not_accepted=list(dict.fromkeys(uncovered)))


def error_rates(scores: Sequence[Score]) -> list[float]:
    """Give each group its share of the error rate. The last group is the whole suite, which gets half.

    A group that is too small ever to block needs no share (Tarone's correction).
    """
    whole = len(scores[-1].counted)
    parts = [len(s.counted) for s in scores[:-1] if s.limits.regression_blocks and len(s.counted) != whole]
    ways = next(k for k in count(1) if sum(0.5**size <= ERROR_RATE / 2 / k for size in parts) <= k)
    each = ERROR_RATE / 2 / ways
    for_the_whole = ERROR_RATE / 2 if any(0.5**size <= each for size in parts) else ERROR_RATE
    return [for_the_whole if len(group.counted) == whole else each for group in scores]


def _weigh(
    group: Score, results: Sequence[CaseResult], level: float, *, resamples: bool, affordable: bool
) -> Evidence | MoreSamples:
    sampled = [result for result in results if not result.tied]
    could_block = group.limits.regression_blocks and 0.5 ** len(sampled) <= level
    rounds = ROUNDS if resamples and could_block and len(sampled) <= MOST_CASES_RESAMPLED else ROUNDS[:1]
    for fresh, following in zip(rounds, [*rounds[1:], None], strict=True):
        needed = missing_samples(dict.fromkeys(sampled, following), optional=True) if following else None
        is_last = following is None or (needed is not None and not affordable)
        samples = group.results[0].first_samples + fresh
        least, most = ([_lead(result, samples, unknown) for result in sampled] for unknown in (-1, 1))
        loss, p = Fraction(sum(least), samples), sign_flip_p(least)
        worst_loss, worst_p = Fraction(sum(most), samples), p if least == most else sign_flip_p(most)
        # At first by the losses alone, so that lucky wins do not hide them.
        has_wins_to_doubt = not (fresh or is_last) and worst_loss > 0
        suspected = Fraction(sum(max(0, lead) for lead in most), samples) if has_wins_to_doubt else worst_loss
        finding: Conclusion
        if group.limits.regressed(loss) and p <= level * (1 if is_last else EARLY_SHARE):
            finding = "confirmed"
        elif not group.limits.regressed(suspected) or (worst_p > WORTH_A_WARNING and (fresh > 1 or is_last)):
            finding = "dismissed"
        elif least != most and worst_p <= level and (fresh or is_last or p > WORTH_A_WARNING):
            finding = "incomplete"
        elif is_last:
            is_suspect = group.limits.regressed(loss) and p <= WORTH_A_WARNING
            finding = "unsettled" if is_suspect else "dismissed"
        elif needed:
            return needed
        else:
            continue
        cut_short = is_last and following is not None
        return Evidence(finding, loss, 0, samples=fresh, p=p, sides_differ=p <= level, cut_short=cut_short)
    raise AssertionError("the last round always ends with a finding")


def _lead(result: CaseResult, samples: int, unknown: int) -> int:
    """Count the case's losses less its wins. A comparison that could not be made counts as `unknown`."""
    pairs = zip(result.baseline[:samples], result.candidate[:samples], strict=True)
    leads = [
        unknown if "error" in (old.status, new.status) else (new.status == "fail") - (old.status == "fail")
        for old, new in pairs
    ]
    return sum(max(0, lead) if result.leaked else lead for lead in leads)
