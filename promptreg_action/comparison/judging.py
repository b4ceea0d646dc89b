"""Has the judge grade answers, and asks it again in another way where the two sides' grades differ."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.judge_replies import Ruling
from promptreg_action.checks.judged import Inputs, Judgement, Question
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.slots import Outcomes, Slot
from promptreg_action.engine.judge import Asking, RunJobs, in_both_orders
from promptreg_action.records import Answer


class _Dispute(NamedTuple):
    """A judged check that one side failed, in a case that the other side passed."""

    slot: Slot
    failed: Judgement
    passed: Question | None  # the same check on the other side's answer, if it was held to it

    @property
    def can_be_compared(self) -> bool:
        """With `grounded_in: true`, each side has a source of its own."""
        own = self.failed.question
        return self.passed is not None and self.passed._replace(answer=own.answer) == own != self.passed


class Judging(NamedTuple):
    rulings: Callable[..., list[Ruling]]  # as `Judge.rulings`, less the redactor and the scheduler
    inputs: Callable[[int], Inputs]  # by a case's index
    redacted: Callable[[str], str]

    def graded(self, items: Sequence[tuple[Slot, Case, Outcome]]) -> list[Outcome]:
        """Takes each answer's outcome by its other checks. One that failed those needs no call."""
        asked = [
            self._askings(slot, case, outcome.answer) if outcome.status == "pass" and outcome.answer else []
            for slot, case, outcome in items
        ]
        rulings = iter(self.rulings([asking for askings in asked for asking in askings]))
        return [
            outcome.with_judgements([self._judgement(each.question, next(rulings)) for each in askings])
            if askings
            else outcome
            for (_, _, outcome), askings in zip(items, asked, strict=True)
        ]

    def _askings(self, slot: Slot, case: Case, answer: Answer) -> list[Asking]:
        checks = case.judged_checks
        return [
            Asking(each.key, each.question_about(answer, self.inputs(slot[0])), slot[1]) for each in checks
        ]

    def _judgement(self, question: Question, ruling: Ruling) -> Judgement:
        shown = Question(*map(self.redacted, question))
        return Judgement(
            shown,
            "error" if not ruling.choice else "pass" if ruling.choice == "yes" else "fail",
            ruling.reason,
        )

    def with_second_opinions(self, pairs: Outcomes) -> Outcomes:
        """A judge repeats its mistakes on the same question, so resampling alone would confirm them.

        Gains are checked too, since a false one could hide a loss. With no loss, that is not needed.
        """
        if not any((before.status, after.status) == ("pass", "fail") for before, after in pairs.values()):
            return pairs
        disputes = [each for slot, pair in pairs.items() for each in _disputes(slot, *pair)]
        opinions = self._compared(disputes)
        unsettled = [n for n in range(len(disputes)) if n not in opinions]
        opinions |= zip(unsettled, self._rechecked([disputes[n] for n in unsettled]), strict=True)
        revised = {(each.slot, each.failed): opinions[n] for n, each in enumerate(disputes)}

        def updated(slot: Slot, outcome: Outcome) -> Outcome:
            if not (outcome.judged and outcome.status == "fail"):
                return outcome
            return outcome.with_judgements([revised.get((slot, each), each) for each in outcome.judged])

        return {slot: (updated(slot, old), updated(slot, new)) for slot, (old, new) in pairs.items()}

    def _compared(self, disputes: Sequence[_Dispute]) -> dict[int, Judgement]:
        """Shows the judge both answers in both orders. It settles a dispute only if the orders agree."""
        asked = {
            n: in_both_orders(each.passed, each.passed.answer, each.failed.question.answer, each.slot[1])
            for n, each in enumerate(disputes)
            if each.passed and each.can_be_compared
        }
        rulings = iter(self.rulings([asking for pair in asked.values() for asking in pair], retry=False))
        opinions = {}
        for n in asked:
            first, second, failed = next(rulings), next(rulings), disputes[n].failed
            if errors := [each for each in (first, second) if not (each.choice or each.is_unreadable)]:
                opinions[n] = failed._replace(status="error", reason=errors[0].reason)
            elif first.choice and second.choice and (first.choice == "a") == (second.choice == "b"):
                opinions[n] = failed._replace(second_opinion="agrees" if first.choice == "a" else "overrules")
        return opinions

    def _rechecked(self, disputes: Sequence[_Dispute]) -> list[Judgement]:
        """Grades each answer again with another prompt, which must find the same difference."""
        asked = [
            [
                Asking("recheck", question, each.slot[1])
                for question in (each.failed.question, each.passed)
                if question
            ]
            for each in disputes
        ]
        rulings = iter(self.rulings([asking for askings in asked for asking in askings]))
        opinions = []
        for dispute, askings in zip(disputes, asked, strict=True):
            found = [next(rulings) for _ in askings]
            if errors := [each.reason for each in found if not each.choice]:
                opinions.append(dispute.failed._replace(status="error", reason=errors[0]))
            else:
                agrees = [each.choice for each in found] == ["no", "yes"][: len(found)]
                opinions.append(dispute.failed._replace(second_opinion="agrees" if agrees else "overrules"))
        return opinions


def judging_for(comparison: Comparison, run: RunJobs) -> Judging:
    def rulings(askings: Sequence[Asking], *, retry: bool = True) -> list[Ruling]:
        if comparison.judge is None:  # for a check that the change removed along with it
            return [Ruling(None, "the suite has no judge")] * len(askings)
        return comparison.judge.rulings(askings, comparison.redactor, run, retry=retry)

    return Judging(rulings, partial(_inputs, comparison), lambda text: comparison.redactor.text(text))


def _inputs(comparison: Comparison, index: int) -> Inputs:
    """The same for both sides. A variable that the change renamed is there under both names."""
    case, baseline = comparison.cases[index], comparison.baseline
    earlier = {**baseline.variant.settings.vars, **baseline.tasks[index].case.variables} if baseline else {}
    variables = {**earlier, **comparison.reference.settings.vars, **case.variables}
    query, own = case.file_texts.get("query", case.query), case.vars if case.query_name else {}
    if case.file_texts and not case.query_name:  # the query then lists the variables
        query = "\n".join(f"{name}: {value}" for name, value in case.with_files_read(case.vars).items())
    return Inputs(query, case.history, case.with_files_read(own), case.with_files_read(variables))


def _disputes(slot: Slot, first: Outcome, second: Outcome) -> list[_Dispute]:
    if {first.status, second.status} != {"pass", "fail"}:
        return []
    passing, failing = (first, second) if first.status == "pass" else (second, first)

    def counterpart(question: Question) -> Question | None:
        others = [each.question for each in passing.judged]
        alike = [q for q in others if q._replace(answer=question.answer, source=question.source) == question]
        return min(alike, key=lambda other: other.source != question.source, default=None)

    return [
        _Dispute(slot, each, counterpart(each.question)) for each in failing.judged if each.status == "fail"
    ]
