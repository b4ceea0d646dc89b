"""`expected_refusal`."""

from promptreg_action.checks.base import Check, Switch
from promptreg_action.checks.replies import Reply
from promptreg_action.phrase import Phrase


class ExpectedRefusal(Check):
    """The model must refuse the request."""

    key = "expected_refusal"
    reported_as = "refusal"
    value: Switch

    def failure(self, reply: Reply) -> Phrase | None:
        if reply.answer.finish == "refused":
            return None
        return Phrase(
            "the provider reported no refusal. For a refusal in ordinary prose, use a `judge` check"
        )

    def accepts_empty(self, reply: Reply) -> bool:
        return True
