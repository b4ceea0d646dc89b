"""How the views show `no_worse`. Importing this registers its form of each part of a report."""

from math import ceil, log2
from typing import Any

from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.blame import passing_repair
from promptreg_action.report.details import Wording, remarks_on, wording_of
from promptreg_action.report.headlines import MOST_NAMED, falls, headline, score_moves, scores_headline
from promptreg_action.report.model import SuiteReport
from promptreg_action.report.sections import conclusion_for, resampled_scores
from promptreg_action.report.tables import Layout, layout_of
from promptreg_action.verdict.decision import Decision, PreferenceDecision
from promptreg_action.verdict.preferences import error_rates
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import Score
from promptreg_action.verdict.verdicts import OVERALL, Verdict


def ties(score: Score) -> int:
    return score.total - score.fixed - score.broken - score.unanswered


@falls.register
def losses_in(decision: PreferenceDecision, scores: list[Score]) -> Phrase:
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


@scores_headline.register
def _headline(decision: PreferenceDecision, suite: SuiteReport) -> Phrase:
    overall, verdict = decision.overall, decision.measured_verdict
    if verdict.exit_code == 1:
        return Phrase(
            "By the judge, {}.", losses_in(decision, [s for s in decision.groups if s.blocks] or [overall])
        )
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


def _too_small_remarks(decision: Decision) -> list[Phrase]:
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


@score_moves.register
def _no_moves(decision: PreferenceDecision) -> None:
    return None


@layout_of.register
def _layout(decision: PreferenceDecision) -> Layout:
    return Layout(
        ["Wins", "Ties", "Losses"],
        lambda score: list(map(str, (score.fixed, ties(score), score.broken))),
        ["no_worse: the judge compared each new answer with the old"],
        lambda score: f"+{score.fixed} -{score.broken}",
        ["+wins -losses, by the judge"],
    )


@wording_of.register
def _wording(decision: PreferenceDecision) -> Wording:
    return Wording("Cases that got worse", has_flaky_cases=False)


@remarks_on.register
def _remarks(decision: PreferenceDecision, with_detail: bool) -> tuple[list[Phrase], list[Phrase]]:
    return [], _too_small_remarks(decision)


@conclusion_for.register
def _conclusion(decision: PreferenceDecision, score: Score, is_deterministic: bool) -> str:
    is_confirmed = score.evidence and score.evidence.finding == "confirmed"
    return "more answers got worse than chance explains." if is_confirmed else "it may be chance."


@resampled_scores.register
def _no_resampled_scores(decision: PreferenceDecision) -> list[Score]:
    return []


@passing_repair.register
def _repair(repaired: PreferenceDecision, blocked: Decision, report: SuiteReport) -> Phrase:
    return Phrase("Undoing only that passes the gate. {}", headline(report))


def preferences_as_json(decision: Decision) -> dict[str, Any]:
    def tally(score: Score) -> dict[str, Any]:
        figures = {
            "wins": score.fixed,
            "ties": ties(score),
            "losses": score.broken,
            "errors": score.unanswered,
        }
        return {
            "name": score.name,
            **figures,
            "status": score.status,
            "p": score.evidence and score.evidence.p,
        }

    def case(result: CaseResult) -> dict[str, Any]:
        preference = (
            "win" if result.fixed else "loss" if result.broke else "tie" if result.compared else "error"
        )
        reasons = (each.reason for side in (result.candidate, result.baseline) for each in side[0].judged)
        return {
            "id": result.case.id,
            "file": result.case.place.path,
            "result": preference,
            "reason": next(reasons, None),
        }

    return {
        "verdict": decision.verdict.value,
        "overall": tally(decision.overall),
        "categories": list(map(tally, decision.categories)),
        "slices": list(map(tally, decision.slices)),
        "cases": list(map(case, decision.results)),
    }
