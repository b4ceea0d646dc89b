"""Signs that cached answers no longer show how a side behaves.

An application with no API key may answer "Sorry, something went wrong" to every case. That is cached like
any other answer, and a later collapse would look like an improvement on it.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from promptreg_action.checks.cases import Case
from promptreg_action.checks.grading import Outcome
from promptreg_action.comparison.slots import Outcomes, Result, Slot
from promptreg_action.records import Answer
from promptreg_action.subjects.base import Episode, Played, answer_of

NEARLY_NOTHING = 0.1  # of the cases
LARGE_GAIN = 0.2  # of a category
FEWEST_CASES = 3  # in a large gain, or in a contradiction
SPOT_CHECKS = 5


def doubted(first: Outcomes, cases: Sequence[Case], began: float, *, again: bool) -> list[int]:
    """Pick a few cases that the cached baseline fails, if it fails nearly all or gains are large."""
    pairs = {index: pair for (index, sample), pair in first.items() if sample == 0}
    before, after = ({n for n, pair in pairs.items() if pair[side].status == "pass"} for side in (0, 1))
    if (before or after or not again) and all(created(new.answer) < began for _, new in pairs.values()):
        return []
    sizes, gains = Counter(cases[n].category for n in pairs), Counter(cases[n].category for n in after)
    gains.subtract(cases[n].category for n in before)
    gained = {name for name, gain in gains.items() if gain >= max(FEWEST_CASES, LARGE_GAIN * sizes[name])}
    if len(before) <= NEARLY_NOTHING * len(pairs) or gains.total() >= max(
        FEWEST_CASES, LARGE_GAIN * len(pairs)
    ):
        gained = set(sizes)
    failed = [
        n
        for n, (old, _) in pairs.items()
        if old.status == "fail"
        and cases[n].category in gained
        and (created(old.answer) < began or cases[n].functions)
    ]
    failed = [n for n in failed if n in after] or failed
    return failed[:: math.ceil(len(failed) / SPOT_CHECKS) or 1]


def refute(first: Outcomes, fresh: Sequence[Outcome]) -> bool:
    """Say whether the baseline passes too many of the doubted cases now."""
    passed = sum(outcome.status == "pass" for outcome in fresh)
    return passed * 2 > len(fresh) or (passed > 0 and all(old.status != "pass" for old, _ in first.values()))


def contradict(first: Outcomes, later: Outcomes, began: float) -> bool:
    """Say whether the baseline now fails every sample of most of the cases that it passed in the cache."""
    fresh = [
        (index, old.status)
        for (index, _), (old, _) in later.items()
        if first[index, 0][0].status == "pass"
        and created(first[index, 0][0].answer) < began <= created(old.answer)
    ]
    cases, still_passing = {n for n, _ in fresh}, {n for n, status in fresh if status != "fail"}
    is_sampled_enough = len(fresh) >= FEWEST_CASES * len(cases) or not still_passing
    return is_sampled_enough and len(cases - still_passing) >= max(FEWEST_CASES, len(cases) / 2)


def is_older(baseline: Played, candidate: Played, start_of_run: Callable[[float], float]) -> bool:
    """Say whether the baseline's answer is from before the run that gave the candidate's."""
    if not (isinstance(baseline, Episode) and isinstance(candidate, Episode)):
        return False
    newest = max([candidate.answer.created, *(step.created for step in candidate.steps)])
    return baseline.answer is not candidate.answer and baseline.answer.created < start_of_run(newest)


def created(answer: Result | None) -> float:
    return answer.created if isinstance(answer, Answer) else 0


def _version(played: Played) -> str | None:
    return played.answer.model_version if isinstance(played, Episode) else None


def mix_versions(*sides: Mapping[Slot, Played]) -> bool:
    return len({_version(answer) for side in sides for answer in side.values()} - {None}) > 1


def superseded(
    own: Mapping[Slot, Played], other: Mapping[Slot, Played], before: float = math.inf
) -> list[Slot]:
    """List the slots whose model version has been replaced, as the other side's later answer shows."""
    later = [
        s
        for s in own
        if created(answer_of(other[s])) > created(answer_of(own[s]))
        and _version(own[s])
        and _version(other[s])
    ]
    served = {_version(other[slot]) for slot in later}
    return [
        slot for slot in later if _version(own[slot]) not in served and created(answer_of(own[slot])) < before
    ]
