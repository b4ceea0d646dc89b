"""The verdicts and their exit codes."""

from collections.abc import Iterable
from enum import Enum

OVERALL = "overall"


class Verdict(Enum):
    """The verdicts are in order of precedence: a run's verdict is the first that any suite has."""

    FALSE_IMPROVEMENT = "false_improvement"
    REGRESSION = "regression"
    INCONCLUSIVE = "inconclusive"
    WARNING = "warning"
    ACCEPTED = "accepted"
    IMPROVED = "improved"
    PASS = "pass"
    NEW = "new"
    SKIPPED = "skipped"

    @property
    def exit_code(self) -> int:
        if self in (Verdict.FALSE_IMPROVEMENT, Verdict.REGRESSION):
            return 1
        return 3 if self is Verdict.INCONCLUSIVE else 0


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=list(Verdict).index, default=Verdict.SKIPPED)
