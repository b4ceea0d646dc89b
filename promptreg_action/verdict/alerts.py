"""A finding that is no score, and still has a say in the verdict."""

from typing import NamedTuple

from promptreg_action.phrase import Phrase
from promptreg_action.verdict.verdicts import Verdict


class Alert(NamedTuple):
    verdict: Verdict
    finding: Phrase
    advice: Phrase
    can_be_accepted: bool = False  # although it is inconclusive
