"""Carries out plans: gets each suite's samples, and judges it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.forecast import asks_candidate, forecast
from promptreg_action.comparison.grading import Grader
from promptreg_action.comparison.plans import Plan, Task
from promptreg_action.comparison.sampling import Sampler
from promptreg_action.comparison.sides import Side
from promptreg_action.engine.collect import Collector
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.records import MissingKey
from promptreg_action.report.model import Edit, SuiteReport
from promptreg_action.report.traces import frozen_remarks
from promptreg_action.suite.golden.leaks import newly_leaked
from promptreg_action.verdict.decide import decide
from promptreg_action.verdict.decision import Decision
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.verdicts import Verdict, worst


def evaluate(
    plans: Sequence[Plan], collector: Collector, *, keys_optional: bool = False
) -> list[SuiteReport]:
    """With `keys_optional`, a suite that lacks its key is not evaluated, and the others still are."""
    excused = (MissingKey,) if keys_optional else ()
    reports = []
    with ExitStack() as cleanup:
        for plan in plans:
            cleanup.callback(plan.close)
            for name in sorted(plan.candidate.function_names):
                if error := plan.candidate.functions.error(name):
                    raise error
            # A missing key or broken code in the last suite must show before the first suite is paid for.
            is_asked_first = plan is plans[0] and not plan.candidate.provider.runs_repository_code
            if not (collector.offline or is_asked_first) and asks_candidate(plan, collector.cache):
                with suppress(*excused):
                    plan.candidate.provider.prepare()
        for plan in plans:
            try:
                reports.append(over_the_cap(plan, collector) or _Evaluation(plan, collector).report())
            except excused as reason:
                reports.append(plan.not_evaluated(reason))
            plan.close()
    return reports


def over_the_cap(plan: Plan, collector: Collector) -> SuiteReport | None:
    """Part of a pass would cost money and give no verdict, so none is made."""
    cap = plan.calls.most
    if (
        cap is None
        or collector.offline
        or (needed := plan.calls.live + forecast(plan, collector).live) <= cap
    ):
        return None
    problem = f"it needs {count(needed, 'call')}, and max_calls is {cap}"
    return plan.not_evaluated(
        UserError(problem, "Raise max_calls; `promptreg check --dry-run` counts the calls.")
    )


class _Evaluation:
    def __init__(self, plan: Plan, collector: Collector) -> None:
        self.plan = plan
        self.cache = collector.cache
        self.sampler = Sampler(plan, collector)
        self.notes = list(plan.notes)

    def report(self) -> SuiteReport:
        plan, sampler = self.plan, self.sampler
        sampler.freeze()
        decision = self._decide(self._results())
        self._note_how_it_went(decision)
        baseline = sampler.baseline
        return SuiteReport(
            name=plan.suite.name,
            verdict=worst([decision.verdict, *([Verdict.INCONCLUSIVE] if plan.calls.capped else [])]),
            decision=decision,
            prompt_path=plan.candidate.prompt_path,
            edited_line=plan.edited_line() if plan.baseline_tasks else 1,
            live_calls=plan.calls.live,
            cached_calls=plan.calls.cached,
            cap_reached=plan.calls.most if plan.calls.capped else None,
            notes=self.notes,
            baseline_error=str(sampler.error) if sampler.error else None,
            loosenings=plan.loosenings,
            loosenings_wait=plan.loosenings_wait,
            edits=self._edits(decision.results),
            is_deterministic=plan.is_deterministic,
            prices=(
                baseline.prices(plan.candidate) if baseline else None,
                plan.candidate.model.prices,
            ),
        )

    def _results(self) -> list[CaseResult]:
        plan, repeat = self.plan, self.plan.repeat
        before, after = map(list, zip(*self.sampler.outcomes(self.sampler.first_slots()), strict=True))
        if plan.baseline and plan.baseline.adopted and all(outcome.status == "error" for outcome in before):
            self.notes.append(
                Phrase("The earlier prompt does not run in this new suite: {}", before[0].error)
            )
            self.sampler.error, before = None, []
        elif plan.baseline is None:
            before = []
        spans = (slice(start, start + repeat) for start in range(0, len(after), repeat))
        earlier = self.sampler.baseline.prompt.passages if self.sampler.baseline else []
        leaked = newly_leaked(plan.cases, earlier, plan.candidate.prompt.passages) if before else set()
        return [
            CaseResult(
                self._as_shown(case),
                tuple(before[span]),
                tuple(after[span]),
                repeat,
                tied,
                (case.place.path, case.perturbed_from or case.id) in leaked,
            )
            for case, span, tied in zip(plan.cases, spans, self._tied(), strict=True)
        ]

    def _as_shown(self, case: Case) -> Case:
        redactor = self.plan.redactor
        query, history = redactor.text(case.query), tuple(redactor.value(case.history))
        return (
            case
            if (query, history) == (case.query, case.history)
            else replace(case, query=query, history=history)
        )

    def _tied(self) -> list[bool]:
        plan, baseline = self.plan, self.sampler.baseline
        if baseline is None:
            return [False] * len(plan.cases)
        alike = baseline.answers_like(plan.candidate, self.cache)
        return [
            (alike and old is new) or (old.is_new and isinstance(old.question, UserError))
            for old, new in zip(plan.baseline_tasks, plan.candidate_tasks, strict=True)
        ]

    def _decide(self, results: list[CaseResult]) -> Decision:
        plan, optional_samples = self.plan, True
        policy = replace(plan.policy, confirm=False) if plan.is_deterministic else plan.policy
        while True:
            step = decide(
                results,
                policy,
                plan.acceptances,
                optional_samples=optional_samples,
                baseline_is_retired=self.sampler.baseline_is_retired,
            )
            if not isinstance(step, MoreSamples):
                return step
            wanted = {
                i: range(len(r.candidate), step.counts[r]) for i, r in enumerate(results) if r in step.counts
            }
            slots = [(index, number) for index, numbers in wanted.items() for number in numbers]
            if step.optional and not self.sampler.can_afford(slots):
                optional_samples = False
                continue
            outcomes = dict(zip(slots, self.sampler.resample(slots), strict=True))
            for index, numbers in wanted.items():
                before, after = zip(*(outcomes[index, number] for number in numbers), strict=True)
                results[index] = results[index].with_samples(before, after)

    def _note_how_it_went(self, decision: Decision) -> None:
        plan, sampler, add = self.plan, self.sampler, self.notes.append
        if sampler.error and any(result.before != "error" for result in decision.results):
            template = "The baseline does not run ({}). Only its cached answers were compared."
            add(Phrase(template, str(sampler.error)))
        replayed = [t for n, t in enumerate(decision.results) if n in plan.frozen and not t.tied]
        self.notes += frozen_remarks(replayed)
        if sampler.refreshed:
            template = "The version behind the model's name has changed, so {} had to be asked for again."
            add(Phrase(template, count(sampler.refreshed, "cached answer")))
        if sampler.versions_differ:
            add(Phrase("The two sides were answered by different versions of the model; run it again."))
        if sampler.baseline and (edited_code := _changed_functions(sampler.baseline, plan.candidate)):
            add(Phrase("The code that checks the answers changed too: {}.", listed(edited_code)))
        if plan.asks_the_same(self.cache):
            add(Phrase("Both sides ask the model exactly the same, so their scores cannot differ."))
        if edited := sum(map(_differs, plan.baseline_tasks, plan.candidate_tasks)):
            template = "{} changed along with the prompt; each side was judged on its own form."
            add(Phrase(template, count(edited, "case")))

    def _edits(self, results: Sequence[CaseResult]) -> list[Edit]:
        plan, edits = self.plan, []
        for result, case, earlier in zip(results, plan.cases, plan.earlier_forms, strict=False):
            answer = result.candidate[0].answer
            if (
                earlier
                and earlier is not case
                and answer
                and not case.perturbed_from
                and _expectations_of(earlier) != _expectations_of(case)
            ):
                side, strict_json = plan.candidate, plan.policy.strict_json
                then = Grader(earlier, side.functions, strict_json, plan.redactor, side.tools).outcome(answer)
                edits.append(Edit(result, self._as_shown(earlier), then))
        return edits


def _changed_functions(baseline: Side, candidate: Side) -> list[str]:
    before, now = baseline.snapshot, candidate.snapshot
    return sorted(
        p
        for p in candidate.function_files()
        if before.exists(p) and before.fingerprint(p) != now.fingerprint(p)
    )


def _expectations_of(case: Case) -> tuple[object, ...]:
    return case.query, case.checks, case.settings


def _differs(first: Task, second: Task) -> bool:
    one, other = first.form, second.form
    return one is not other and (one.variables, one.checks) != (other.variables, other.checks)
