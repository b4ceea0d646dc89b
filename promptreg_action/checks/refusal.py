"""`expected_refusal`."""

from promptreg_action.checks.base import Check, Switch
from promptreg_action.checks.replies import Reply
from promptreg_action.phrase import Phrase


class ExpectedRefusal(Check):
    key = "expected_refusal"
    reported_as = "refusal"
    value: Switch

    def failure(self, reply: Reply) -> Phrase | None:
        if reply.answer.finish == "refused":
            return None
        return Phrase(
            "the provider reported no refusal. A refusal in ordinary prose needs a check on its words, "
            "or a python check that asks a judge model"
        )

    def accepts_empty(self, reply: Reply) -> bool:
        return True
