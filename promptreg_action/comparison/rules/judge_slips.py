"""Reports failures that the judge took back, and grades that cannot be taken at face value."""

from collections.abc import Sequence

from promptreg_action.comparison.measurements import Measurements
from promptreg_action.comparison.rules import categories
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.verdict.findings import Finding, note
from promptreg_action.verdict.scores import SIGNIFICANCE
from promptreg_action.verdict.statistics import sign_p
from promptreg_action.verdict.verdicts import Verdict

MEASURE_THE_JUDGE = Phrase("Measure the judge with `promptreg calibrate`, and use a stronger one.")


def weigh(measured: Measurements) -> Sequence[Finding]:
    decision, found = measured.finding_on(categories.TOPIC).decision, []
    assert decision
    losses, gains = (
        [r.case.name for r in decision.results if r.baseline and getattr(r, side)[0].is_overruled]
        for side in ("candidate", "baseline")
    )
    if losses:
        # A judge's slips fall on both sides alike. Many more on one suggest that the second opinion slipped.
        is_one_sided = sign_p(len(losses), len(gains)) <= SIGNIFICANCE
        template = "The judge failed {} but took that back when asked in another way. Not counted: {}."
        summary = Phrase(template, count(len(losses), "new answer"), listed(losses))
        found.append(Finding(Verdict.WARNING if is_one_sided else Verdict.PASS, summary, MEASURE_THE_JUDGE))
    if measured.samples.plan.grading.judging.used_released_grades:
        found.append(
            note(
                Phrase(
                    "The recording's grades were made in the old way: the judge was shown other sources, or "
                    "was given no control. Run `promptreg record` again."
                )
            )
        )
    return found
