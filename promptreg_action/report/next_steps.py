"""What to do after a report that stops a change."""

from typing import NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.report.details import cases_to_see
from promptreg_action.report.model import Report
from promptreg_action.verdict.verdicts import Verdict

_ADVICE_ON_KEYS = (
    "Pass the key to the action in its env. A pull request from a fork or from Dependabot gets no secrets; "
    "promptreg's docs/github.md has a workflow for each."
)


class NextStep(NamedTuple):
    """A step is a piece of advice, and perhaps the command that follows it."""

    advice: Phrase
    command: str | None = None
    overrides: bool = False  # it lets the change through unfixed, which is for a person to decide

    def as_json(self) -> dict[str, object]:
        return {**self._asdict(), "advice": str(self.advice)}


def next_steps(report: Report, *, is_brief: bool = False) -> list[NextStep]:
    """Every report that stops someone says how to get on."""
    if report.verdict.exit_code == 0:
        return []
    suite, invocation = report.judged[0], report.invocation
    if suite.not_evaluated:
        advice = _ADVICE_ON_KEYS if suite.lacks_key else suite.not_evaluated.remedy
        return [NextStep(Phrase(advice))]
    assert suite.decision
    steps = []
    _, results = cases_to_see(suite.decision)
    which = ["--suite", suite.name] if len(report.suites) > 1 else []
    blame = invocation.command_on_the_change("blame", *which)
    if suite.blame and suite.blame.stopped_by:
        steps.append(NextStep(Phrase("Go on looking for the cause:"), blame))
    if suite.deciding_finding and suite.deciding_finding.advice:
        steps.append(NextStep(suite.deciding_finding.advice))
    elif suite.patch:
        steps.append(NextStep(Phrase("Apply the repair:"), f"{blame} --format patch | git apply"))
    elif suite.verdict is not Verdict.INCONCLUSIVE:
        steps.append(
            NextStep(Phrase("Fix {} and try again; unchanged requests cost nothing.", suite.prompt_path))
        )
    elif invocation.offline:
        base = invocation.selection if "--base" in invocation.selection else ()
        return [
            NextStep(
                Phrase("Record the missing answers, and commit the recording:"),
                invocation.command("record", *base),
            )
        ]
    elif suite.cap_reached is not None:
        return [NextStep(Phrase("Raise max_calls, or try again: the answers so far are cached."))]
    elif suite.baseline_error:
        advice = "Fix the cause above and try again. If this change is the fix, go by the candidate's scores."
        steps.append(NextStep(Phrase(advice)))
    elif not suite.decision.nothing_passes or suite.decision.overall.unanswered:
        steps.append(
            NextStep(Phrase("Fix the cause above and try again; only the missing answers are requested."))
        )
    else:
        steps.append(NextStep(Phrase("Check that the expectations fit the form of the model's answers.")))
    if results and not (is_brief and report.invocation.has_page):  # which shows it too
        shown = ("trace", "show") if suite.builds_its_own_requests else ("render",)
        command = invocation.command(*shown, results[0].case.name, *which)
        steps.append(NextStep(Phrase("See what the model is sent:"), command))
    if results and results[0].baseline and suite.verdict.exit_code == 1 and not is_brief:
        command = invocation.command_on_the_change("check", f"--case={results[0].case.name}", *which)
        steps.append(NextStep(Phrase("Try a fix on one case:"), command))
    accept = invocation.command("accept", *invocation.selection)
    is_first_run_unmeasured = suite.decision.overall.baseline is None and suite.decision.overall.unmeasured
    if not (suite.unacceptable_finding or is_first_run_unmeasured):
        steps.append(
            NextStep(Phrase("If this is intended, record why:"), f'{accept} --reason "..."', overrides=True)
        )
    if invocation.place in ("commit", "push"):
        hook = "promptreg-push git push" if invocation.place == "push" else "promptreg git commit"
        steps.append(NextStep(Phrase("To skip the hook once:"), f"SKIP={hook}", overrides=True))
    return steps
