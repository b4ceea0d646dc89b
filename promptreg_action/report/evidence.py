"""How sure the verdict is. Two questions are kept apart: does a drop reproduce on these cases, and are there
enough cases to speak for others like them."""

from __future__ import annotations

from fractions import Fraction

from promptreg_action.phrase import Phrase, count, listed, share
from promptreg_action.scoring.judgement import Judgement
from promptreg_action.scoring.scores import SIGNIFICANCE, Score
from promptreg_action.scoring.statistics import wilson_interval
from promptreg_action.scoring.trials import Amount


def amount(cases: Amount) -> Phrase:
    return Phrase(f"{round(float(cases), 1):g}")


def _p(value: float) -> Phrase:
    return Phrase("p under 0.001" if value < 0.001 else f"p = {value:.2g}")


def scores_to_explain(judgement: Judgement) -> list[Score]:
    fell = ("regressed", "below_floor", "unconfirmed", "noise")
    scores = [s for s in judgement.categories if s.baseline is not None and (s.status in fell or s.evidence)]
    overall = judgement.overall
    if overall.baseline is not None and overall.status in fell and not any(s.blocks for s in scores):
        scores.append(overall)
    return sorted(scores, key=lambda score: (not score.blocks, score.change))


def on_these_cases(score: Score, *, is_deterministic: bool) -> Phrase:
    evidence, estimate = score.evidence, score.estimate
    if is_deterministic:
        return Phrase("Certain: the model always answers the same.")
    if evidence is None:
        why = "confirm is off" if not score.terms.confirm else "it cannot block"
        return Phrase(
            f"Not asked again: {why}." if not (score.terms.confirm and score.blocks) else "Not confirmed."
        )
    if evidence.finding == "incomplete" or estimate is None:
        return Phrase(
            "Not settled: answers are missing." if evidence.finding == "incomplete" else "No case changed."
        )
    findings = {
        "confirmed": "Confirmed",
        "unsettled": "Neither confirmed nor dismissed",
        "dismissed": "Noise",
    }
    is_swap = evidence.finding == "dismissed" and evidence.lost_cases_differ
    return Phrase(
        f"{'Within the limit' if is_swap else findings[evidence.finding]}: with {{}} asked {{}} more times "
        "on each side, it goes from about {} to {} of {} ({}).",
        count(evidence.cases, "changed case"),
        evidence.samples,
        *map(amount, estimate),
        score.total,
        _p(evidence.p),
    )


def in_general(score: Score) -> Phrase:
    def interval(passed: int) -> Phrase:
        low, high = wilson_interval(passed, score.total)
        return Phrase(f"{low * 100:.0f}-{high:.0%}")

    is_clear = score.p_over_cases <= SIGNIFICANCE
    line = Phrase(
        f"{'Enough' if is_clear else 'Too few'} cases to speak for others like them ({{}})",
        _p(score.p_over_cases),
    )
    if not score.unanswered:
        line = Phrase(
            "{}; 95% intervals {} before, {} now",
            line,
            interval(score.baseline or 0),
            interval(score.candidate),
        )
    if score.limits.allowed < 1:
        one = Phrase(f"{float(Fraction(1, len(score.counted))):.0%}")
        return Phrase("{}. One case alone is {}, over the {} threshold.", line, one, share(score.threshold))
    return Phrase("{}.", line)


def sampling_remarks(judgement: Judgement) -> list[Phrase]:
    remarks = []
    if (repeat := judgement.trials[0].first_samples) > 1:
        means = [
            Phrase(
                "{0} {2}" if score.baseline is None else "{} {} to {}",
                score.name,
                *map(amount, score.estimate),
            )
            for score in judgement.scores
            if score.estimate
        ]
        template = "The table counts the first of {} samples. Estimated from all of them: {}."
        remarks.append(Phrase(template, repeat, Phrase.join("; ", means)))
    if flaky := [trial.case.name for trial in judgement.trials if trial.is_flaky]:
        remarks.append(Phrase("Flaky, passing and failing with the same prompt: {}.", listed(flaky)))
    return remarks
