"""Works out which suites a change touches, and what each is judged on."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from promptreg_action.change.change import Change
from promptreg_action.change.snapshot import Snapshot
from promptreg_action.comparison.baselines import Baseline, earlier_suites, find_baseline
from promptreg_action.comparison.case_matching import match_cases
from promptreg_action.comparison.confinement import trusted_suite
from promptreg_action.comparison.plans import Plan, plan_candidate, task_for
from promptreg_action.comparison.relevance import is_touched
from promptreg_action.comparison.sides import Side
from promptreg_action.comparison.stricter_cases import stricter_cases
from promptreg_action.comparison.stricter_policy import stricter_policy
from promptreg_action.engine.cache import Cache
from promptreg_action.engine.recordings import read_recording, recording_path
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, listed
from promptreg_action.report.model import SuiteReport
from promptreg_action.suite.acceptances import new_acceptances
from promptreg_action.suite.config import Origin, Suite, choose_suites, load_suite, load_suites
from promptreg_action.suite.policy import policy_of
from promptreg_action.suite.prompts.sources import first_path
from promptreg_action.verdict.acceptance import Acceptance
from promptreg_action.verdict.verdicts import Verdict


class Planner:
    def __init__(
        self,
        change: Change,
        config_path: str,
        cache: Cache,
        trusted: Snapshot | None = None,
        *,
        offline: bool = False,
    ) -> None:
        """With `trusted`, only that revision's model settings and code are ever run."""
        if trusted:
            before, after = (replace(s, is_untrusted=True) for s in (change.baseline, change.candidate))
            change = Change(before, after)
        self.change = change
        self.config_path = config_path
        self.cache = cache
        self.trusted = trusted
        is_removed = not change.candidate.exists(config_path) and change.baseline.exists(config_path)
        self.suites = {} if is_removed else load_suites(change.candidate, config_path)
        self.offline = offline
        for name in {*self.suites, *self._earlier} if offline else ():
            cache.take_in(read_recording(change.candidate, recording_path(config_path, name)))
        self._carried_on: set[str] = set()  # the earlier names of suites that have a baseline

    def drafts(self, only: list[str]) -> list[Plan]:
        """Plans for the candidate alone."""
        return [
            self._draft(suite, Side(self.change.candidate, suite.origin, suite.settings))
            for suite in choose_suites(self.suites, only)
        ]

    def _draft(self, suite: Suite, side: Side) -> Plan:
        host = trusted_suite(self.trusted, suite.origin) if self.trusted else None
        if self.trusted and host:
            side.answer_through(Side(self.trusted, host.origin, host.settings))
        plan = plan_candidate(suite, side)
        if host:
            plan.calls.most = host.settings.max_calls
        return plan

    def touches(self, draft: Plan) -> bool:
        may_run_code = not self.offline and (self.trusted is None or draft.candidate.host is not None)
        return is_touched(draft.candidate, self.change, self.cache, may_run_code=may_run_code)

    def complete(self, draft: Plan, baseline: Baseline | None = None) -> Plan:
        """Gives it its baseline, and the stricter policy if the model is asked anything different."""
        baseline = baseline or find_baseline(self.change, draft.candidate, self.suites)
        acceptances = [each for each in self._acceptances if each.suite == draft.suite.name]
        plan = replace(draft, acceptances=acceptances, loosenings=list(draft.loosenings))
        side = baseline.side if baseline else None
        if side and plan.candidate.host:
            side.answer_through(plan.candidate.host)
        if not (baseline and side) or baseline.adopted:
            plan.set_baseline(baseline, self.cache)
            return plan
        self._carried_on.add(side.origin.name)
        side.share_golden_with(plan.candidate)
        plan.loosenings += _share_watch_lists(side, plan.candidate)
        stricter = _held_to_earlier_policy(plan, side)
        stricter.set_baseline(baseline, self.cache)
        if not stricter.asks_the_same(self.cache):
            return replace(stricter, loosenings_wait=True)
        plan.set_baseline(baseline, self.cache)
        return replace(
            plan, loosenings=stricter.loosenings, earlier_forms=match_cases(plan.cases, side.own_cases)
        )

    @cached_property
    def _acceptances(self) -> list[Acceptance]:
        return new_acceptances(self.change, self.config_path, {*self.suites, *self._earlier})

    @cached_property
    def _earlier(self) -> dict[str, Origin]:
        try:
            return earlier_suites(self.change, self.config_path)
        except UserError:
            return {}

    def removed(self) -> list[Plan | SuiteReport]:
        """Call it last: a suite that was renamed is known once its successor is complete."""
        gone = [
            origin for name, origin in self._earlier.items() if name not in {*self.suites, *self._carried_on}
        ]
        return [self._last_run(origin) or SuiteReport(origin.name, Verdict.WARNING) for origin in gone]

    def _last_run(self, origin: Origin) -> Plan | SuiteReport | None:
        """A removed suite still judges an edit to its prompt that comes in the same change."""
        prompt_path = self.change.path_after(first_path(origin) or "")
        suite = None
        with suppress(UserError):
            suite = load_suite(origin)
        if suite is None or prompt_path is None:
            return None
        snapshot = self.change.candidate.with_additions_of(self.change.baseline)
        try:
            draft = self._draft(suite, Side(snapshot, origin, suite.settings, prompt_path))
        except UserError as error:
            if self.change.keeps(prompt_path):
                return None
            problem = f"the suite was removed, and cannot judge the edit that came with that ({error})"
            reason = UserError(problem, "Remove the suite in a change of its own.")
            return SuiteReport(
                origin.name, Verdict.INCONCLUSIVE, prompt_path=prompt_path, not_evaluated=reason
            )
        draft.loosenings.append(Phrase("The suite was removed."))
        plan = self.complete(draft, Baseline(Side(self.change.baseline, origin, suite.settings)))
        return plan if plan.loosenings_wait else None


def _share_watch_lists(baseline: Side, candidate: Side) -> list[Phrase]:
    """Both sides watch what either does, so a change to the list alone asks nothing differently."""
    before, now = baseline.watch, candidate.watch
    covered = {path for pattern in now for path in candidate.snapshot.match(pattern)}
    narrowed = [pattern for pattern in before if not covered.issuperset(candidate.snapshot.match(pattern))]
    for side in (baseline, candidate):
        side.watch_instead(sorted({*before, *now}))
    return [Phrase("No longer watched: {}.", listed(narrowed))] if narrowed else []


def _held_to_earlier_policy(plan: Plan, baseline: Side) -> Plan:
    pairs, old_names, loosenings = stricter_cases(plan.cases, baseline.own_cases)
    cases = [case for case, _ in pairs]
    rendered = zip(cases, plan.candidate_tasks, strict=False)
    tasks = [task._replace(form=case) for case, task in rendered]
    tasks += [task_for(plan.candidate, case) for case in cases[len(tasks) :]]
    policy = replace(plan.policy, slices=frozenset(label for case in cases for label in case.slices))
    stricter = replace(
        plan, policy=policy, cases=cases, candidate_tasks=tasks, earlier_forms=[old for _, old in pairs]
    )
    with suppress(UserError):  # policy that never loaded never guarded anything
        is_alike = baseline.settings is plan.suite.settings
        settings = (plan.suite if is_alike else load_suite(baseline.origin)).settings
        stricter.policy, found = stricter_policy(
            policy_of(settings, baseline.own_cases), plan.policy, pairs, old_names
        )
        stricter.baseline_is_lenient = not settings.strict_json
        loosenings = [*found, *loosenings]
    stricter.loosenings = [*plan.loosenings, *loosenings]
    return stricter
