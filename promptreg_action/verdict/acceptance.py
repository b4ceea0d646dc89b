"""Losses that someone has accepted, with a reason."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from promptreg_action.verdict.results import CaseResult


class CaseName(NamedTuple):
    id: str
    query: str | None  # with it, a renumbering cannot pass the excuse on to another case


@dataclass(frozen=True)
class Acceptance:
    id: str
    suite: str
    reason: str
    lost: frozenset[CaseName]
    unanswered: frozenset[CaseName]  # excused for having no answer, not for a wrong one
    increases: Mapping[str, float] = field(default_factory=dict, hash=False)  # beyond `max_increase`
    instructions: tuple[str, ...] = ()  # that no case tests, despite `block_untested`

    def excuses(self, result: CaseResult) -> bool:
        names = {CaseName(result.case.id, result.case.query), CaseName(result.case.id, None)}
        is_unanswered = not any(
            outcome.status == "fail" for outcome in result.candidate[: result.first_samples]
        )
        return bool(names & self.lost) or (is_unanswered and bool(names & self.unanswered))


def at_stake(results: Sequence[CaseResult]) -> list[CaseResult]:
    """Those that were lost or may have been. With no baseline, all that do not pass."""
    return [r for r in results if (r.loss.most > 0 if r.baseline else r.rate_after.least < 1)]


def unexcused(results: Sequence[CaseResult], acceptances: Sequence[Acceptance]) -> list[CaseResult]:
    return [result for result in at_stake(results) if not any(each.excuses(result) for each in acceptances)]
