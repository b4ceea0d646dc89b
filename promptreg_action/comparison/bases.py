"""A basis says what answers are graded by: the checks, the checks that both revisions share, or the judge's
preference between the two sides."""

from collections.abc import Mapping

from promptreg_action.comparison.comparisons import Comparison
from promptreg_action.comparison.grading import Grading
from promptreg_action.comparison.preferences import Preferences
from promptreg_action.comparison.slots import Outcomes, Result, Slot


class Basis:
    """The plain basis grades by the cases as they are now."""

    name = "checks"
    calls_for_each_pair = 0  # to the judge, besides those for judged checks
    is_absolute = True  # an outcome says how good one answer is, whatever the other side gave

    def outcomes(
        self, grading: Grading, preferences: Preferences, answers: Mapping[Slot, tuple[Result, Result]]
    ) -> Outcomes:
        return grading.outcomes(answers, shared_checks=False)

    def passes(
        self, grading: Grading, preferences: Preferences, answers: Mapping[Slot, Result], first: Outcomes
    ) -> dict[Slot, bool]:
        """Grade the answers of a version that lies between the two sides."""
        return grading.passes(answers, shared_checks=False)


class _SharedChecks(Basis):
    """This basis leaves out the checks that the change added."""

    name = "shared_checks"

    def outcomes(
        self, grading: Grading, preferences: Preferences, answers: Mapping[Slot, tuple[Result, Result]]
    ) -> Outcomes:
        return grading.outcomes(answers, shared_checks=True)

    def passes(
        self, grading: Grading, preferences: Preferences, answers: Mapping[Slot, Result], first: Outcomes
    ) -> dict[Slot, bool]:
        return grading.passes(answers, shared_checks=True)


class _Preference(Basis):
    """This basis fails the answer that the judge finds worse."""

    name = "no_worse"
    calls_for_each_pair = 2
    is_absolute = False

    def outcomes(
        self, grading: Grading, preferences: Preferences, answers: Mapping[Slot, tuple[Result, Result]]
    ) -> Outcomes:
        return preferences.outcomes(super().outcomes(grading, preferences, answers))

    def passes(
        self, grading: Grading, preferences: Preferences, answers: Mapping[Slot, Result], first: Outcomes
    ) -> dict[Slot, bool]:
        graded = grading.grade(answers, "candidate")
        pairs = preferences.outcomes({slot: (first[slot[0], 0][0], graded[slot]) for slot in graded})
        return {slot: after.status == "pass" for slot, (_, after) in pairs.items()}


CHECKS, SHARED_CHECKS, PREFERENCE = Basis(), _SharedChecks(), _Preference()
BASES = {each.name: each for each in (CHECKS, SHARED_CHECKS, PREFERENCE)}


def costliest_basis(comparison: Comparison) -> Basis:
    return PREFERENCE if comparison.compares_answers else CHECKS
