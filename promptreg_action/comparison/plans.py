"""Decides what each side is asked. Whatever is wrong with the input shows here, before any call."""

from __future__ import annotations

import operator
import os
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

from promptreg_action.api_keys import keys_in
from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.baselines import Baseline
from promptreg_action.comparison.case_matching import Renames, match_cases
from promptreg_action.comparison.grading import Grader
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.collect import Calls
from promptreg_action.engine.responder import Question
from promptreg_action.engine.traces.format import Step
from promptreg_action.engine.traces.redaction import Redactor
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase
from promptreg_action.records import Answer, NoAnswer
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite.config import Suite
from promptreg_action.suite.policy import checked_policy
from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.verdicts import Verdict

DAY = 86400


class Task(NamedTuple):
    """One case as one side takes it."""

    form: Case
    question: Question | UserError
    is_new: bool = False  # the side's own golden set does not have the case


@dataclass
class Plan:
    suite: Suite
    policy: Policy
    cases: Sequence[Case]
    candidate: Side
    candidate_tasks: Sequence[Task]
    baseline: Baseline | None = None
    baseline_tasks: Sequence[Task] = ()
    notes: list[Phrase] = field(default_factory=list)
    calls: Calls = field(default_factory=Calls)
    acceptances: Sequence[Acceptance] = ()
    earlier_forms: Sequence[Case | None] = ()
    loosenings: list[Phrase] = field(default_factory=list)
    loosenings_wait: bool = False  # for the next change; `policy` and `cases` are then the stricter ones
    frozen: dict[int, tuple[Step, ...]] = field(default_factory=dict)  # the baseline's inputs, by case
    baseline_is_lenient: bool = False  # it came before `strict_json`, which would otherwise zero it

    @property
    def is_deterministic(self) -> bool:
        sides = self.candidate, self.baseline.side if self.baseline else None
        return all(side.provider.is_deterministic for side in sides if side)

    @property
    def repeat(self) -> int:
        return 1 if self.is_deterministic else self.policy.repeat

    def oldest_usable(self, side: Side) -> float:
        """When the oldest cached answer that still counts was made."""
        return 0 if side.provider.is_deterministic else time.time() - self.suite.settings.max_age_days * DAY

    def asks_the_same(self, cache: Cache) -> bool:
        """Whether the change makes no difference to any answer."""
        side = self.baseline.side if self.baseline else None
        tied = map(operator.is_, self.baseline_tasks, self.candidate_tasks)
        return side is not None and all(tied) and side.answers_like(self.candidate, cache)

    def set_baseline(self, baseline: Baseline | None, cache: Cache) -> None:
        self.baseline, self.frozen = baseline, {}
        vars(self).pop("redactor", None)
        if baseline and baseline.side:
            try:
                self.baseline_tasks = tasks_at(baseline.side, self, cache)
            except UserError as error:
                self.baseline = Baseline(None, error, baseline.adopted)

    @cached_property
    def redactor(self) -> Redactor:
        """By both sides' rules, so that a change cannot lift one."""
        earlier = self.baseline.side if self.baseline else None
        sides = [side for side in (self.candidate, self.candidate.host, earlier) if side]
        named = (os.environ.get(side.settings.model.api_key_env or "", "").strip() for side in sides)
        return Redactor(
            [*keys_in(os.environ), *named],
            (pattern for side in sides for pattern in side.settings.redact.patterns),
            (name for side in sides for name in side.settings.redact.fields),
        )

    def _grader(self, index: int, *, by_baseline: bool) -> Grader:
        task, side = self.candidate_tasks[index], self.baseline.side if self.baseline else None
        strict_json, functions = self.policy.strict_json, self.candidate.functions
        if by_baseline and side and self.baseline_tasks[index] is not task:
            task, strict_json = self.baseline_tasks[index], strict_json and not self.baseline_is_lenient
            # Its own revision's functions understand its answers, if it has them.
            names = task.form.functions
            if names and names <= side.function_names and not any(map(side.functions.error, names)):
                functions = side.functions
        tools = (side if by_baseline and side else self.candidate).tools
        return Grader(task.form, functions, strict_json, self.redactor, tools)

    def grade(self, index: int, answer: Answer | NoAnswer, *, by_baseline: bool = False) -> Outcome:
        return self._grader(index, by_baseline=by_baseline).outcome(answer)

    def graders(self, index: int) -> dict[str, Callable[[Answer], Any]]:
        """Both sides', since one answer may serve both."""
        both = (self._grader(index, by_baseline=side) for side in (False, True))
        return {grader.checks_hash(): grader.storable_outcome for grader in both}

    def close(self) -> None:
        self.candidate.close()
        if self.baseline and self.baseline.side:
            self.baseline.side.close()

    def edited_line(self) -> int:
        """The first line of the prompt file that differs from the baseline's."""
        side = self.baseline.side if self.baseline else None
        old, new = (
            (each.snapshot.read(each.prompt_path) or b"").splitlines() if each else []
            for each in (side, self.candidate)
        )
        differing = (number for number, (a, b) in enumerate(zip_longest(old, new), 1) if a != b)
        return max(1, min(next(differing, 1), len(new)))

    def not_evaluated(self, reason: UserError) -> SuiteReport:
        path = self.candidate.prompt_path
        return SuiteReport(self.suite.name, Verdict.INCONCLUSIVE, prompt_path=path, not_evaluated=reason)


def plan_candidate(suite: Suite, side: Side) -> Plan:
    _ = side.prompt  # first, so that a wrong path is reported before anything about the cases
    cases = side.golden.cases
    if side.builders and side.snapshot.is_untrusted:
        tasks = [task_for(side, case) for case in cases]
    else:
        with closing(side.builders):
            tasks = [Task(case, side.question(case)) for case in cases]
    notes = [
        Phrase("{} under watch matches no file that git sees.", pattern)
        for pattern in side.responder.watch
        if not side.snapshot.match(pattern)
    ]
    if side.builders.varies or not _is_same(_question(side, cases[0]), tasks[0].question):
        notes.append(
            Phrase("The prompt comes out differently each time, so nothing can be cached or compared.")
        )
    if (named := side.prompt.hints.name) and not named.endswith(side.model.name):
        notes.append(Phrase("The config's model is asked, and not {}, which the prompt's file names.", named))
    policy, calls = checked_policy(suite, cases), Calls(most=suite.settings.max_calls)
    return Plan(suite, policy, cases, side, tasks, notes=[*side.golden.warnings, *notes], calls=calls)


def tasks_at(side: Side, plan: Plan, cache: Cache) -> list[Task]:
    """The plan's cases as another revision takes them."""
    _ = side.prompt
    same_responder = side.answers_like(plan.candidate, cache)
    own_cases = side.own_cases
    matches = match_cases(plan.cases, own_cases)
    renames = Renames([(new, old) for new, old in zip(plan.cases, matches, strict=True) if old], own_cases)
    tasks = []
    for task, own in zip(plan.candidate_tasks, matches, strict=True):
        # Where the change makes no difference to a case, an edit to the case is a change of policy alone.
        as_it_is_now = _question(side, task.form) if same_responder else None
        if as_it_is_now and _is_same(as_it_is_now, task.question):
            tasks.append(task)
        elif as_it_is_now and own is task.form:
            tasks.append(Task(task.form, as_it_is_now))
        else:
            form = own or renames.undo(task.form)
            tasks.append(Task(form, _question(side, form), is_new=own is None and bool(own_cases)))
    side.builders.close()
    return tasks


def _question(side: Side, case: Case) -> Question | UserError:
    try:
        return side.question(case)
    except UserError as error:
        return error


def _is_same(first: Question | UserError, second: Question | UserError) -> bool:
    return first == second or (isinstance(first, UserError) and isinstance(second, UserError))


def task_for(side: Side, case: Case) -> Task:
    return Task(case, _question(side, case))
