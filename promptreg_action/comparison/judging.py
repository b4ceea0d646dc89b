"""Has the judge grade answers, and asks it again in another way where the two sides' grades differ."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.checks.judge_replies import Ruling
from promptreg_action.checks.judged import Inputs, Judgement, Question, SameMeaningAs
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.slots import Outcomes, Slot
from promptreg_action.engine.judge import Asking, RunJobs, in_both_orders
from promptreg_action.engine.scheduler import NOT_RECORDED

NONSENSE = ("Lorem ipsum dolor sit amet.", "Lorem ipsum sed do eiusmod.", "Lorem ipsum ut enim ad minim.")
CONTROLS = len(NONSENSE)
_IS_THE_REFERENCE = Ruling("yes", "The answer is the reference itself.")


class _Dispute(NamedTuple):
    """A dispute is a judged check that one side failed, in a case that the other side passed."""

    slot: Slot
    failed: Judgement
    passed: Question | None  # the same check on the other side's answer, if it was held to it

    @property
    def can_be_compared(self) -> bool:
        """With `grounded_in`, each side may have a source of its own."""
        return self.passed is not None and _differ_only_in_answer(self.passed, self.failed.question)


def _differ_only_in_answer(first: Question, second: Question) -> bool:
    return first != second and first._replace(answer=second.answer) == second


@dataclass
class Judging:
    """This asks the judge for grades and second opinions."""

    ask: Callable[..., list[Ruling]]  # as `Judge.rulings`, less the redactor and the scheduler
    inputs: Callable[..., Inputs]  # by a case's index, and whether they are the baseline's
    redacted: Callable[[str], str]
    used_released_grades: bool = False  # from a recording that an earlier release made
    _controls: dict[tuple[str, str], bool] = field(default_factory=dict)  # by check and criterion

    def rulings(self, askings: Sequence[Asking], *, retry: bool = True) -> list[Ruling]:
        """A text means the same as itself, whatever a judge would say."""
        found = iter(self.ask([each for each in askings if not _repeats_the_reference(each)], retry=retry))
        return [_IS_THE_REFERENCE if _repeats_the_reference(each) else next(found) for each in askings]

    def graded(
        self, items: Sequence[tuple[Slot, Case, Outcome]], *, is_baseline: bool = False
    ) -> list[Outcome]:
        """Add the judge's grades to outcomes by the other checks.

        An answer that failed those needs no call.
        """
        wanted = [
            (number, slot, check, outcome.answer)
            for number, (slot, case, outcome) in enumerate(items)
            if outcome.status == "pass" and outcome.answer
            for check in case.judged_checks
        ]
        askings = [
            Asking(check.key, check.question_about(answer, self.inputs(slot[0], is_baseline)), slot[1])
            for _, slot, check, answer in wanted
        ]
        judgements: dict[int, list[Judgement]] = {}
        for (number, slot, check, answer), asking, ruling in zip(
            wanted, askings, self.rulings(askings), strict=True
        ):
            if _is_not_recorded(ruling):
                released = asking._replace(question=check.released_question(answer, self.inputs(slot[0])))
                if released != asking and not _is_not_recorded(recorded := self.rulings([released])[0]):
                    asking, ruling, self.used_released_grades = released, recorded, True
            judgement = self._judgement(asking.question, ruling)._replace(turn=check.turn_in(answer))
            judgements.setdefault(number, []).append(judgement)
        return [
            outcome.with_judgements(judgements[number]) if number in judgements else outcome
            for number, (_, _, outcome) in enumerate(items)
        ]

    def passes_the_control(self, questions: Sequence[Question]) -> bool | None:
        """Say whether the judge tells these answers from nonsense, in both orders.

        None if it gave no ruling.
        """
        pairs = zip(cycle(questions), NONSENSE)
        askings = [each for own, nonsense in pairs for each in in_both_orders(own, own.answer, nonsense, 0)]
        rulings = self.rulings(askings)
        if any(map(_is_not_recorded, rulings)):  # an earlier release made no such control
            self.used_released_grades = True
            return True
        orders = list(zip(rulings[::2], rulings[1::2], strict=True))
        if not (answered := [(a.choice, b.choice) for a, b in orders if a.choice and b.choice]):
            return None
        # A good judge slips now and then. A criterion such as "Which is shorter?" may favour the nonsense.
        votes = (sum((a == x) + (b == y) for a, b in answered) for x, y in ("ab", "ba"))
        return max(votes) > len(answered)

    def _can_be_trusted_with_a_tie(self, question: Question, others: Sequence[Question]) -> bool:
        if (key := (question.check, question.criterion)) not in self._controls:
            alike = [each for each in others if (each.check, each.criterion) == key]
            self._controls[key] = self.passes_the_control(alike[:CONTROLS]) is True
        return self._controls[key]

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
        """Show the judge both answers in both orders. It settles a dispute only if the orders agree."""
        asked = {
            n: in_both_orders(each.passed, each.passed.answer, each.failed.question.answer, each.slot[1])
            for n, each in enumerate(disputes)
            if each.passed and each.can_be_compared
        }
        rulings = iter(self.rulings([asking for pair in asked.values() for asking in pair], retry=False))
        opinions, passed = {}, [askings[0].question for askings in asked.values()]
        for n in asked:
            first, second, failed = next(rulings), next(rulings), disputes[n].failed
            if errors := [each for each in (first, second) if not (each.choice or each.is_unreadable)]:
                opinions[n] = failed._replace(status="error", reason=errors[0].reason)
            elif "tie" in (first.choice, second.choice) and not self._can_be_trusted_with_a_tie(
                failed.question, passed
            ):
                continue
            elif first.choice and second.choice and (first.choice == "a") == (second.choice == "b"):
                opinions[n] = failed._replace(second_opinion="agrees" if first.choice == "a" else "overrules")
        return opinions

    def _rechecked(self, disputes: Sequence[_Dispute]) -> list[Judgement]:
        """Grade each answer again with another prompt, which must find the same difference."""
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


def _repeats_the_reference(asking: Asking) -> bool:
    question = asking.question
    return (
        asking.prompt != "compare"
        and question.check == SameMeaningAs.key
        and question.answer.strip() == question.reference.strip()
    )


def _is_not_recorded(ruling: Ruling) -> bool:
    return not ruling.choice and NOT_RECORDED in ruling.reason


def judging_for(comparison: Comparison, run: RunJobs) -> Judging:
    def rulings(askings: Sequence[Asking], *, retry: bool = True) -> list[Ruling]:
        if comparison.judge is None:  # for a check that the change removed along with it
            return [Ruling(None, "the suite has no judge")] * len(askings)
        return comparison.judge.rulings(askings, comparison.redactor, run, retry=retry)

    return Judging(rulings, partial(_inputs, comparison), lambda text: comparison.redactor.text(text))


def _inputs(comparison: Comparison, index: int, is_baseline: bool = False) -> Inputs:
    """Each side has its own value of a variable. One that the change renamed is there under both names."""
    case, baseline = comparison.cases[index], comparison.baseline
    earlier = {**baseline.variant.settings.vars, **baseline.tasks[index].case.variables} if baseline else {}
    variables = {**earlier, **comparison.reference.settings.vars, **case.variables}
    if is_baseline and baseline:
        variables |= earlier
    query, own = case.file_texts.get("query", case.query), case.vars if case.query_name else {}
    if case.file_texts and not case.query_name:  # the query then lists the variables
        query = "\n".join(f"{name}: {value}" for name, value in case.with_files_read(case.vars).items())
    return Inputs(query, case.history, case.with_files_read(own), case.with_files_read(variables))


def _disputes(slot: Slot, first: Outcome, second: Outcome) -> list[_Dispute]:
    if {first.status, second.status} != {"pass", "fail"}:
        return []
    passing, failing = (first, second) if first.status == "pass" else (second, first)

    def counterpart(failed: Judgement) -> Question | None:
        question = failed.question
        own = {"answer": question.answer, "source": question.source}
        if failed.turn:  # each side has had a conversation of its own
            own |= {"query": question.query, "history": question.history}
        alike = [each for each in passing.judged if each.question._replace(**own) == question]
        best = min(
            alike, key=lambda j: (j.turn != failed.turn, j.question.source != question.source), default=None
        )
        return best.question if best else None

    return [_Dispute(slot, each, counterpart(each)) for each in failing.judged if each.status == "fail"]
