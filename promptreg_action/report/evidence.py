"""How sure the verdict is. Two questions are kept apart: does a drop reproduce on these cases, and are there
enough cases to generalise from."""

from math import ceil
from typing import NamedTuple

from promptreg_action.phrase import Phrase, count, listed, share
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.results import Amount
from promptreg_action.verdict.scores import SIGNIFICANCE, Score
from promptreg_action.verdict.statistics import wilson_interval


def amount(cases: Amount) -> Phrase:
    return Phrase(f"{round(float(cases), 1):g}")


def _p(value: float) -> Phrase:
    return Phrase("p < 0.001" if value < 0.001 else f"p = {value:.2g}")


def scores_to_explain(decision: Decision) -> list[Score]:
    fell = ("regressed", "below_floor", "unconfirmed", "noise")
    scores = [
        s
        for s in decision.groups
        if s.baseline is not None and (s.status in fell or (s.evidence and s.broken))
    ]
    overall = decision.overall
    if overall.baseline is not None and overall.status in fell and not any(s.blocks for s in scores):
        scores.append(overall)
    return sorted(scores, key=lambda score: (not score.blocks, score.change))


def conclusion(score: Score, *, is_deterministic: bool) -> str:
    """Say what `on_these_cases` and `in_general` do, without the figures."""
    finding = "steady" if is_deterministic else score.evidence.finding if score.evidence else "unsampled"
    if score.status == "noise":
        return "on further samples, the drop went away."
    if finding == "dismissed":
        real = "the loss is real, but" if score.has_real_loss else "it is"
        return f"on further samples, {real} within the limit."
    said = {
        "steady": "not noise, since this model always answers the same.",
        "unsampled": "measured once, and not sampled again.",
        "confirmed": "the drop held up on further samples.",
        "incomplete": "not confirmed, since further samples could not be had.",
    }.get(finding, "further samples neither confirmed the drop nor ruled it out.")
    if finding == "confirmed" and score.evidence and not score.evidence.cases:
        said = "the drop is too large to be noise."
    is_narrow = (
        finding in ("steady", "confirmed") and score.p_over_cases > SIGNIFICANCE and not score.is_scattered
    )
    return said + f" With only {count(score.broken, 'broken case')}, other queries may fare better." * (
        is_narrow and score.broken > 0
    )


def on_these_cases(score: Score, *, is_deterministic: bool) -> Phrase:
    evidence, estimate = score.evidence, score.estimate
    if is_deterministic:
        return Phrase("yes, the model always answers the same.")
    if evidence is None:
        why = "the change is already blocked" if score.policy.confirm else "confirm is off"
        return Phrase(f"not resampled, since {why}.")
    if evidence.finding == "incomplete":
        return Phrase("not known, since resampling failed or answers are missing.")
    if evidence.finding == "confirmed" and not evidence.cases:
        return Phrase("confirmed by the first answers, which leave no doubt. They could not be resampled.")
    if evidence.finding == "confirmed" and not evidence.sides_differ:
        return Phrase("the candidate keeps failing these cases, but the baseline can no longer be resampled.")
    if evidence.cut_short or estimate is None:
        return Phrase("neither confirmed nor ruled out, since resampling stopped early.")
    findings = {
        "confirmed": "confirmed",
        "unsettled": "neither confirmed nor ruled out",
        "dismissed": "real, but within the limit" if score.has_real_loss else "did not reproduce",
    }
    line = Phrase(
        f"{findings[evidence.finding]}, about {{}} -> {{}} of {{}} ({{}} resampled {{}}, {{}}).",
        *map(amount, estimate),
        score.total,
        count(evidence.cases, "case"),
        count(evidence.samples, "time"),
        _p(evidence.p),
    )
    if score.is_scattered:
        return Phrase("{} The failures are scattered: many cases now fail some of the time.", line)
    return line


def in_general(score: Score) -> Phrase:
    def interval(passed: int) -> Phrase:
        low, high = wilson_interval(passed, score.total)
        return Phrase(f"{low * 100:.0f}-{high:.0%}")

    figures = [_p(score.p_over_cases)]
    if not score.unanswered:
        figures.append(
            Phrase("95% intervals {} -> {}", interval(score.baseline or 0), interval(score.candidate))
        )
    if score.p_over_cases <= SIGNIFICANCE:
        return Phrase("yes ({}).", Phrase.join("; ", figures))
    template = "no, too few cases changed to generalise from ({})."
    return Phrase(template, Phrase.join("; ", figures))


def size_remarks(decision: Decision, *, with_detail: bool) -> list[Phrase]:
    """Point out where the number of cases, and not the threshold, decides what blocks."""
    if decision.overall.baseline is None:
        return []
    remarks, min_broken = [], decision.policy.min_broken
    gating = [score for score in decision.groups if score.limits.regression_blocks and score.counted]
    gating = gating or [decision.overall]

    def sizes(scores: list[Score]) -> Phrase:
        return listed([Phrase("{} ({})", score.name, count(len(score.counted), "case")) for score in scores])

    if small := [score for score in gating if 0 < score.limits.allowed < 1]:
        needed = max(ceil(1 / score.threshold) for score in small)
        template = (
            "One broken case is enough to block in {}. To allow one, have {} cases or set min_broken: 2."
        )
        was_enough = any(score.blocks and score.broken - score.fixed == 1 for score in small)
        remarks += [Phrase(template, sizes(small), needed)] * (with_detail or was_enough)
    if idle := [score for score in gating if len(score.counted) < min_broken]:
        remarks.append(
            Phrase("With min_broken: {}, nothing can block in {}. Add cases.", min_broken, sizes(idle))
        )
    for score in (each for each in gating if each.status == "dropped"):
        lost = sum(result.broke - result.fixed for result in score.counted)
        if score.threshold * len(score.counted) < lost < min_broken:
            template = "{} lost {}, which is over its {} threshold but fewer than min_broken ({})."
            remarks.append(
                Phrase(template, score.name, count(lost, "case"), share(score.threshold), min_broken)
            )
    return remarks


class NoiseGap(NamedTuple):
    """This counts the cases that pass as written, and their perturbed versions that pass."""

    pairs: int
    passed: dict[str, tuple[int, int]]  # for each side, of the cases and of their perturbed versions


def noise_gap(decision: Decision) -> NoiseGap | None:
    if len(decision.results) == decision.overall.total:
        return None
    originals = {name: t for t in decision.overall.results for name in (t.case.id, t.case.address)}
    pairs = [
        (clean, perturbed)
        for perturbed in decision.results
        if (source := perturbed.case.perturbed_from)
        and (clean := originals.get(f"{perturbed.case.place.path}:{source}") or originals.get(source))
        and clean.compared
        and perturbed.compared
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


def sampling_remarks(decision: Decision, *, with_detail: bool) -> list[Phrase]:
    remarks = []
    if (repeat := decision.results[0].first_samples) > 1 and with_detail:
        means = [
            Phrase(
                "{0} {2}" if score.baseline is None else "{} {} to {}",
                score.name,
                *map(amount, score.estimate),
            )
            for score in decision.scores
            if score.estimate
        ]
        template = "The table counts the first of {} samples. Estimated from all of them: {}."
        remarks.append(Phrase(template, repeat, Phrase.join("; ", means)))
    if gap := noise_gap(decision):
        sides = [Phrase(f"{side} {{}} -> {{}}", clean, noisy) for side, (clean, noisy) in gap.passed.items()]
        remarks.append(
            Phrase(
                "Passed of {}, as written -> with typos and the like: {}.",
                count(gap.pairs, "case"),
                Phrase.join(", ", sides),
            )
        )
    if leaked := [result.case.name for result in decision.overall.results if result.leaked]:
        template = "This change puts golden queries into the prompt, so passing them is no gain: {}."
        remarks.append(Phrase(template, listed(leaked)))
    if with_detail and (flaky := [result.case.name for result in decision.results if result.is_flaky]):
        remarks.append(Phrase("Flaky, passing and failing with the same prompt: {}.", listed(flaky)))
    return remarks
