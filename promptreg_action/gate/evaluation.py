"""Carries out plans: gets the answers, grades them and judges each suite."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress

from promptreg_action.answers.collect import Calls, Collector
from promptreg_action.answers.records import Answer, MissingKey, NoAnswer
from promptreg_action.answers.responder import Question
from promptreg_action.errors import UserError
from promptreg_action.gate.plans import Plan, Task, questions
from promptreg_action.gate.sides import Side
from promptreg_action.phrase import Phrase, count
from promptreg_action.report.model import SuiteReport
from promptreg_action.scoring.checks import Outcome, grade
from promptreg_action.scoring.judgement import judge
from promptreg_action.scoring.trials import Trial


def evaluate(
    plans: Sequence[Plan], collector: Collector, *, keys_optional: bool = False
) -> list[SuiteReport]:
    """With `keys_optional`, a suite that lacks its key is not evaluated, and the others still are."""
    excused = (MissingKey,) if keys_optional else ()
    reports = []
    with ExitStack() as cleanup:
        for plan in plans:
            cleanup.callback(_close, plan)
            # A missing key or broken code in the last suite must show before the first suite is paid for.
            if collector.uncached(plan.candidate.responder, questions(plan.candidate_tasks)):
                with suppress(*excused):
                    plan.candidate.provider.prepare()
        for plan in plans:
            try:
                reports.append(_Evaluation(plan, collector).report())
            except excused as reason:
                reports.append(plan.not_evaluated(reason))
    return reports


def _close(plan: Plan) -> None:
    plan.candidate.provider.close()
    if plan.baseline and plan.baseline.side:
        plan.baseline.side.provider.close()


class _Evaluation:
    def __init__(self, plan: Plan, collector: Collector) -> None:
        self.plan = plan
        self.collector = collector
        self.calls = Calls()
        self.notes = list(plan.notes)
        self.fault = plan.baseline.fault if plan.baseline else None

    def report(self) -> SuiteReport:
        plan = self.plan
        # The candidate goes first: if its provider refuses, the baseline has cost nothing.
        after = self._grade(
            plan.candidate_tasks, self._ask(plan.candidate, plan.candidate_tasks, "candidate")
        )
        judgement = judge(self._trials(self._baseline_outcomes(), after), plan.terms)
        _close(plan)
        return SuiteReport(
            name=plan.suite.name,
            verdict=judgement.verdict,
            judgement=judgement,
            prompt_path=plan.candidate.prompt_path,
            edited_line=plan.edited_line() if plan.baseline_tasks else 1,
            live_calls=self.calls.live,
            cached_calls=self.calls.cached,
            notes=self.notes,
            baseline_fault=str(self.fault) if self.fault else None,
        )

    def _ask(self, side: Side, tasks: Sequence[Task], role: str) -> list[Answer | NoAnswer]:
        title = f"{self.plan.suite.name}: {role}"
        return self.collector.collect(side.responder, questions(tasks), self.calls, title)

    def _grade(self, tasks: Sequence[Task], answers: Sequence[Answer | NoAnswer]) -> list[Outcome]:
        remaining = iter(answers)
        return [
            grade(
                next(remaining) if isinstance(task.question, Question) else NoAnswer(str(task.question)),
                task.form.expects,
                strict_json=self.plan.suite.settings.strict_json,
            )
            for task in tasks
        ]

    def _baseline_outcomes(self) -> list[Outcome] | None:
        baseline = self.plan.baseline
        if baseline is None:
            return None
        if baseline.side is None:
            outcomes = [Outcome("error", error=str(self.fault))] * len(self.plan.cases)
        else:
            outcomes = self._grade(self.plan.baseline_tasks, self._baseline_answers(baseline.side))
        if baseline.adopted and all(outcome.status == "error" for outcome in outcomes):
            reason = str(outcomes[0].error)
            self.notes.append(Phrase("The earlier prompt does not run in this new suite: {}", reason))
            self.fault = None
            return None
        if self.fault and any(outcome.answer for outcome in outcomes):
            self.notes.append(
                Phrase("The baseline does not run ({}); its cached answers stand in.", str(self.fault))
            )
        return outcomes

    def _baseline_answers(self, side: Side) -> list[Answer | NoAnswer]:
        if self.fault is None:
            try:
                return self._ask(side, self.plan.baseline_tasks, "baseline")
            except UserError as fault:
                self.fault = fault
        return [
            self.collector.cached(side.responder, question, self.calls) or NoAnswer(str(self.fault))
            for question in questions(self.plan.baseline_tasks)
        ]

    def _trials(self, before: Sequence[Outcome] | None, after: Sequence[Outcome]) -> list[Trial]:
        plan = self.plan
        if before is None:
            return [Trial(case, (), (outcome,)) for case, outcome in zip(plan.cases, after, strict=True)]
        tied = [False] * len(plan.cases)
        if plan.baseline and plan.baseline.side:
            alike = plan.baseline.side.answers_like(plan.candidate, self.collector.cache)
            pairs = list(zip(plan.baseline_tasks, plan.candidate_tasks, strict=True))
            tied = [
                (alike and old is new) or (old.is_new and isinstance(old.question, UserError))
                for old, new in pairs
            ]
            if alike and all(old is new for old, new in pairs):
                self.notes.append(
                    Phrase("Both sides ask the model exactly the same, so their scores cannot differ.")
                )
            if edited := sum(not _same_form(old, new) for old, new in pairs):
                template = "{} changed along with the prompt; each side was judged on its own form."
                self.notes.append(Phrase(template, count(edited, "case")))
        return [
            Trial(case, (old,), (new,), is_tied)
            for case, old, new, is_tied in zip(plan.cases, before, after, tied, strict=True)
        ]


def _same_form(first: Task, second: Task) -> bool:
    return (first.form.variables, first.form.expects) == (second.form.variables, second.form.expects)
