"""The verdict in one sentence."""

from __future__ import annotations

from fractions import Fraction
from functools import singledispatch
from typing import TYPE_CHECKING

from promptreg_action.phrase import Phrase, count, listed, share
from promptreg_action.report.model import Report, SuiteReport
from promptreg_action.verdict.verdicts import OVERALL, Verdict

if TYPE_CHECKING:
    from promptreg_action.verdict.decision import Decision
    from promptreg_action.verdict.scores import Score

_TITLES = {
    Verdict.FALSE_IMPROVEMENT: "Blocked: false improvement",
    Verdict.REGRESSION: "Blocked: regression",
    Verdict.INCONCLUSIVE: "Inconclusive",
    Verdict.WARNING: "Passed with a warning",
    Verdict.ACCEPTED: "Accepted",
    Verdict.IMPROVED: "Improved",
    Verdict.PASS: "Passed",
    Verdict.NEW: "New",
    Verdict.SKIPPED: "Skipped",
}
MOST_NAMED = 3


def percent(fraction: Fraction, decimals: int = 1) -> str:
    return f"{float(fraction):.{decimals}%}"


def _percent(passed: int, total: int) -> Phrase:
    return Phrase(percent(Fraction(passed, total)))


def skipped_line(report: Report) -> Phrase:
    template = "Skipped: nothing that {} reads has changed ({} against {})."
    names = Phrase("suite {}", Phrase.join(" or ", report.skipped))
    names = names if len(report.skipped) < MOST_NAMED else Phrase("any suite")
    return Phrase(template, names, report.candidate.label, report.baseline.label)


def title(suite: SuiteReport) -> str:
    own = suite.deciding_finding and suite.deciding_finding.title
    return "Not evaluated" if suite.not_evaluated else own or _TITLES[suite.verdict]


def tone_of(suite: SuiteReport) -> str:
    is_doubtful = suite.verdict in (Verdict.INCONCLUSIVE, Verdict.WARNING, Verdict.ACCEPTED)
    return "bad" if suite.verdict.exit_code == 1 else "doubtful" if is_doubtful else "good"


def short_headline(suite: SuiteReport) -> Phrase:
    """Summarise the suite in one short line."""
    moves = score_moves(suite.decision) if suite.decision and not suite.headline_findings else None
    return Phrase(
        f"{title(suite)} ({{}}). {{}}", suite.name, _with_the_sample(moves or _outcome(suite), suite)
    )


@singledispatch
def score_moves(decision: Decision) -> Phrase | None:
    """Give the scores that moved, if they say enough on their own."""
    if decision.overall.unanswered or decision.overall.baseline is None:
        return None
    fallen = sorted((s for s in decision.groups if s.blocks or s.regressed == "yes"), key=lambda s: s.change)
    moves = [
        Phrase(
            "{} {}/{} to {}/{}", score.name, score.baseline or 0, score.total, score.candidate, score.total
        )
        for score in (decision.overall, *fallen)
    ]
    return Phrase.join(", ", moves)


def headline(suite: SuiteReport) -> Phrase:
    """Give what follows the title and the suite's name."""
    return _with_the_sample(_outcome(suite), suite)


def _with_the_sample(sentence: Phrase, suite: SuiteReport) -> Phrase:
    if not (suite.not_run and suite.decision):
        return sentence
    ran = len(suite.decision.results)
    return Phrase(f"Ran {ran:,} of {ran + len(suite.not_run):,} cases. {{}}", sentence)


def _outcome(suite: SuiteReport) -> Phrase:
    decision = suite.decision
    if suite.not_evaluated:
        return Phrase("Nothing was measured: {}.", suite.not_evaluated.problem)
    if decision is None:
        return Phrase("The suite was removed, so nothing guards its prompt from now on.")
    parts = [each.summary for each in suite.headline_findings if each.summary]
    if suite.deciding_finding and suite.deciding_finding.summary:
        return Phrase.join(" ", parts)
    if suite.cap_reached is not None and decision.measured_verdict.exit_code != 1:
        return Phrase(
            "The run reached max_calls ({}) before it could tell a drop from noise.", suite.cap_reached
        )
    return Phrase.join(" ", [*parts, scores_headline(decision, suite)])


@singledispatch
def scores_headline(decision: Decision, suite: SuiteReport) -> Phrase:
    overall, verdict = _overall(decision.overall), decision.measured_verdict
    if verdict.exit_code == 1:
        causes = [score for score in decision.groups if score.blocks]
        causes = [score for score in causes if score.evidence] or causes  # the confirmed ones, if any
        if not causes:
            return _overall_blocks(decision)
        joint = ", but" if decision.overall.change >= 0 and decision.overall.baseline is not None else ":"
        return Phrase(f"{{}}{joint} {{}}.", overall, falls(decision, causes))
    if verdict is Verdict.INCONCLUSIVE:
        return _why_inconclusive(suite, decision)
    if verdict is Verdict.WARNING:
        if doubtful := [score.name for score in decision.scores if score.status == "unconfirmed"]:
            template = "{}; a drop in {} could be neither confirmed nor ruled out."
            return Phrase(template, overall, listed(doubtful, MOST_NAMED))
        if fallen := [score for score in decision.groups if score.regressed == "yes"]:
            return Phrase("{}; {}, which is not critical.", overall, falls(decision, fallen))
        unsure = [score.name for score in decision.groups if score.regressed == "maybe"]
        return Phrase("{}; missing answers could hide a drop in {}.", overall, listed(unsure, MOST_NAMED))
    if verdict is Verdict.NEW:
        return Phrase("{}; there is no baseline yet.", overall)
    swap = Phrase("{} fixed, {} broken", decision.overall.fixed, decision.overall.broken)
    if noise := [score.name for score in decision.scores if score.status == "noise"]:
        return Phrase("{} ({}); the drop in {} did not hold up.", overall, swap, listed(noise, MOST_NAMED))
    if decision.is_gain_dismissed:
        return Phrase("{} ({}); the gain did not hold up, and no category regressed.", overall, swap)
    return Phrase("{} ({}), and no category regressed.", overall, swap)


def _overall_blocks(decision: Decision) -> Phrase:
    """No category blocks on its own, so name those in which the cases were lost."""
    score, line = decision.overall, _overall(decision.overall)
    if score.baseline is not None and score.estimate and score.estimate != (score.baseline, score.candidate):
        before, after = (Phrase(f"{float(passed):.1f}") for passed in score.estimate)
        line = Phrase("{}; on further samples, about {} passed before and {} now", line, before, after)
    doubt = " (on too little evidence to be sure)" * (score.status == "unconfirmed")
    line = Phrase(f"{{}}, {{}}{doubt}", line, _limit_broken(score))
    fallen = [each for each in decision.categories if each.counted and each.change < 0]
    return Phrase("{}: {}.", line, falls(decision, fallen)) if fallen else Phrase("{}.", line)


def _overall(score: Score) -> Phrase:
    after = _percent(score.candidate, score.total)
    if score.baseline is None:
        return Phrase("The overall score is {} ({} of {})", after, score.candidate, score.total)
    if score.unanswered:
        compared = [result for result in score.results if result.compared]
        before, now = (sum(getattr(t, side) == "pass" for t in compared) for side in ("before", "after"))
        return Phrase(
            "Of the {} that both sides answered, {} passed before and {} now",
            count(len(compared), "case"),
            before,
            now,
        )
    if score.candidate == score.baseline:
        return Phrase("The overall score stayed at {}", after)
    verb = "rose" if score.candidate > score.baseline else "fell"
    return Phrase(f"The overall score {verb} from {{}} to {{}}", _percent(score.baseline, score.total), after)


def _limit_broken(score: Score) -> Phrase:
    if score.regressed != "yes" and score.min_score is not None:
        return Phrase("below its minimum score of {}", share(score.min_score))
    aside = " (known failures aside)" if len(score.counted) < score.total else ""
    is_plain = score.estimate in (None, (score.baseline, score.candidate)) and not score.unanswered
    return Phrase(
        f"{'' if is_plain else 'a loss of '}more than the {{}} allowed{aside}", share(score.threshold)
    )


@singledispatch
def falls(decision: Decision, scores: list[Score]) -> Phrase:
    worst_first = sorted(scores, key=lambda score: score.change)
    parts = [_fall(score) for score in worst_first[:MOST_NAMED]]
    if len(scores) > MOST_NAMED:
        parts.append(Phrase("so did {} more", len(scores) - MOST_NAMED))
    return listed(parts)


def _fall(score: Score) -> Phrase:
    if score.mark and score.regressed != "yes":
        return Phrase(f"{{}} is marked `{score.mark.remark}`", score.name)
    by_min_score = score.too_low != "no" and not (score.regressed == "yes" and score.critical)
    is_critical_category = score.critical and not by_min_score and score.name != OVERALL
    kind = "slice" if score.name in score.policy.slices else "category"
    name = Phrase(f"critical {kind} {{}}" if is_critical_category else "{}", score.name)
    if score.baseline is None:
        fall = Phrase("{} passes {} of {}", name, score.candidate, score.total)
    elif score.estimate not in (None, (score.baseline, score.candidate)) and not score.unanswered:
        before, after = (Phrase(f"{float(passed):.1f}") for passed in score.estimate or ())
        fall = Phrase("{} fell from about {} to {} of {}", name, before, after, score.total)
    elif score.unanswered or len(score.counted) < score.total:
        lost = sum(result.broke - result.fixed for result in score.counted)
        kind = "cases" if len(score.counted) == score.total else "cases that count"
        fall = Phrase(f"{{}} lost {{}} of its {{}} {kind}", name, lost, len(score.counted))
    else:
        fall = Phrase(
            "{} fell from {}/{} to {}/{}", name, score.baseline, score.total, score.candidate, score.total
        )
    if by_min_score and score.min_score:
        fall = Phrase("{}, below its minimum score of {}", fall, share(score.min_score))
    return Phrase("{} (on too little evidence to be sure)", fall) if score.status == "unconfirmed" else fall


def _why_inconclusive(suite: SuiteReport, decision: Decision) -> Phrase:
    overall = decision.overall
    if overall.unanswered and suite.baseline_error:
        template = "The baseline does not run, so {} of {} could not be compared; the candidate passes {}."
        return Phrase(template, overall.unanswered, count(overall.total, "case"), overall.candidate)
    gaps = sum(any(outcome.error for outcome in (*t.baseline, *t.candidate)) for t in decision.results)
    ungraded = any(o.error and o.judged for t in decision.results for o in (*t.baseline, *t.candidate))
    missing = Phrase(
        f"{{}} of {{}} got no answer{' or no grade' * ungraded}", gaps, count(len(decision.results), "case")
    )
    if overall.unmeasured:
        return Phrase("{}, so nothing was measured.", missing)
    if unsure := [score.name for score in decision.scores if score.might_block]:
        if all(result.compared for result in decision.results) and gaps:
            template = "Resampling failed, so a drop in {} could be neither confirmed nor ruled out."
            return Phrase(template, listed(unsure, MOST_NAMED))
        return Phrase("{}, which could hide a regression in {}.", missing, listed(unsure, MOST_NAMED))
    return Phrase("Not one of {} passes on either side, so no drop could show.", count(overall.total, "case"))
