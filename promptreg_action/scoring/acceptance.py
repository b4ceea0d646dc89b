"""Losses that someone has accepted, with a reason."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from promptreg_action.scoring.trials import Trial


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

    def excuses(self, trial: Trial) -> bool:
        names = {CaseName(trial.case.id, trial.case.query), CaseName(trial.case.id, None)}
        is_unanswered = not any(
            outcome.status == "fail" for outcome in trial.candidate[: trial.first_samples]
        )
        return bool(names & self.lost) or (is_unanswered and bool(names & self.unanswered))


def at_stake(trials: Sequence[Trial]) -> list[Trial]:
    """Those that were lost or may have been. With no baseline, all that do not pass."""
    return [t for t in trials if (t.loss.most > 0 if t.baseline else t.rate_after.least < 1)]


def unexcused(trials: Sequence[Trial], acceptances: Sequence[Acceptance]) -> list[Trial]:
    return [trial for trial in at_stake(trials) if not any(each.excuses(trial) for each in acceptances)]
