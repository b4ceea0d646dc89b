"""Pinned results: a change that loses a case must not leave its category too far below the pin."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.rules import categories
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.evidence import amount
from promptreg_action.report.headlines import MOST_NAMED, percent
from promptreg_action.suite.pins import Pin
from promptreg_action.verdict.acceptance import at_stake
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.falls import PIN_SAMPLES, Pinned
from promptreg_action.verdict.findings import Column, Excuse, Finding, note
from promptreg_action.verdict.pins import Fall, PinnedGroups, pinned_groups
from promptreg_action.verdict.results import CaseResult, grouped
from promptreg_action.verdict.scores import Mark
from promptreg_action.verdict.verdicts import OVERALL, Verdict

MANY = Fraction(1, 5)  # of the cases
_FIX_OR_PIN = "Fix it, or run `promptreg pin` and commit the new pin in a separate change."


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    if not (pin := measured.comparison.pin):
        return list(_small_losses(measured))
    if measured.is_blocked or not measured.has_baseline:
        return [overview(measured, pin, [])]
    if isinstance(falls := falls_since(measured, pin), Request):
        return falls
    found = [each for fall in falls if (each := _finding(fall, pin))]
    return [
        *found,
        *(() if any(each.verdict.exit_code for each in found) else _small_losses(measured)),
        overview(measured, pin, falls),
    ]


def pinned_results(measured: Measurements, pin: Pin) -> Pinned:
    results = measured.results()
    return {results[index]: passes for index, passes in pin.passes_of(measured.comparison.cases).items()}


def falls_since(measured: Measurements, pin: Pin) -> list[Fall] | Request:
    falls = PinnedGroups(
        pinned_groups(measured.results(), pinned_results(measured, pin), measured.policy),
        measured.policy,
        measured.comparison.acceptances,
        measured.optional_samples,
        measured.samples.baseline_is_retired,
    ).decide()
    return measured.request(falls) if isinstance(falls, MoreSamples) else falls


def described(fall: Fall, pin: Pin) -> Phrase:
    about = "about " * (fall.fall.passes != int(fall.fall.passes))
    verb = "has fallen" if fall.fall.finding == "confirmed" else "may have fallen"
    if fall.fall.finding == "incomplete":
        return Phrase("Missing answers could hide a fall in {} since the pin of {}", fall.name, pin.date)
    figures = amount(fall.passed_then), amount(fall.fall.passes), len(fall.pinned)
    return Phrase(
        f"The score in {{}} {verb} from {{}} to {about}{{}} of {{}} since the pin of {{}}",
        fall.name,
        *figures,
        pin.date,
    )


def mark_for(fall: Fall) -> dict[str, Mark]:
    is_known = fall.fall.finding == "confirmed"
    return {fall.name: Mark("below_pin", "below pin", fall.verdict is Verdict.REGRESSION)} if is_known else {}


def _finding(fall: Fall, pin: Pin) -> Finding | None:
    if fall.verdict is Verdict.PASS or not fall.own_loss:
        return None
    at_risk, since, loss = at_stake(list(fall.pinned)), described(fall, pin), fall.own_loss
    lost = [result for result in at_risk if result.rate_after.most < 1]
    own = Phrase("This change loses {} there", count(max(1, round(loss.loss)), "case"))
    if fall.verdict is Verdict.ACCEPTED:
        summary = Phrase("{}. {}, and that was accepted.", since, own)
    elif fall.verdict is Verdict.INCONCLUSIVE:
        summary = Phrase(
            "Answers are missing, so it is not known whether this change takes {} too far below the pin.",
            fall.name,
        )
    elif fall.fall.finding == "incomplete":
        summary = Phrase("{}.", since)
    elif loss.finding == "dismissed":
        summary = Phrase(f"{{}}. This change did not cause that. {_FIX_OR_PIN}", since)
    elif fall.verdict is Verdict.REGRESSION:
        summary = Phrase("{}, which is too far. {}: {}.", since, own, listed(_names(lost)))
    elif loss.finding == fall.fall.finding == "confirmed":
        summary = Phrase("{}. {}, but it is not critical.", since, own)
    else:
        summary = Phrase("{}. It is not known how much of that this change caused.", since)
    is_excused = fall.verdict is Verdict.ACCEPTED
    return Finding(
        fall.verdict, summary, excuse=Excuse(lost, at_risk), is_excused=is_excused, marks=mark_for(fall)
    )


def _names(results: Sequence[CaseResult]) -> list[str]:
    """Name the cases that were lost for good, if resampling has told them from the flaky ones."""
    return [r.case.name for r in [r for r in results if not r.is_flaky] or results]


def _small_losses(measured: Measurements) -> Iterator[Finding]:
    decision = measured.finding_on(categories.TOPIC).decision
    if not decision or decision.verdict not in (Verdict.PASS, Verdict.IMPROVED) or measured.is_blocked:
        return
    results = (r for r in measured.results() if measured.policy.counts(r.case) and r.case.checks)
    if names := [result.case.name for result in results if result.broke and not result.is_flaky]:
        advice = "" if measured.comparison.pin else " `promptreg pin` stops such losses adding up."
        yield note(Phrase(f"Lost within the threshold: {{}}.{advice}", listed(names, MOST_NAMED + 2)))


def overview(measured: Measurements, pin: Pin, falls: Sequence[Fall]) -> Finding:
    """Give the table's column, the JSON fields and the notes."""
    pinned, (originals, categories_, slices) = pinned_results(measured, pin), grouped(measured.results())
    groups = {**categories_, **slices, OVERALL: originals}
    totals = {name: _total(own, pinned) for name, own in groups.items()}
    cells = {name: _cell(*totals[name], len(own)) for name, own in groups.items()}
    weighed = {fall.name: fall.fall for fall in falls}
    as_json = [
        {
            "name": name,
            "cases": cases,
            "pinned": float(passed),
            "fall": float(weighed[name].loss) if name in weighed else None,
            "finding": weighed[name].finding if name in weighed else None,
        }
        for name, (passed, cases) in totals.items()
    ]
    checked = [result for result in measured.results() if result.case.checks]
    missing = sum(result not in pinned for result in checked)
    fields = {"commit": pin.commit, "date": pin.date, "model_version": pin.model_version, "unpinned": missing}
    template = (
        "{} of {} are not pinned, because they are new or were edited. "
        "Run `promptreg pin` in a separate change."
    )
    notes = [Phrase(template, missing, count(len(checked), "case"))] * (0 < MANY * len(checked) <= missing)
    return note(*notes)._replace(
        column=Column("Pinned", cells), fields={"pin": {**fields, "groups": as_json}}
    )


def _total(results: Sequence[CaseResult], pinned: Pinned) -> tuple[Fraction, int]:
    own = [pinned[result] for result in results if result in pinned]
    return Fraction(sum(own), PIN_SAMPLES), len(own)


def _cell(passed: Fraction, pinned: int, cases: int) -> str:
    if not pinned:
        return "-"
    return (
        f"{amount(passed)} {percent(passed / cases, 0):>4}"
        if pinned == cases
        else f"{amount(passed)} of {pinned}"
    )
