"""How sure the verdict is. Two questions are kept apart: does a drop reproduce on these cases, and are there
enough cases to speak for others like them."""

from __future__ import annotations

from typing import NamedTuple

from promptreg_action.phrase import Phrase, count, listed, share
from promptreg_action.scoring.judgement import Judgement
from promptreg_action.scoring.scores import SIGNIFICANCE, Score
from promptreg_action.scoring.statistics import wilson_interval
from promptreg_action.scoring.trials import Amount


def amount(cases: Amount) -> Phrase:
    return Phrase(f"{round(float(cases), 1):g}")


def _p(value: float) -> Phrase:
    return Phrase("p < 0.001" if value < 0.001 else f"p = {value:.2g}")


def scores_to_explain(judgement: Judgement) -> list[Score]:
    fell = ("regressed", "below_floor", "unconfirmed", "noise")
    scores = [s for s in judgement.groups if s.baseline is not None and (s.status in fell or s.evidence)]
    overall = judgement.overall
    if overall.baseline is not None and overall.status in fell and not any(s.blocks for s in scores):
        scores.append(overall)
    return sorted(scores, key=lambda score: (not score.blocks, score.change))


def on_these_cases(score: Score, *, is_deterministic: bool) -> Phrase:
    evidence, estimate = score.evidence, score.estimate
    if is_deterministic:
        return Phrase("yes, the model always answers the same.")
    if evidence is None:
        if not score.terms.confirm:
            return Phrase("not asked again, since confirm is off.")
        return Phrase("not asked again." if score.blocks else "not asked again, since it cannot block.")
    if evidence.finding == "incomplete" or estimate is None:
        return Phrase("not known, since answers are missing.")
    findings = {
        "confirmed": "confirmed",
        "unsettled": "neither confirmed nor dismissed",
        "dismissed": "noise",
    }
    is_real = evidence.finding == "dismissed" and evidence.lost_cases_differ
    return Phrase(
        f"{'within the limit' if is_real else findings[evidence.finding]}, about {{}} -> {{}} of {{}} "
        "({} asked {} more times, {}).",
        *map(amount, estimate),
        score.total,
        count(evidence.cases, "case"),
        evidence.samples,
        _p(evidence.p),
    )


def in_general(score: Score) -> Phrase:
    def interval(passed: int) -> Phrase:
        low, high = wilson_interval(passed, score.total)
        return Phrase(f"{low * 100:.0f}-{high:.0%}")

    figures = [_p(score.p_over_cases)]
    if not score.unanswered:
        figures.append(
            Phrase("95% intervals {} -> {}", interval(score.baseline or 0), interval(score.candidate))
        )
    line = Phrase(
        f"{'yes' if score.p_over_cases <= SIGNIFICANCE else 'no'} ({{}}).", Phrase.join("; ", figures)
    )
    if score.limits.allowed < 1:
        one = Phrase(f"{1 / len(score.counted):.0%}")
        return Phrase("{} One case alone is {}, over the {} threshold.", line, one, share(score.threshold))
    return line


class NoiseGap(NamedTuple):
    pairs: int
    passed: dict[str, tuple[int, int]]  # for each side, of the cases and of their twins


def noise_gap(judgement: Judgement) -> NoiseGap | None:
    originals = {name: t for t in judgement.overall.trials for name in (t.case.id, t.case.address)}
    pairs = [
        (clean, twin)
        for twin in judgement.trials
        if (source := twin.case.twin_of)
        and (clean := originals.get(f"{twin.case.place.path}:{source}") or originals.get(source))
        and clean.compared
        and twin.compared
    ]
    sides = (
        {"baseline": "before", "candidate": "after"}
        if pairs and pairs[0][0].baseline
        else {"candidate": "after"}
    )
    passed = {
        side: (
            sum(getattr(c, status) == "pass" for c, _ in pairs),
            sum(getattr(t, status) == "pass" for _, t in pairs),
        )
        for side, status in sides.items()
    }
    return NoiseGap(len(pairs), passed) if pairs else None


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
    if gap := noise_gap(judgement):
        sides = [Phrase(f"{side} {{}} -> {{}}", clean, noisy) for side, (clean, noisy) in gap.passed.items()]
        remarks.append(
            Phrase(
                "Clean -> noisy, of {} with a twin: {}.", count(gap.pairs, "case"), Phrase.join(", ", sides)
            )
        )
    if leaked := [trial.case.name for trial in judgement.overall.trials if trial.leaked]:
        template = "This change puts golden queries into the prompt, so passing them is no gain: {}."
        remarks.append(Phrase(template, listed(leaked)))
    if flaky := [trial.case.name for trial in judgement.trials if trial.is_flaky]:
        remarks.append(Phrase("Flaky, passing and failing with the same prompt: {}.", listed(flaky)))
    return remarks
