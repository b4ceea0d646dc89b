"""The types in which a comparison's samples are passed around."""

from promptreg_action.checks.grading import Outcome
from promptreg_action.records import Answer, NoAnswer

Slot = tuple[int, int]  # a case's index and a sample's number
Result = Answer | NoAnswer
Outcomes = dict[Slot, tuple[Outcome, Outcome]]  # the baseline's and the candidate's
