"""For a change that passed: which of the instructions that it touches does no case test?"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from promptreg_action.analysis.coverage.block_untested import untested_findings
from promptreg_action.analysis.coverage.measure import Memory, counted_cases, covered, measure
from promptreg_action.analysis.coverage.prompt_files import PromptFiles
from promptreg_action.analysis.coverage.search import Trial
from promptreg_action.analysis.coverage.trials import Trials
from promptreg_action.analysis.coverage.unreached import unreached_instructions
from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.samples import Samples
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.report.model import Covered, SuiteReport
from promptreg_action.suite.passages import likeness
from promptreg_action.suite.prompts.instructions import Instruction
from promptreg_action.suite.prompts.literals import is_program
from promptreg_action.verdict.results import CaseResult

LEAST_BUDGET = 30
LEAST_LIKENESS = 0.5
MOST_PAIRS_COMPARED = 2500
MOST_BROKEN_CASES_TRIED = 3


class _Change(NamedTuple):
    kind: Literal["added", "reworded", "deleted"]
    instruction: Instruction
    earlier_text: str = ""


def with_changed_instructions(
    report: SuiteReport, samples: Samples, *, has_time_limit: bool, uses_memory: bool
) -> SuiteReport:
    comparison, results = samples.comparison, report.decisions[0].results
    assert comparison.baseline
    before, after = [r.baseline[0] for r in results], [r.candidate[0] for r in results]
    is_required = comparison.policy.block_untested
    # Where tools run for real, instructions are removed only if that was asked for.
    calls = (
        0 if comparison.candidate.variant.subject.has_side_effects else max(LEAST_BUDGET, len(results) // 4)
    )
    trials = Trials(samples, after, None if is_required else calls)
    if has_time_limit and not is_required:
        samples.plan.budget.deadline = time.monotonic() + comparison.suite.settings.blame_seconds
    with closing(comparison), closing(comparison.baseline.variant.builders):
        earlier = PromptFiles(
            comparison.baseline, [each.answer for each in before], samples.plan.scheduler.files
        )
        changes = list(_changes(earlier, trials.files))
        if is_required:
            known = {each.instruction for each in changes}
            unreached = unreached_instructions(earlier, trials.files, comparison.files_in_scope)
            changes += (_Change("added", each) for each in unreached if each not in known)
        found = _measured(changes, trials, earlier, results, uses_memory=uses_memory)
    report = replace(report, changed_instructions=found, calls=samples.plan.budget.calls)
    return report.with_findings(untested_findings(found, comparison.acceptances) if is_required else [])


def _changes(earlier: PromptFiles, later: PromptFiles) -> Iterator[_Change]:
    old_files, new_files = earlier.variant.snapshot, later.variant.snapshot
    both = set(earlier.paths) & set(later.paths)
    same = {path for path in both if old_files.fingerprint(path) == new_files.fingerprint(path)}
    old, new = (
        [i for p in side.paths if p not in same for i in side.written_in(p)] for side in (earlier, later)
    )
    old_texts, new_texts = ({each.text for each in side} for side in (old, new))  # a move is no change
    matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new])
    for _, i, j, k, m in matcher.get_opcodes():
        gone = [each for each in old[i:j] if each.text not in new_texts and _counts(each, earlier)]
        come = [each for each in new[k:m] if each.text not in old_texts and _counts(each, later)]
        yield from _paired(gone, come)


def _counts(instruction: Instruction, files: PromptFiles) -> bool:
    """Text that is not sent counts only in a file that is the prompt's alone."""
    path, variant = instruction.path, files.variant
    is_shared = is_program(path) or any(source.key and source.path == path for source in variant.sources)
    is_shared |= path == variant.origin.config_path
    return (path in variant.files.opened and not is_shared) or files.is_sent(instruction)


def _paired(gone: list[Instruction], come: list[Instruction]) -> Iterator[_Change]:
    """What takes the place of other text is a rewording, however few words they share."""
    is_small, unlike = len(gone) * len(come) <= MOST_PAIRS_COMPARED, []
    for new in come:
        old = max(gone, key=lambda each: likeness(each.text, new.text), default=None) if is_small else None
        if old and likeness(old.text, new.text) >= LEAST_LIKENESS:
            gone.remove(old)
            yield _Change("reworded", new, old.text)
        else:
            unlike.append(new)
    for number, new in enumerate(unlike):
        yield (
            _Change("reworded", new, gone[min(number, len(gone) - 1)].text) if gone else _Change("added", new)
        )
    yield from (_Change("deleted", old) for old in gone[len(unlike) :])


def _measured(
    changes: Sequence[_Change],
    trials: Trials,
    earlier: PromptFiles,
    results: Sequence[CaseResult],
    *,
    uses_memory: bool,
) -> list[Covered]:
    policy, cases, after = trials.samples.comparison.policy, counted_cases(trials), trials.first
    moved = [
        n for n in cases if _differ(results[n].baseline[0], after[n], by_text=not trials.basis.is_absolute)
    ]
    memory, hints, cases_of = Memory(trials), {}, {}
    for kind, each, earlier_text in changes:
        if kind != "deleted" and trials.files.is_sent(each):
            hints[each] = hint = memory.case_for(earlier_text) if uses_memory and kind == "reworded" else None
            # A case that passed before an instruction was added does not need it.
            likely = [*(n for n in moved if after[n].status != "fail"), *([hint] if hint in cases else [])]
            cases_of[each] = cases if policy.block_untested else likely
    found = (
        measure(trials, tried, hints)[0] if (tried := {e: own for e, own in cases_of.items() if own}) else {}
    )
    listed = []
    for kind, each, _ in changes:
        result = found.get(each) or covered(trials, each, "untested")
        if kind == "deleted":
            mattered = any(each.is_in(earlier.sent_text(n)) for n in moved)
            result = result._replace(
                status="tested" if mattered else "untested", is_sent=earlier.is_sent(each)
            )
        elif (
            kind == "reworded"
            and result.is_sent
            and result.status == "untested"
            and not policy.block_untested
        ):
            result = result._replace(status="unknown")  # a case may have needed its earlier wording too
        if kind != "deleted" and result.status != "tested":
            broken = [n for n in moved if results[n].broke and not results[n].is_flaky]
            try:
                result = _with_harm(result, each, broken, trials, is_the_only_change=len(changes) == 1)
            except Stopped:
                # An earlier release's recording has the trials of the search, and none for harm.
                if not (trials.samples.plan.scheduler.offline and each in found):
                    result = result._replace(status="unknown")
        if result.status == "untested" and trials.samples.comparison.not_run:
            result = result._replace(status="unknown")  # a case that did not run may test it
        listed.append(result._replace(change=kind))
    return sorted(listed, key=lambda each: (each.path, each.line))


def _differ(old: Outcome, new: Outcome, *, by_text: bool) -> bool:
    texts = {each.answer and each.answer.text for each in (old, new)}
    return old.status != new.status or new.status == "error" or (by_text and len(texts) > 1)


def _with_harm(
    result: Covered, instruction: Instruction, broken: list[int], trials: Trials, *, is_the_only_change: bool
) -> Covered:
    """A case that an instruction breaks plainly reacts to it, so it must not be called untested."""
    files, cases = trials.files, trials.samples.comparison.cases
    if not (broken := [n for n in broken if instruction.is_in(files.sent_text(n))]):
        return result
    if not is_the_only_change:  # otherwise the baseline is the prompt without it
        removed, tried = frozenset([files.instructions.index(instruction)]), broken[:MOST_BROKEN_CASES_TRIED]
        passes = trials.passes([Trial(removed, case) for case in tried])
        broken = [case for case, has_passed in zip(tried, passes, strict=True) if has_passed]
    return result._replace(status="harmful", cases=[cases[n].name for n in broken]) if broken else result
