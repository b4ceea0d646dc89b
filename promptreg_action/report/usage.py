"""What one pass over the golden set takes on each side, cached or not."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite.model_settings import Prices

NOTABLE_FACTOR = 1.2
_MEASURES = (
    ("input_tokens", "tokens in", "{:,}"),
    ("output_tokens", "tokens out", "{:,}"),
    ("cost", "cost", "{:,.4f}"),
    ("median_seconds", "median latency", "{:.2f} s"),
)


class Usage(NamedTuple):
    """This holds one side's tokens, latency and cost."""

    input_tokens: int | None
    output_tokens: int | None
    median_seconds: float | None
    cost: float | None


def usage_of(suite: SuiteReport) -> tuple[Usage | None, Usage | None]:
    """Measure both sides over the cases that both answered, so that the two can be compared."""
    results = [result for result in suite.decision.results if result.compared] if suite.decision else []
    before = [answer for result in results if result.baseline and (answer := result.baseline[0].answer)]
    after = [answer for result in results if (answer := result.candidate[0].answer)]
    return _usage(before, suite.prices[0]), _usage(after, suite.prices[1])


def _usage(answers: list[Answer], prices: Prices | None) -> Usage | None:
    if not answers:
        return None
    seconds = [answer.seconds for answer in answers if answer.seconds is not None]
    latency = median(seconds) if seconds else None
    if all(a.input_tokens is None for a in answers) or any(a.lacks_token_counts for a in answers):
        return Usage(None, None, latency, None)
    read, written = sum(a.input_tokens or 0 for a in answers), sum(a.output_tokens or 0 for a in answers)
    return Usage(read, written, latency, cost_of(answers, prices) if prices else None)


def cost_of(answers: list[Answer], prices: Prices) -> float:
    def tokens(field: str) -> int:
        return sum(getattr(answer, field) or 0 for answer in answers)

    cost = tokens("input_tokens") * prices.input + tokens("output_tokens") * prices.output
    for price, field in ((prices.cached_input, "cached_tokens"), (prices.cache_write, "cache_write_tokens")):
        cost += 0 if price is None else (price - prices.input) * tokens(field)
    return cost / 1e6


def usage_rows(suites: Sequence[SuiteReport]) -> list[tuple[str, list[str]]]:
    """Give each measure for the first version of a comparison, and then for the others."""
    usages = [usage_of(suites[0])[0], *(usage_of(suite)[1] for suite in suites)]
    rows = (
        (label, form, [usage and getattr(usage, field) for usage in usages])
        for field, label, form in _MEASURES
    )
    return [
        (label.capitalize(), ["-" if value is None else form.format(value) for value in values])
        for label, form, values in rows
        if any(values)
    ]


def usage_line(suite: SuiteReport, *, only_rises: bool = False) -> Phrase | None:
    sides = [usage for usage in usage_of(suite) if usage]
    parts = []
    for field, label, form in _MEASURES:
        values = [getattr(usage, field) for usage in sides]
        if any(value and (field != "median_seconds" or value >= 0.005) for value in values):
            shown = " -> ".join(
                dict.fromkeys("?" if value is None else form.format(value) for value in values)
            )
            is_notable = field != "median_seconds" and len(values) == 2 and all(values)
            factor = values[1] / values[0] if is_notable else 1
            if factor >= NOTABLE_FACTOR:
                parts.append(f"{label} {shown} ({factor:.1f}x)")
            elif not only_rises:
                parts.append(f"{label} {shown}")
    return (
        Phrase(f"For {'the cases that ran' if suite.not_run else 'all cases'}: {'; '.join(parts)}.")
        if parts
        else None
    )
