"""The rule `block_untested`. It is asked last, because it needs trials of its own."""

from collections.abc import Sequence

from promptreg_action.phrase import Phrase, count
from promptreg_action.report.model import Covered
from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.findings import Excuse, Finding
from promptreg_action.verdict.verdicts import Verdict

_ADVICE = Phrase("Add a case that fails without each of them. `promptreg suggest` drafts such cases.")


def untested_findings(changed: Sequence[Covered], acceptances: Sequence[Acceptance]) -> list[Finding]:
    if not (
        at_stake := [each.text for each in changed if each.status != "tested" and each.change != "deleted"]
    ):
        return []
    excused = {text for acceptance in acceptances for text in acceptance.instructions}
    if left := [text for text in at_stake if text not in excused]:
        template = "No case is known to test {} that this change adds or rewords, and block_untested is on."
        summary = Phrase(template, count(len(left), "instruction"))
        return [Finding(Verdict.INCONCLUSIVE, summary, _ADVICE, Excuse(instructions=at_stake))]
    summary = Phrase("No case tests {}; that was accepted.", count(len(at_stake), "changed instruction"))
    return [Finding(Verdict.ACCEPTED, summary, is_excused=True)]
