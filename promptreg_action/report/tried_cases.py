"""What `check --case` shows: how a few cases do now. That is never a verdict."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.report.next_steps import NextStep
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict

NOT_A_VERDICT = Phrase("This is not a verdict: no other case was run, and nothing was resampled.")
_VERBS = {"pass": "passes", "fail": "fails", "error": "has no answer"}


class TriedCases(NamedTuple):
    """This holds the chosen cases, with the first samples of both sides."""

    results: Sequence[CaseResult]
    notes: Sequence[Phrase]
    command: str  # that gives the verdict
    is_sound: bool = True  # false if a side may have run the wrong code

    @property
    def exit_code(self) -> int:
        statuses = {each.status for result in self.results for each in result.candidate}
        if "fail" in statuses and self.is_sound:
            return Verdict.REGRESSION.exit_code
        return 0 if statuses == {"pass"} and self.is_sound else Verdict.INCONCLUSIVE.exit_code


def outcome_line(result: CaseResult) -> Phrase:
    now = next(
        (status for status in ("fail", "error") if any(o.status == status for o in result.candidate)), "pass"
    )
    before = f"; before the change, it {result.before}ed" if result.before in ("pass", "fail") else ""
    return Phrase(f"{{}} ({{}}) {_VERBS[now]}{before}.", result.case.name, result.case.category)


def as_json(tried: TriedCases, case: Callable[[CaseResult], dict[str, Any]]) -> dict[str, Any]:
    return {
        "verdict": None,
        "summary": str(NOT_A_VERDICT),
        "cases": list(map(case, tried.results)),
        "next_steps": [NextStep(Phrase("For a verdict:"), tried.command).as_json()],
        "notes": list(map(str, tried.notes)),
    }
