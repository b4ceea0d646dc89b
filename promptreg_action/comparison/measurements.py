"""What a rule is shown, and how it asks for more."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from promptreg_action.checks.cases import Case
from promptreg_action.comparison.bases import CHECKS, Basis
from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.samples import Samples
from promptreg_action.comparison.slots import Outcomes, Slot
from promptreg_action.suite.golden.leaks import newly_leaked
from promptreg_action.verdict.evidence import MoreSamples
from promptreg_action.verdict.findings import Finding, combine, standing
from promptreg_action.verdict.policy import Policy
from promptreg_action.verdict.results import CaseResult


class Request(NamedTuple):
    """A rule returns a request for further samples of both sides, and is asked again once they are taken."""

    slots: Sequence[Slot]
    basis: Basis | None  # with none, they are not graded
    optional: bool = False


@dataclass(frozen=True)
class Measurements:
    """These are the graded samples and the findings so far, as a rule is shown them."""

    samples: Samples
    findings: tuple[Finding, ...] = ()  # of the rules so far
    optional_samples: bool = True  # false once some could not be afforded
    _graded: dict[Basis, list[CaseResult]] = field(default_factory=dict)

    @property
    def comparison(self) -> Comparison:
        return self.samples.comparison

    @property
    def policy(self) -> Policy:
        """Give the suite's policy. A model that always answers the same is not resampled."""
        policy = self.comparison.policy
        return replace(policy, confirm=False) if self.comparison.is_deterministic else policy

    @property
    def has_baseline(self) -> bool:
        return bool(self.results()[0].baseline)

    @property
    def is_blocked(self) -> bool:
        return combine(self.findings).exit_code == 1

    def finding_on(self, topic: str) -> Finding:
        return next(each for each in standing(self.findings) if each.topic == topic)

    def results(self, basis: Basis = CHECKS) -> list[CaseResult]:
        """List each case with the samples that have been graded on that basis."""
        if basis not in self._graded:
            samples = self.samples
            first = samples.first if basis is CHECKS else samples.outcomes(samples.plan.first_slots(), basis)
            self._graded[basis] = _case_results(samples, first)
        return self._graded[basis]

    def request(self, needed: MoreSamples, basis: Basis = CHECKS) -> Request:
        wanted = ((n, r) for n, r in enumerate(self.results(basis)) if r in needed.counts)
        slots = [(n, number) for n, r in wanted for number in range(len(r.candidate), needed.counts[r])]
        return Request(slots, basis, needed.optional)

    def with_graded(self, samples: Samples, basis: Basis, outcomes: Outcomes) -> Measurements:
        results = list(self.results(basis))
        for index, pairs in _by_case(outcomes).items():
            before, after = zip(*(outcomes[index, number] for number in pairs), strict=True)
            results[index] = results[index].with_samples(before if self.has_baseline else (), after)
        return replace(self, samples=samples, _graded={**self._graded, basis: results})


# A rule returns its findings, or the samples that it needs first. Each call starts again from the samples.
Rule = Callable[[Measurements], Sequence[Finding] | Request]


def _by_case(slots: Iterable[Slot]) -> Mapping[int, list[int]]:
    numbers: dict[int, list[int]] = {}
    for index, number in sorted(slots):
        numbers.setdefault(index, []).append(number)
    return numbers


def _case_results(samples: Samples, first: Outcomes) -> list[CaseResult]:
    comparison, baseline, repeat = samples.comparison, samples.comparison.baseline, samples.comparison.repeat
    never_ran = comparison.is_adopted and all(before.status == "error" for before, _ in first.values())
    has_baseline = bool(baseline or comparison.baseline_error) and not never_ran
    passages = baseline.variant.prompt.passages if baseline else []
    now = comparison.candidate.variant.prompt.passages
    leaked = newly_leaked(comparison.cases, passages, now) if has_baseline else set()
    are_alike = comparison.sides_are_alike(samples.plan.scheduler.files)
    had_cases = baseline and any(task.earlier for task in baseline.tasks)
    results = []
    for index, case in enumerate(comparison.cases):
        before, after = zip(*(first[index, number] for number in range(repeat)), strict=True)
        task = baseline and baseline.tasks[index]
        is_tied = task and ((are_alike and task.is_tied) or (had_cases and task.error and not task.earlier))
        is_leaked = (case.place.path, case.perturbed_from or case.id) in leaked
        shown = redacted_case(case, comparison)
        results.append(
            CaseResult(shown, before if has_baseline else (), after, repeat, bool(is_tied), is_leaked)
        )
    return results


def redacted_case(case: Case, comparison: Comparison) -> Case:
    query, history = comparison.redactor.text(case.query), tuple(comparison.redactor.value(case.history))
    script = case.script and case.script._replace(goal=comparison.redactor.value(case.script.goal))
    is_same = (query, history, script) == (case.query, case.history, case.script)
    return case if is_same else replace(case, query=query, history=history, script=script)
