"""Findings that are no scores: a limit that was broken, or a judge or a run that cannot be relied on."""

from collections.abc import Iterator, Sequence

from promptreg_action.comparison.samples import Samples
from promptreg_action.phrase import Phrase, count, listed, share
from promptreg_action.verdict.alerts import Alert
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.increase import Increase
from promptreg_action.verdict.scores import SIGNIFICANCE
from promptreg_action.verdict.statistics import sign_p
from promptreg_action.verdict.verdicts import Verdict

NEARLY_ALL = 0.8
_SUBJECTS = {"tokens": "Token use", "cost": "The cost", "latency": "The median latency"}
_FORMS = {"tokens": "{:,.0f}", "cost": "{:,.4f}", "latency": "{:.2f} s"}
_MEASURE_THE_JUDGE = Phrase("Measure the judge with `promptreg calibrate`, and use a stronger one.")


def increase_alerts(increases: Sequence[Increase], samples: Samples) -> Iterator[Alert]:
    for each in increases:
        before, after = (_FORMS[each.measure].format(amount) for amount in (each.before, each.after))
        change = f"{_SUBJECTS[each.measure]} rose by {each.share:.0%}, from {before} to {after}"
        rise = Phrase(f"{change}, and max_increase allows {{}}", share(each.limit))
        advice = Phrase("Shorten the prompt or its answers, or raise max_increase in a commit of its own.")
        if each.finding in ("exceeded", "accepted"):
            is_accepted = each.finding == "accepted"
            verdict = Verdict.ACCEPTED if is_accepted else Verdict.REGRESSION
            yield Alert(verdict, Phrase("{}; that was accepted." if is_accepted else "{}.", rise), advice)
        elif each.finding == "unsettled":
            verdict = Verdict.WARNING
            yield Alert(verdict, Phrase("{}, but the samples vary too much to be sure.", rise), advice)
        elif each.finding == "unmeasured":
            yield _unmeasured(each.measure, samples)


def _unmeasured(measure: str, samples: Samples) -> Alert:
    comparison = samples.comparison
    assert comparison.baseline
    advice = Phrase(f"Fix that, or take {measure} out of max_increase in a commit of its own.")
    if measure == "latency":
        verdict, why = Verdict.WARNING, "that takes fresh calls on both sides, which could not be made"
    elif samples.baseline_error:
        verdict, why = Verdict.WARNING, "the baseline does not run"
    elif measure == "cost" and not comparison.baseline.variant.prices(comparison.candidate.variant):
        verdict, why = Verdict.WARNING, "the baseline's model has no prices"
    else:
        verdict, why = Verdict.INCONCLUSIVE, "no case has token counts on both sides"
    return Alert(verdict, Phrase(f"The limit on {measure} was not checked: {why}."), advice)


def judge_alerts(samples: Samples, on_checks: Decision, by_preference: Decision | None) -> Iterator[Alert]:
    losses, gains = (
        [r.case.name for r in on_checks.results if r.baseline and getattr(r, side)[0].is_overruled]
        for side in ("candidate", "baseline")
    )
    if losses:
        # A judge's slips fall on both sides alike. Many more on one suggest that the second opinion slipped.
        is_one_sided = sign_p(len(losses), len(gains)) <= SIGNIFICANCE
        template = "The judge failed {} but took that back when asked in another way. Not counted: {}."
        finding = Phrase(template, count(len(losses), "new answer"), listed(losses))
        yield Alert(Verdict.WARNING if is_one_sided else Verdict.PASS, finding, _MEASURE_THE_JUDGE)
    first = [same for (_, sample), same in samples.plan.preferences.by_position.items() if sample == 0]
    if by_preference and 2 * sum(first) > len(first):
        habit = Phrase(
            "In {} of {}, the judge chose the answer in the same place whichever was shown there",
            sum(first),
            count(len(first), "comparison"),
        )
        if sum(first) >= NEARLY_ALL * len(first) and not samples.plan.preferences.passes_the_control():
            finding = Phrase("{}, so no_worse measured nothing.", habit)
            yield Alert(Verdict.INCONCLUSIVE, finding, Phrase("Use a stronger model as the judge."))
        else:
            yield Alert(Verdict.PASS, Phrase("{}. Those count as ties.", habit), _MEASURE_THE_JUDGE)
