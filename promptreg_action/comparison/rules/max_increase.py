"""`max_increase`: limits tokens, cost and latency, with further samples where the first leave a doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import cycle, islice

from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.sides import Side
from promptreg_action.comparison.slots import Result, Slot
from promptreg_action.phrase import Phrase, share
from promptreg_action.records import Answer
from promptreg_action.report.usage import cost_of
from promptreg_action.subjects.base import Episode, Run, run_all
from promptreg_action.suite.model_settings import Prices
from promptreg_action.verdict.findings import Excuse, Finding, note
from promptreg_action.verdict.increase import TIMED_PAIRS, Increase, weigh_latency, weigh_total
from promptreg_action.verdict.verdicts import Verdict

MOST_PASSES = 5
TIMED_ROUNDS = 3
FIRST_TIMED_SAMPLE = 900
_SUBJECTS = {"tokens": "Token use", "cost": "The cost", "latency": "The median latency"}
_FORMS = {"tokens": "{:,.0f}", "cost": "{:,.4f}", "latency": "{:.2f} s"}


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    samples, comparison = measured.samples, measured.comparison
    limits, baseline = comparison.policy.max_increase, comparison.baseline
    if not (limits and baseline and measured.has_baseline) or comparison.sends_the_same(
        samples.plan.scheduler.files
    ):
        return []
    found: dict[str, Increase] = {}
    for measure in sorted(limits, key="latency".__eq__):  # timing is never repeated, so it comes last
        step = (
            _latency(samples, baseline, limits[measure])
            if measure == "latency"
            else _total(measured, measure)
        )
        if isinstance(step, Request):
            return step
        # With the usual limit on top of what was accepted, since another run measures another figure.
        accepted = (each.increases[measure] for each in comparison.acceptances if measure in each.increases)
        is_covered = any(1 + step.share <= (1 + rise) * (1 + step.limit) for rise in accepted)
        found[measure] = (
            step._replace(finding="accepted") if step.finding == "exceeded" and is_covered else step
        )
    as_json = [
        {
            "measure": e.measure,
            "limit": float(e.limit),
            "finding": e.finding,
            "baseline": e.before,
            "candidate": e.after,
        }
        for e in map(found.__getitem__, limits)
    ]
    findings = (
        _finding(found[measure], measured) for measure in limits if found[measure].finding != "within"
    )
    return [*findings, note()._replace(fields={"increases": as_json})]


def _finding(increase: Increase, measured: Measurements) -> Finding:
    measure = increase.measure
    if increase.finding == "unmeasured":
        return _unmeasured(measure, measured.samples)
    before, after = (_FORMS[measure].format(amount) for amount in (increase.before, increase.after))
    change = f"{_SUBJECTS[measure]} rose by {increase.share:.0%}, from {before} to {after}"
    rise = Phrase(f"{change}, and max_increase allows {{}}", share(increase.limit))
    if increase.finding == "accepted":
        return Finding(Verdict.ACCEPTED, Phrase("{}; that was accepted.", rise), is_excused=True)
    if increase.finding == "unsettled":
        return Finding(Verdict.WARNING, Phrase("{}, but the samples vary too much to be sure.", rise))
    return Finding(
        Verdict.REGRESSION,
        Phrase("{}.", rise),
        Phrase("Shorten the prompt or its answers, or raise max_increase in a commit of its own."),
        Excuse(increases={measure: round(increase.share, 2)}),
        rests_on=() if measure == "latency" else measured.results(),
    )


def _unmeasured(measure: str, samples: Samples) -> Finding:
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
    return Finding(verdict, Phrase(f"The limit on {measure} was not checked: {why}."), advice)


def amounts_of(
    pair: tuple[Result, Result], measure: str, comparison: Comparison
) -> tuple[float, float] | None:
    """Give the tokens or the cost of the baseline's answer and the candidate's, if both are known."""
    candidate, baseline = comparison.variants

    def amount(result: Result, prices: Prices | None) -> float | None:
        if not isinstance(result, Answer) or (result.input_tokens, result.output_tokens) == (None, None):
            return None
        if measure == "tokens":
            return (result.input_tokens or 0) + (result.output_tokens or 0)
        return cost_of([result], prices) if prices else None

    old, new = amount(pair[0], baseline.prices(candidate)), amount(pair[1], candidate.model.prices)
    return None if old is None or new is None else (old, new)


def _total(measured: Measurements, measure: str) -> Increase | Request:
    samples, limit = measured.samples, measured.policy.max_increase[measure]
    comparison = samples.comparison

    def by_case(answers: Mapping[Slot, tuple[Result, Result]]) -> list[list[tuple[float, float]]]:
        cases: dict[int, list[tuple[float, float]]] = {}
        for (index, _), pair in answers.items():
            if amounts := amounts_of(pair, measure, comparison):
                cases.setdefault(index, []).append(amounts)
        return list(cases.values())

    is_exact = all(variant.answerer.is_deterministic for variant in comparison.variants)
    slots, found = samples.plan.first_slots(), Increase(measure, limit, "unmeasured")
    for number in range(comparison.repeat, comparison.repeat + MOST_PASSES):
        if missing := [slot for slot in slots if slot not in samples.episodes]:
            return Request(missing, None, optional=True) if measured.optional_samples else found
        if amounts := by_case(samples.answers(slots)):
            found = weigh_total(measure, limit, amounts, is_exact=is_exact or not comparison.policy.confirm)
        if found.finding != "unsettled":
            break
        slots += [(index, number) for index in range(len(comparison.cases))]
    return found


def _latency(samples: Samples, baseline: Side, limit: Fraction) -> Increase:
    """A cached time was taken under another load. These calls take turns, and are never stored."""
    comparison, scheduler = samples.comparison, samples.plan.scheduler
    are_alike, sides = comparison.sides_are_alike(scheduler.files), (baseline, comparison.candidate)
    first = samples.answers(samples.plan.first_slots())
    indexes = [
        index
        for index, task in enumerate(baseline.tasks)
        if not (are_alike and task.is_tied) and all(isinstance(each, Answer) for each in first[index, 0])
    ]
    spread_out = cycle(indexes[:: len(indexes) // (TIMED_PAIRS * TIMED_ROUNDS) or 1])
    found, pairs = Increase("latency", limit, "unmeasured"), []
    for start in range(0, TIMED_PAIRS * TIMED_ROUNDS, TIMED_PAIRS):
        if not indexes or scheduler.offline or not samples.plan.budget.allows(2 * TIMED_PAIRS):
            break
        runs = [
            samples.plan.run_of(side.variant, side.tasks[index].case, (index, number), is_frozen=False)
            for number, index in enumerate(islice(spread_out, TIMED_PAIRS), FIRST_TIMED_SAMPLE + start)
            for side in sides
        ]
        unstored = [Run(subject, replace(job, is_stored=False)) for subject, job in runs]
        played = run_all(unstored, samples.plan.models("timing both sides"))
        times = [each.answer.seconds if isinstance(each, Episode) else None for each in played]
        pairs += [
            (a, b) for a, b in zip(times[::2], times[1::2], strict=True) if a is not None and b is not None
        ]
        if pairs and (found := weigh_latency(limit, [pairs])).finding != "unsettled":
            break
    return found
