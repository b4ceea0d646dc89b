"""Measures what `max_increase` limits, with further samples where the first leave a doubt."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import cycle, islice

from promptreg_action.comparison.call_counts import can_afford
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.sides import Side
from promptreg_action.comparison.slots import Result, Slot
from promptreg_action.records import Answer
from promptreg_action.report.usage import cost_of
from promptreg_action.subjects.base import Episode, Run, run_all
from promptreg_action.verdict.increase import TIMED_PAIRS, Increase, weigh_latency, weigh_total

MOST_PASSES = 5
TIMED_ROUNDS = 3
FIRST_TIMED_SAMPLE = 900


def with_increases(samples: Samples) -> tuple[Samples, list[Increase]]:
    comparison, increases = samples.comparison, []
    if not (baseline := comparison.baseline) or comparison.sends_the_same(samples.plan.scheduler.files):
        return samples, []
    for measure, limit in comparison.policy.max_increase.items():
        if measure == "latency":
            found = _latency(samples, baseline, limit)
        else:
            samples, found = _total(samples, baseline, measure, limit)
        # With the usual limit on top of what was accepted, since another run measures another figure.
        accepted = (each.increases[measure] for each in comparison.acceptances if measure in each.increases)
        is_covered = any(1 + found.share <= (1 + share) * (1 + limit) for share in accepted)
        increases.append(
            found._replace(finding="accepted") if found.finding == "exceeded" and is_covered else found
        )
    return samples, increases


def _total(samples: Samples, baseline: Side, measure: str, limit: Fraction) -> tuple[Samples, Increase]:
    comparison, candidate = samples.comparison, samples.comparison.candidate.variant
    prices = baseline.variant.prices(candidate), candidate.model.prices

    def amount(result: Result, side: int) -> float | None:
        if not isinstance(result, Answer) or (result.input_tokens, result.output_tokens) == (None, None):
            return None
        if measure == "tokens":
            return (result.input_tokens or 0) + (result.output_tokens or 0)
        return cost_of([result], own) if (own := prices[side]) else None

    def by_case(answers: Mapping[Slot, tuple[Result, Result]]) -> list[list[tuple[float, float]]]:
        cases: dict[int, list[tuple[float, float]]] = {}
        for (index, _), (before, after) in answers.items():
            if (old := amount(before, 0)) is not None and (new := amount(after, 1)) is not None:
                cases.setdefault(index, []).append((old, new))
        return list(cases.values())

    is_exact = all(variant.answerer.is_deterministic for variant in comparison.variants)
    slots, found = samples.plan.first_slots(), Increase(measure, limit, "unmeasured")
    for number in range(comparison.repeat, comparison.repeat + MOST_PASSES):
        samples = samples.with_more(slots)
        if amounts := by_case(samples.answers(slots)):
            found = weigh_total(measure, limit, amounts, is_exact=is_exact or not comparison.policy.confirm)
        more = [(index, number) for index in range(len(comparison.cases))]
        if found.finding != "unsettled" or not can_afford(samples, more, None):
            break
        slots += more
    return samples, found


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
