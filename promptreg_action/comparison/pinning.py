"""Makes a pin from samples, and keeps a change from lowering the pin that it is judged by."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.digest import digest
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.subjects.variants import Variant
from promptreg_action.suite.config import written_suite
from promptreg_action.suite.pins import Entry, Pin, fingerprint_of, read_pin
from promptreg_action.suite.settings import VariantSettings
from promptreg_action.verdict.falls import PIN_SAMPLES
from promptreg_action.verdict.results import CaseResult, pass_rate

# These settings say how answers are checked. The cases' own fingerprints cover them.
_OF_THE_CASES = {"golden", "checks", "columns", "slices", "noise"}


def asking_afresh(comparison: Comparison) -> Comparison:
    """Use no answer from an earlier run."""
    settings = comparison.suite.settings.model_copy(update={"max_age_days": 0})
    return replace(comparison, suite=replace(comparison.suite, settings=settings))


def passes_in_a_pin(result: CaseResult) -> int | None:
    """Scale the candidate's samples to those of a pin. Returns None if an answer is missing."""
    least, most = pass_rate(result.candidate)
    return round(least * PIN_SAMPLES) if least == most else None


def new_pin(comparison: Comparison, results: Sequence[CaseResult], commit: str | None) -> Pin:
    entries = (
        Entry(case.id, fingerprint_of(case), passes)
        for case, result in zip(comparison.cases, results, strict=True)
        if (passes := passes_in_a_pin(result)) is not None
    )
    variant, date = comparison.reference, time.strftime("%Y-%m-%d")
    model = comparison.redactor.text(variant.model.name)
    return Pin(commit, date, model, model_versions(results), fingerprints_of(variant), tuple(entries))


def model_versions(results: Sequence[CaseResult]) -> str | None:
    answers = (outcome.answer for result in results for outcome in result.candidate if outcome.answer)
    return ", ".join(sorted({answer.model_version for answer in answers if answer.model_version})) or None


def fingerprints_of(variant: Variant) -> dict[str, str]:
    """Identify the suite's own files, as far as they shape its answers. No cache is needed for that."""
    snapshot, written = variant.snapshot, written_suite(variant.origin)
    paths = variant.prompt_files().union(*map(snapshot.match, variant.watch))
    keys = (VariantSettings.model_fields.keys() - _OF_THE_CASES) & written.keys()
    found = {path: snapshot.fingerprint(path) for path in paths}
    found["its settings"] = digest({key: written[key] for key in sorted(keys)})
    if variant.runs_code:
        found["its code"] = variant.scope.state(snapshot)
    return {name: digest(content)[:12] for name, content in found.items() if content}


def with_earlier_pin(comparison: Comparison, earlier: Variant) -> Comparison:
    """Judge by the baseline's pin if the change lowers or deletes it."""
    old, new = None, comparison.pin
    with suppress(UserError):  # a pin that never loaded never guarded anything
        old = read_pin(earlier.snapshot, earlier.origin)
    if old is None or old == new:
        return comparison
    before, after = old.passes_of(comparison.cases), new.passes_of(comparison.cases) if new else {}
    lowered = [comparison.cases[n] for n, passes in before.items() if after.get(n, 0) < passes]
    if not lowered:
        return comparison
    unexcused = [case.name for case in lowered if not _is_accepted(case, comparison)]
    loosenings = []
    if new is None:
        loosenings = [Phrase("The pin was deleted, or is still under the suite's old name.")]
    elif unexcused:
        loosenings = [
            Phrase("The pin was lowered for {}: {}.", count(len(unexcused), "case"), listed(unexcused))
        ]
    return replace(comparison, pin=old, loosenings=(*comparison.loosenings, *loosenings))


def _is_accepted(case: Case, comparison: Comparison) -> bool:
    shown = replace(case, query=comparison.redactor.text(case.query))
    return any(each.lists(shown) for each in comparison.acceptances)
