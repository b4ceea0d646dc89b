"""Drift: today's answers must not be too far below the pin, whatever has caused that."""

from collections.abc import Sequence
from dataclasses import replace

from promptreg_action.comparison.bases import CHECKS
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.comparison.pinning import fingerprints_of, model_versions
from promptreg_action.comparison.rules import must_pass, pinned
from promptreg_action.phrase import Phrase, listed
from promptreg_action.suite.pins import Pin
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.falls import PIN_SAMPLES
from promptreg_action.verdict.findings import Finding, combine, note
from promptreg_action.verdict.must_pass import State, weigh_against_pin
from promptreg_action.verdict.pins import Fall
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict

_ADVICE = {
    Verdict.REGRESSION: Phrase("Fix it, or accept today's results: run `promptreg pin` and commit the pin."),
    Verdict.INCONCLUSIVE: Phrase("Fix the cause above, and run `promptreg drift` again."),
}


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    pin = measured.comparison.pin
    assert pin
    passes = pinned.pinned_results(measured, pin)

    def state_of(result: CaseResult) -> State | MoreSamples:
        if 2 * passes.get(result, 0) < PIN_SAMPLES:
            return "failing" if result.after == "fail" else "passes"
        if measured.policy.confirm:
            return weigh_against_pin(result, optional_samples=measured.optional_samples)
        return "passes" if 2 * result.rate_after.least > 1 else "broken" if result.compared else "unknown"

    if isinstance(falls := pinned.falls_since(measured, pin), Request):
        return falls
    if isinstance(states := must_pass.states_of(measured, CHECKS, state_of), Request):
        return states
    found = [
        *(_finding(fall, pin) for fall in falls if fall.verdict is not Verdict.PASS),
        *must_pass.findings_for(measured, states, "when pinned"),
    ]
    if not any(passes.values()):
        summary = Phrase(
            "No case that passed when it was pinned is still in the suite, so no fall could show."
        )
        found.append(
            Finding(Verdict.INCONCLUSIVE, summary, Phrase("Run `promptreg pin`, and commit the pin."))
        )
    elif not any(result.compared for result in passes):
        found.append(
            Finding(Verdict.INCONCLUSIVE, Phrase("No pinned case got an answer, so nothing was measured."))
        )
    changes = _changes(measured, pin)
    cause = _cause(
        changes,
        pin,
        model_versions(measured.results()),
        has_fallen=combine(found) in (Verdict.REGRESSION, Verdict.WARNING),
    )
    decision = decide(measured.results(), replace(measured.policy, min_scores={}))
    assert isinstance(decision, Decision)
    summary = Phrase("No category is too far below the pin of {}.", pin.date)
    return [
        *(_as_drift(each) for each in found),
        Finding(
            Verdict.PASS,
            summary if combine(found) is Verdict.SKIPPED else None,
            title="No drift",
            decision=decision,
            leads=combine(found) is Verdict.SKIPPED,
        ),
        note(cause)._replace(fields={"changed_since_pin": changes}),
        pinned.overview(measured, pin, falls),
    ]


def _finding(fall: Fall, pin: Pin) -> Finding:
    is_tolerated = fall.verdict is Verdict.WARNING and fall.fall.finding == "confirmed"
    summary = Phrase("{}, but it is not critical." if is_tolerated else "{}.", pinned.described(fall, pin))
    return Finding(fall.verdict, summary, marks=pinned.mark_for(fall))


def _as_drift(finding: Finding) -> Finding:
    """There is no change to block or to accept."""
    title = "Drift" if finding.verdict is Verdict.REGRESSION else None
    return finding._replace(advice=finding.advice or _ADVICE.get(finding.verdict), excuse=None, title=title)


def _changes(measured: Measurements, pin: Pin) -> list[str]:
    now = fingerprints_of(measured.comparison.reference)
    return sorted(name for name in {*now, *pin.files} if now.get(name) != pin.files.get(name))


def _cause(changes: list[str], pin: Pin, version: str | None, *, has_fallen: bool) -> Phrase:
    model = Phrase("")
    if version and pin.model_version:
        is_same = version == pin.model_version
        model = Phrase(
            " The model's version is still {}." if is_same else " The model's version was {}, and is now {}.",
            pin.model_version,
            version,
        )
    if changes:
        at = Phrase(" at {}", pin.commit[:7]) if pin.commit else Phrase("")
        return Phrase(
            "The suite's own files have changed since it was pinned{}: {}.{}", at, listed(changes), model
        )
    blame = ", so only the model or a service that it uses can have" if has_fallen else ""
    return Phrase(f"The suite's own files have not changed since it was pinned{blame}.{{}}", model)
