"""Puts it first in the report when a change passes only because it edits what its cases expect."""

from collections.abc import Sequence
from dataclasses import replace

from promptreg_action.checks.base import Check
from promptreg_action.checks.cases import Case
from promptreg_action.comparison.measurements import Measurements
from promptreg_action.phrase import Phrase, Quoted, count, listed
from promptreg_action.text import clip
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.findings import Finding, Section, combine
from promptreg_action.verdict.pins import PinnedGroups, pinned_groups
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict

TEXT_LENGTH = 150


def weigh(measured: Measurements) -> Sequence[Finding]:
    comparison, grading = measured.comparison, measured.samples.plan.grading
    if not comparison.baseline or combine(measured.findings).exit_code or not grading.checks_changed():
        return []
    results = [_first_samples(result) for result in measured.results()]
    earlier = {
        index: task.earlier
        for index, task in enumerate(comparison.baseline.tasks)
        if task.earlier and task.earlier.checks != comparison.cases[index].checks and results[index].compared
    }
    answers = measured.samples.answers((index, 0) for index in earlier)
    before, after = grading.both_sides(answers, "old")
    rescued = [
        n
        for n in earlier
        if (before[n, 0].status, after[n, 0].status, results[n].after) == ("pass", "fail", "pass")
    ]
    for index in rescued:
        results[index] = replace(results[index], baseline=(before[index, 0],), candidate=(after[index, 0],))
    if not (rescued and _would_block(measured, results, rescued, earlier)):
        return []
    template = (
        "This passes only because it also edits what {}. With the old expectations it would be blocked."
    )
    which = Phrase("{} expects" if len(rescued) == 1 else "{} expect", count(len(rescued), "case"))
    clean = comparison.redactor.text
    lines = [_edit(earlier[n], comparison.cases[n]).mapped(clean) for n in rescued]
    section = Section("Edited expectations that let this change pass", lines)
    return [Finding(Verdict.SKIPPED, Phrase(template, which), leads=True, sections=[section])]


def _first_samples(result: CaseResult) -> CaseResult:
    return replace(result, baseline=result.baseline[:1], candidate=result.candidate[:1], first_samples=1)


def _would_block(
    measured: Measurements, results: list[CaseResult], rescued: list[int], earlier: dict[int, Case]
) -> bool:
    if any(earlier[index].must_pass for index in rescued):
        return True
    policy, names = replace(measured.policy, confirm=False), {results[n].case.category for n in rescued}
    decision = decide(results, policy)
    assert isinstance(decision, Decision)
    if any(score.blocks for score in decision.scores if score.name in names or score is decision.overall):
        return True
    pin = measured.comparison.pin
    passes = (
        pin.passes_of([earlier.get(n, case) for n, case in enumerate(measured.comparison.cases)])
        if pin
        else {}
    )
    falls = PinnedGroups(
        pinned_groups(results, {results[n]: own for n, own in passes.items()}, policy), policy
    ).decide()
    return isinstance(falls, list) and any(f.verdict is Verdict.REGRESSION and f.name in names for f in falls)


def _edit(old: Case, new: Case) -> Phrase:
    def only_in(case: Case, other: Case) -> Phrase:
        checks = [_expectation(check) for check in case.checks if check not in other.checks]
        return listed(checks) if checks else Phrase("nothing more")

    query = Quoted(clip(new.query, TEXT_LENGTH))
    return Phrase("{}, {}: was {}, now {}.", new.name, query, only_in(old, new), only_in(new, old))


def _expectation(check: Check) -> Quoted:
    return Quoted(clip(check.in_words(), TEXT_LENGTH))
