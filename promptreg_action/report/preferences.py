"""What a report says of `no_worse`."""

from math import ceil, log2

from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.preferences import error_rates
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.verdicts import OVERALL, Verdict

MOST_NAMED = 3


def ties(score: Score) -> int:
    return score.total - score.fixed - score.broken - score.unanswered


def losses_in(scores: list[Score]) -> Phrase:
    parts = [
        Phrase(
            "{} of {}{} got worse and {} better",
            score.broken,
            count(score.total, "answer"),
            Phrase("") if score.name == OVERALL else Phrase(" in {}", score.name),
            score.fixed,
        )
        for score in sorted(scores, key=lambda score: score.change)
    ]
    return Phrase.join("; ", parts[:MOST_NAMED])


def preference_headline(decision: Decision) -> Phrase:
    overall, verdict = decision.overall, decision.measured_verdict
    if verdict.exit_code == 1:
        return Phrase("By the judge, {}.", losses_in([s for s in decision.groups if s.blocks] or [overall]))
    if verdict is Verdict.INCONCLUSIVE:
        gaps = sum(any(o.error for o in (*r.baseline, *r.candidate)) for r in decision.results)
        template = "{} of {} could not be compared, which could hide a regression."
        return Phrase(template, gaps, count(len(decision.results), "case"))
    tally = Phrase(
        "By the judge, {} got better, {} got worse and {} stayed as good",
        count(overall.fixed, "answer"),
        overall.broken,
        ties(overall),
    )
    fallen = [score for score in decision.groups if score.regressed != "no"] or [overall]
    if verdict is not Verdict.WARNING:
        return Phrase("{}; no category regressed.", tally)
    if real := [score.name for score in fallen if score.regressed == "yes"]:
        return Phrase("{}; the losses are in {}, which is not critical.", tally, listed(real, MOST_NAMED))
    return Phrase(
        "{}; the losses in {} may or may not be chance.", tally, listed([s.name for s in fallen], MOST_NAMED)
    )


def chance_lines(decision: Decision) -> list[Phrase]:
    words = {
        "confirmed": "yes",
        "unsettled": "not for certain",
        "incomplete": "not known, since some comparisons failed",
    }
    scores = [s for s in decision.groups if s.regressed != "no"] or [decision.overall]
    return [
        Phrase(
            f"{{}}: {words[evidence.finding]} (p = {evidence.p:.2g}, from {{}} of each case).",
            score.name,
            count(score.results[0].first_samples + evidence.samples, "sample"),
        )
        for score in scores
        if (evidence := score.evidence) and evidence.finding in words
    ]


def too_small_remarks(decision: Decision) -> list[Phrase]:
    fewest = {
        id(s): ceil(-log2(rate))
        for s, rate in zip(decision.scores, error_rates(decision.scores), strict=True)
    }
    overall = decision.overall
    if len(overall.counted) < fewest[id(overall)]:
        template = "With only {}, no_worse can never block: any result could be chance. It needs at least {}."
        return [Phrase(template, count(len(overall.counted), "case"), fewest[id(overall)])]
    small = [s for s in decision.groups if s.limits.regression_blocks and 0 < len(s.counted) < fewest[id(s)]]
    template = (
        "Too small for no_worse ever to block: {}. A category needs at least {} cases. "
        "The suite as a whole is tested too."
    )
    names = [Phrase("{} ({})", score.name, count(len(score.counted), "case")) for score in small]
    return [Phrase(template, listed(names), fewest[id(small[0])])] if small else []
