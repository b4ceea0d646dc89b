"""Collects the cases that protect each tested instruction, with their answers with it and without it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from promptreg_action.analysis.coverage.search import Search, Trial
from promptreg_action.analysis.coverage.trials import Trials
from promptreg_action.comparison.measurements import redacted_case
from promptreg_action.engine.dispatch import Stopped
from promptreg_action.report.model import Covered
from promptreg_action.suite.prompts.instructions import Instruction
from promptreg_action.verdict.results import CaseResult

FURTHER_CASES = 4  # for each tested instruction, besides the one that the search confirmed


def with_witnesses(trials: Trials, search: Search, found: Mapping[Instruction, Covered]) -> Iterator[Covered]:
    """The search stops at one case, so the next likeliest are tried here, once each."""
    comparison = trials.samples.comparison
    for number, instruction in enumerate(trials.files.instructions):
        status, confirmed, _ = search.results[number]
        if status != "tested" or confirmed is None:
            yield found[instruction]
            continue
        others = islice((case for case in search.cases_of[number] if case != confirmed), FURTHER_CASES)
        tried = [Trial(frozenset([number]), case) for case in (confirmed, *others)]
        with suppress(Stopped):
            trials.outcomes([each for each in tried if each not in trials.seen])
        witnesses = [
            CaseResult(
                redacted_case(comparison.cases[each.case], comparison), (trials.first[each.case],), (without,)
            )
            for each in tried
            if (without := trials.seen.get(each)) and without.status == "fail"
        ]
        yield found[instruction]._replace(witnesses=witnesses)
