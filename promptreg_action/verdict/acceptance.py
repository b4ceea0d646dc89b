"""Losses that someone has accepted, with a reason."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.verdict.results import CaseResult


class CaseName(NamedTuple):
    """This names a case in an acceptance."""

    id: str
    query: str | None  # with it, a renumbering cannot pass the excuse on to another case


@dataclass(frozen=True)
class Acceptance:
    """An acceptance excuses certain losses in one suite, and gives the reason."""

    id: str
    suite: str
    reason: str
    lost: frozenset[CaseName]
    unanswered: frozenset[CaseName]  # excused for having no answer, not for a wrong one
    increases: Mapping[str, float] = field(default_factory=dict, hash=False)  # beyond `max_increase`
    instructions: tuple[str, ...] = ()  # that no case tests, despite `block_untested`

    def lists(self, case: Case) -> bool:
        return not self.lost.isdisjoint(_names_of(case))

    def excuses(self, result: CaseResult) -> bool:
        is_unanswered = not any(
            outcome.status == "fail" for outcome in result.candidate[: result.first_samples]
        )
        return self.lists(result.case) or (
            is_unanswered and not self.unanswered.isdisjoint(_names_of(result.case))
        )


def _names_of(case: Case) -> list[CaseName]:
    return [CaseName(case.id, case.query), CaseName(case.id, None)]


def at_stake(results: Sequence[CaseResult]) -> list[CaseResult]:
    """List the cases that were lost or may have been. With no baseline, that is all that do not pass."""
    return [r for r in results if (r.loss.most > 0 if r.baseline else r.rate_after.least < 1)]


def unexcused(results: Sequence[CaseResult], acceptances: Sequence[Acceptance]) -> list[CaseResult]:
    return [result for result in at_stake(results) if not any(each.excuses(result) for each in acceptances)]
