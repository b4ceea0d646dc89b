"""`must_pass`: one such case that breaks is enough to block, whatever the thresholds say."""

from collections.abc import Callable, Iterator, Sequence

from promptreg_action.comparison.bases import CHECKS, SHARED_CHECKS, Basis
from promptreg_action.comparison.measurements import Measurements, Request
from promptreg_action.phrase import Phrase, count, listed
from promptreg_action.verdict.evidence import MoreSamples, merged
from promptreg_action.verdict.findings import Excuse, Finding, note
from promptreg_action.verdict.must_pass import State, plain_state, weigh_case
from promptreg_action.verdict.results import CaseResult
from promptreg_action.verdict.scores import Mark
from promptreg_action.verdict.verdicts import Verdict

States = dict[CaseResult, State]
_MARK = Mark("must_pass", "must_pass broke", blocks=True)
_SEVERITY = ("broken", "unknown", "worse", "failing", "passes")


def weigh(measured: Measurements) -> Sequence[Finding] | Request:
    if not any(case.must_pass for case in measured.comparison.cases):
        return []

    def state_of(result: CaseResult) -> State | MoreSamples:
        if not measured.policy.confirm:
            return plain_state(result)
        is_retired = measured.samples.baseline_is_retired
        return weigh_case(result, optional_samples=measured.optional_samples, baseline_is_retired=is_retired)

    if isinstance(states := states_of(measured, CHECKS, state_of), Request):
        return states
    basis = CHECKS
    # A check that the change added or weakened must not hide a break.
    if measured.has_baseline and measured.samples.plan.grading.checks_changed():
        if isinstance(shared := states_of(measured, SHARED_CHECKS, state_of), Request):
            return shared
        basis = SHARED_CHECKS if "broken" in shared.values() else CHECKS
        pairs = zip(states.items(), shared.items(), strict=True)
        states = dict(min(pair, key=lambda each: _SEVERITY.index(each[1])) for pair in pairs)
    return [each._replace(basis=basis.name) for each in findings_for(measured, states, "on the baseline")]


def states_of(
    measured: Measurements, basis: Basis, state_of: Callable[[CaseResult], State | MoreSamples]
) -> States | Request:
    found = {r: state_of(r) for r in measured.results(basis) if r.case.must_pass and not r.case.disputed}
    if needed := merged(each for each in found.values() if isinstance(each, MoreSamples)):
        return measured.request(needed, basis)
    return {result: state for result, state in found.items() if not isinstance(state, MoreSamples)}


def findings_for(measured: Measurements, states: States, earlier: str) -> Iterator[Finding]:
    """`earlier` says where the cases passed before."""
    acceptances = measured.comparison.acceptances
    stopping = (result for result, state in states.items() if state in ("broken", "unknown"))
    excused = [r for r in stopping if any(each.excuses(r) for each in acceptances)]
    broken, unknown, worse, failing = (
        [r for r, own in states.items() if own == state and r not in excused] for state in _SEVERITY[:4]
    )
    cases = [{"id": r.case.id, "file": r.case.place.path, "status": state} for r, state in states.items()]
    yield note()._replace(fields={"must_pass": cases})
    if broken:
        summary = Phrase(f"{{}} passed {earlier}, and {_verb(broken, 'fail')} now.", _named(broken))
        marks = {result.case.category: _MARK for result in broken}
        yield Finding(Verdict.REGRESSION, summary, excuse=Excuse(broken), marks=marks)
    if unknown:
        summary = Phrase("{} could not be checked, because answers are missing.", _named(unknown))
        yield Finding(
            Verdict.INCONCLUSIVE, summary, excuse=Excuse([r for r in unknown if r.after == "fail"], unknown)
        )
    if worse:
        summary = Phrase(
            f"{{}} {_verb(worse, 'fail')} more often than {earlier}, but not every time.", _named(worse)
        )
        yield Finding(Verdict.WARNING, summary, excuse=Excuse())
    if excused:
        yield Finding(
            Verdict.ACCEPTED,
            Phrase("The loss of {} was accepted.", listed([r.case.name for r in excused])),
            is_excused=True,
        )
    if failing:
        too = f", and did not pass {earlier} either" if measured.has_baseline else ""
        yield note(Phrase(f"{{}} {_verb(failing, 'fail')}{too}. That does not block.", _named(failing)))
    if disputed := [case.name for case in measured.comparison.cases if case.must_pass and case.disputed]:
        yield note(
            Phrase(
                "must_pass has no effect on {}: {}.", count(len(disputed), "disputed case"), listed(disputed)
            )
        )


def _named(results: Sequence[CaseResult]) -> Phrase:
    return Phrase(
        f"The must_pass case{'s' * (len(results) > 1)} {{}}", listed([r.case.name for r in results])
    )


def _verb(results: Sequence[CaseResult], verb: str) -> str:
    return verb + "s" * (len(results) == 1)
