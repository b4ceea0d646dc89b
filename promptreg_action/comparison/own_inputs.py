"""Has the subject verify that each side ran its own revision, and runs both afresh where that can help."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.plan import Plan
from promptreg_action.comparison.samples import Samples
from promptreg_action.errors import UserError
from promptreg_action.phrase import Phrase, listed
from promptreg_action.records import Answer
from promptreg_action.subjects.base import Observation, Review, Run, Sharing, Sides
from promptreg_action.verdict.results import CaseResult

MOST_CURES = 3
CASES_FOR_EACH_LOSS = 20  # chance alone loses fewer than one in this many on both sides


def observed(samples: Samples, results: Sequence[CaseResult] = ()) -> Sides:
    """`results` have every sample of each case. Without them, only the first are shown."""
    plan, comparison = samples.plan, samples.comparison
    slots = [(index, 0) for index in range(len(comparison.cases))]

    def observation(side: int, kind: str) -> Observation:
        variant = getattr(comparison, kind).variant
        outcomes: list[Sequence[Outcome]] = [getattr(each, kind) for each in results]
        return Observation(
            variant,
            variant.subject,
            lambda: [run if isinstance(run, Run) else None for run in plan.runs(slots)[side].values()],
            outcomes or [[samples.first[slot][side]] for slot in slots],
            partial(_fails, plan, kind),
        )

    has_run = comparison.baseline and not samples.baseline_error
    return Sides(observation(0, "baseline") if has_run else None, observation(1, "candidate"), _changed(plan))


def _fails(plan: Plan, kind: str, index: int, answer: Answer) -> bool:
    return plan.grading.grade({(index, 0): answer}, kind)[index, 0].status == "fail"


def _changed(plan: Plan) -> list[str]:
    """List the files that differ between the sides, and that their code may read or that are watched."""
    comparison = plan.comparison
    if not (comparison.baseline and comparison.candidate.variant.runs_code):
        return []
    new, old = (variant.snapshot for variant in comparison.variants)
    watched = {
        path
        for each in comparison.variants
        for pattern in each.watch
        for path in each.snapshot.match(pattern)
    }
    return sorted(
        {*comparison.files_in_scope, *(p for p in watched if old.fingerprint(p) != new.fingerprint(p))}
    )


def with_own_inputs(samples: Samples) -> Samples:
    """Take the first samples, and return those on which the verdict is to rest."""
    notes: list[Phrase] = []
    while sharing := samples.comparison.candidate.variant.subject.sharing(
        observed(samples), samples.plan.models()
    ):
        is_certain, cured = sharing.is_certain, None
        for paths in sharing.attempts if len(notes) < MOST_CURES else ():
            if afresh := _without(samples, paths, sharing):
                is_certain = True
                if not _lost_cases(samples, afresh):
                    cured = afresh
                    break
                afresh.comparison.close()
        if cured is None:
            return replace(samples, verification=Review([sharing.finding] * is_certain, notes))
        samples.comparison.close()
        withheld = cured.comparison.candidate.variant.withheld - samples.comparison.candidate.variant.withheld
        names = sorted(
            path for path in withheld if (cured.comparison.reference.snapshot.repo.root / path).exists()
        )
        template = (
            "Both sides shared {}, which git ignores, so each was run again without that and made its own."
        )
        notes.append(Phrase(template, listed(names, 3)))
        samples = cured
    return replace(samples, verification=Review(notes=notes))


def _without(samples: Samples, paths: frozenset[str], sharing: Sharing) -> Samples | None:
    """Take the first samples again without some ignored files. Returns None unless that ends the sharing."""
    comparison, baseline = samples.comparison, samples.comparison.baseline
    comparison = replace(
        comparison,
        candidate=comparison.candidate._replace(variant=comparison.candidate.variant.withholding(paths)),
        baseline=baseline and baseline._replace(variant=baseline.variant.withholding(paths)),
    )
    afresh = None
    try:
        trial = Samples(replace(samples.plan, comparison=comparison)).with_first()
        afresh = trial if not trial.baseline_error and sharing.is_cured(observed(trial)) else None
    except UserError:  # it does not run without them
        pass
    finally:
        if afresh is None:
            for variant in comparison.variants:
                variant.close()
    return afresh


def _lost_cases(shared: Samples, afresh: Samples) -> bool:
    """Say whether the files held more than the application can make again, such as its data."""
    passed = [slot for slot, pair in shared.first.items() if all(each.status == "pass" for each in pair)]
    lost = [slot for slot in passed if all(each.status != "pass" for each in afresh.first[slot])]
    return len(lost) > len(passed) // CASES_FOR_EACH_LOSS
