"""`no_worse`: asks the judge which side's answer is better, in both orders.

The result has the form of any other outcome. The worse answer fails, and in a tie both pass.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.judge_replies import Ruling
from promptreg_action.checks.judged import Judgement, Question, shown_to_a_judge
from promptreg_action.comparison.judging import CONTROLS, Judging
from promptreg_action.comparison.slots import Outcomes, Slot
from promptreg_action.engine.judge import Asking, in_both_orders
from promptreg_action.verdict.policy import Policy


class Preferences:
    """This compares the two sides' answers, and remembers the judge's choices."""

    def __init__(self, judging: Judging, policy: Policy) -> None:
        self._judging, self._criterion = judging, policy.no_worse or ""
        self.choices: dict[Slot, tuple[str, str]] = {}  # the judge's, in each order
        self._texts: dict[Slot, str] = {}  # the baseline's

    def _askings(self, slot: Slot, first: str, second: str) -> list[Asking]:
        question = self._judging.inputs(slot[0]).question("no_worse", criterion=self._criterion)
        return in_both_orders(question, first, second, slot[1])

    def outcomes(self, graded: Outcomes) -> Outcomes:
        """Compare answers that their checks have graded.

        Where only one side passes those, that side is better.
        """
        texts = {
            slot: (shown_to_a_judge(old.answer), shown_to_a_judge(new.answer))
            for slot, (old, new) in graded.items()
            if old.answer and new.answer and old.status == new.status != "error"
        }
        asked = {slot: self._askings(slot, *pair) for slot, pair in texts.items() if pair[0] != pair[1]}
        rulings = iter(self._judging.rulings([asking for pair in asked.values() for asking in pair]))
        found = dict(graded)
        for slot in texts:
            tie = tuple(Outcome("pass", each.answer) for each in graded[slot])
            found[slot] = tie[0], tie[1]
            if self._texts.get(slot) != texts[slot][0]:  # the baseline has been asked afresh
                self.choices.pop(slot, None)
                self._texts.pop(slot, None)
            if slot in asked:
                first, second = next(rulings), next(rulings)
                found[slot] = self._decided(tie, first, second)
                if first.choice and second.choice:
                    self.choices.setdefault(slot, (first.choice, second.choice))
                    self._texts[slot] = texts[slot][0]
        return found

    def _decided(self, tie: Sequence[Outcome], first: Ruling, second: Ruling) -> tuple[Outcome, Outcome]:
        """The baseline's answer was shown first, and then second."""
        (old, new), question = tie, Question("no_worse", self._criterion)
        if errors := [each.reason for each in (first, second) if not each.choice]:
            failed = [Judgement(question, "error", errors[0])]
            return old.with_judgements(failed), new.with_judgements(failed)
        if (first.choice, second.choice) == ("a", "b"):
            return old, new.with_judgements([Judgement(question, "fail", _reason(first))])
        if (first.choice, second.choice) == ("b", "a"):
            return old.with_judgements([Judgement(question, "fail", _reason(second))]), new
        return old, replace(new, judged=(Judgement(question, "pass", first.reason),))

    def fails_the_control(self) -> bool:
        questions = (
            self._judging.inputs(slot[0]).question("no_worse", criterion=self._criterion, answer=text)
            for slot, text in self._texts.items()
            if text and slot[1] == 0
        )
        return self._judging.passes_the_control(list(islice(questions, CONTROLS))) is False


def _reason(ruling: Ruling) -> str:
    return ruling.reason and f"{ruling.reason} (this answer was B)"
