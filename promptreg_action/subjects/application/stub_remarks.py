"""Says what an application's stubs kept from running, and what ran for real."""

from collections.abc import Iterator

from promptreg_action.phrase import Phrase, listed
from promptreg_action.subjects.application.side import application_of
from promptreg_action.subjects.base import Sides
from promptreg_action.verdict.findings import Finding
from promptreg_action.verdict.verdicts import Verdict


def findings(sides: Sides) -> Iterator[Finding]:
    old, new = application_of(sides.baseline), application_of(sides.candidate)
    if not (old and new):
        return
    before, after = old.code.stubbed.applied, new.code.stubbed.applied
    if edited := [name for name in after if name in before and before[name][1].body != after[name][1].body]:
        finding = Phrase("The edit inside {} was not tested, since a stub takes its place.", listed(edited))
        yield Finding(Verdict.WARNING, finding, Phrase("Cover that function with a test of its own."))


def notes(sides: Sides) -> Iterator[Phrase]:
    real = {
        step.tool
        for side in (sides.baseline, sides.candidate)
        if side and (app := application_of(side))
        for samples in side.outcomes
        for answer in filter(None, (each.answer for each in samples))
        for step in answer.proxied("tool")
        if not app.code.stubbed.covers(step.tool)
    }
    if real:
        yield Phrase("These tools were called, and have no stub: {}.", listed(sorted(real), 20))
