"""`pin` writes how each case does now, and `drift` compares fresh answers with that."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from promptreg_action.change.snapshot import Snapshot
from promptreg_action.commands.workspace import Workspace
from promptreg_action.commands.writing import replacing
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.evaluation import Evaluation, evaluate_all
from promptreg_action.comparison.pinning import asking_afresh, new_pin, passes_in_a_pin
from promptreg_action.comparison.rules import categories, run_itself
from promptreg_action.comparison.rules import drift as drift_rule
from promptreg_action.comparison.sides import Side
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.report.details import remarks
from promptreg_action.report.evidence import amount
from promptreg_action.report.model import Invocation, Report, Revision
from promptreg_action.suite.pins import NewerPin, Pin, pin_path, pin_text, read_pin
from promptreg_action.verdict.falls import PIN_SAMPLES
from promptreg_action.verdict.pins import largest_fall, pinned_groups
from promptreg_action.verdict.results import CaseResult

MOST_UNANSWERED = Fraction(1, 10)  # of the cases; with more, the pin would guard too little
MOST_GROUPS_SHOWN = 20


class Pinning(NamedTuple):
    """This says what `pin` did for one suite."""

    lines: list[Phrase]
    is_written: bool = True


def pin(work: Workspace) -> Iterator[Pinning]:
    suites = work.candidates()
    for each in suites:
        if unchecked := [case.name for case in each.cases if not case.checks]:
            template = "{}: not pinned, because they have no check: {} ({})."
            yield Pinning(
                [Phrase(template, each.suite.name, count(len(unchecked), "case"), listed(unchecked))]
            )
    if not (chosen := [_three_samples(own) for each in suites if (own := _with_checked_cases(each))]):
        raise UserError(
            "no case has a check, so there is nothing to pin",
            "`no_worse` only compares two versions. Give the cases, or the suite, a check.",
        )
    written, earlier = [], {each.suite.name: _earlier_pin(work, each) for each in chosen}
    for evaluation in evaluate_all(chosen, work.scheduler, rules=(categories.weigh, run_itself.weigh)):
        if obstacles := _obstacles(evaluation):
            yield Pinning([Phrase("{}: nothing was pinned.", evaluation.report.name), *obstacles], False)
            continue
        comparison, results = evaluation.samples.comparison, evaluation.report.decisions[0].results
        new = new_pin(comparison, results, work.repo.find_commit("HEAD"))
        with replacing(file := work.repo.root / pin_path(comparison.reference.origin)) as target:
            target.write(pin_text(new).encode())
        written.append(os.path.relpath(file))
        yield Pinning(list(_summary(comparison, results, new, earlier[comparison.suite.name])))
    if written:
        lines = [Phrase("Commit the pin, in a change that leaves the prompt and the code alone:")]
        yield Pinning([*lines, Phrase("  {}", shlex.join(["git", "add", *written])), *work.warnings()])


def _earlier_pin(work: Workspace, comparison: Comparison) -> Pin | None:
    try:
        return read_pin(work.tree, comparison.reference.origin)
    except NewerPin:
        raise
    except UserError:  # a damaged pin is simply replaced
        return None


def _with_checked_cases(comparison: Comparison) -> Comparison | None:
    variant, tasks = comparison.candidate
    if not (checked := [task for task in tasks if task.case.checks]):
        return None
    policy = replace(comparison.policy, no_worse=None, min_scores={})
    return asking_afresh(replace(comparison, candidate=Side(variant, checked), policy=policy))


def _three_samples(comparison: Comparison) -> Comparison:
    return replace(comparison, policy=replace(comparison.policy, repeat=PIN_SAMPLES))


def _obstacles(evaluation: Evaluation) -> list[Phrase]:
    report = evaluation.report
    if error := report.not_evaluated:
        return [Phrase("  It was not run: {}. {}", error.problem, error.remedy)]
    if finding := report.unacceptable_finding:
        return [Phrase("  {}", line) for line in (finding.summary, finding.advice) if line]
    results = report.decisions[0].results
    if sum(passes_in_a_pin(result) is None for result in results) > MOST_UNANSWERED * len(results):
        lines = (remark for remark in remarks(report) if str(remark).startswith("No "))
        return [*(Phrase("  {}", line) for line in lines), Phrase("  Fix that, and run it again.")]
    return []


def _summary(
    comparison: Comparison, results: Sequence[CaseResult], new: Pin, earlier: Pin | None
) -> Iterator[Phrase]:
    passes, policy = new.passes_of(comparison.cases), comparison.policy
    before = {results[n]: own for n, own in earlier.passes_of(comparison.cases).items()} if earlier else {}
    groups = pinned_groups(results, {results[n]: own for n, own in passes.items()}, policy)
    yield Phrase(
        "{}: pinned {}, from {} samples each.", comparison.suite.name, count(len(passes), "case"), PIN_SAMPLES
    )
    for name, own in list(groups.items())[:MOST_GROUPS_SHOWN]:
        line = Phrase("  {}: {} of {}", name, amount(Fraction(sum(own.values()), PIN_SAMPLES)), len(own))
        fall = Fraction(
            sum(before[result] - now for result, now in own.items() if result in before), PIN_SAMPLES
        )
        yield (
            Phrase("{}, which is {} lower than in the earlier pin", line, amount(fall)) if fall >= 1 else line
        )
    if unanswered := [result.case.name for index, result in enumerate(results) if index not in passes]:
        yield Phrase("  Not pinned, because an answer is missing: {}.", listed(unanswered))
    if idle := [
        n for n, own in groups.items() if sum(own.values()) <= PIN_SAMPLES * largest_fall(policy, n, len(own))
    ]:
        yield Phrase("  Too few cases pass in {} for the pin ever to block there.", listed(idle))
    if failing := [
        r.case.name for index, r in enumerate(results) if r.case.must_pass and passes.get(index) == 0
    ]:
        yield Phrase("  These must_pass cases fail now: {}.", listed(failing))


def drift(
    work: Workspace,
    snapshot: Snapshot | None = None,
    config_path: str | None = None,
    *,
    keys_optional: bool = False,
) -> Report:
    snapshot = snapshot or work.tree
    suites = [
        replace(each, pin=read_pin(snapshot, each.reference.origin))
        for each in work.candidates(snapshot, config_path)
    ]
    if work.offline:
        raise UserError(
            "drift asks the model afresh, which `offline` forbids", "Leave `offline` out of this job."
        )
    if not (chosen := [own for each in suites if each.pin and (own := _with_checked_cases(each))]):
        problem = f"there is no pin at {pin_path(suites[0].reference.origin)} to compare with"
        raise UserError(problem, "Run `promptreg pin`, and commit what it writes.")
    rules = (drift_rule.weigh, run_itself.weigh)
    reports = [
        each.report for each in evaluate_all(chosen, work.scheduler, rules=rules, keys_optional=keys_optional)
    ]
    unpinned = [
        each.suite.name for each in suites if each.suite.name not in {report.name for report in reports}
    ]
    notes = [Phrase("Not run, because there is no pin: {}.", listed(unpinned))] if unpinned else []
    invocation = Invocation(config=work.config)
    return Report(reports, Revision("the pin"), Revision.of(snapshot), invocation, [*notes, *work.warnings()])
